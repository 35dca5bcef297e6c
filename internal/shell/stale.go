package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// Rerun is a cell that runs again because it is stale, or because it restores an input of a stale cell.
type Rerun = dataflow.Rerun

// RerunObserver is called before a cell runs again. It returns the sink for the cell's output, and a
// function that receives its error. If sink is nil, the output is sent to the current cell under a header.
type RerunObserver func(Rerun) (sink output.Sink, end func(err error))

// OnRerun registers observe. It is called on the shell's goroutine.
func (sh *Shell) OnRerun(observe RerunObserver) { sh.observeRerun = observe }

// IsReactive reports whether the stale cells run after every cell.
func (sh *Shell) IsReactive() bool { return sh.magicState.Settings.IsReactive() }

// SetReactive is %config reactive.
func (sh *Shell) SetReactive(isReactive bool) { sh.magicState.Settings.SetReactive(isReactive) }

// SetEditorCells records the sources and the order of the cells in an editor, which may be unsaved.
func (sh *Shell) SetEditorCells(file *notebook.Notebook) {
	sh.cellGraph.SetEditorCells(file.Cells)
	sh.testRunner.SetEditorCells(file)
}

// ListStaleNotebookCells returns all stale cells, in notebook order.
func (sh *Shell) ListStaleNotebookCells() []dataflow.StaleCell {
	cells := sh.cellGraph.ListStaleCells()
	if len(cells) == 0 || sh.cellGraph.HasEditorOrder() || sh.NotebookPath() == "" {
		return cells
	}
	// The order of first execution is wrong for an inserted cell. The saved file may have that cell.
	file, err := notebook.Read(sh.NotebookPath())
	if err != nil {
		return cells
	}
	sh.cellGraph.SetOrder(file.Cells)
	return sh.cellGraph.ListStaleCells()
}

// RunStaleCells runs the stale cells in order, up to the first failure, and then the stale tests. sink
// receives the output that the observer does not take. The error is nil or an *output.Error.
func (sh *Shell) RunStaleCells(ctx context.Context, sink output.Sink) error {
	return sh.runAllStaleCells(ctx, sink, true)
}

// RunSlice runs those steps of request that are stale or have not run. See dataflow.CellGraph.RunSlice.
func (sh *Shell) RunSlice(request dataflow.SliceRequest) error { return sh.cellGraph.RunSlice(request) }

// runAllStaleCells is RunStaleCells. See dataflow.CellGraph.RunStaleCells for isRequested.
func (sh *Shell) runAllStaleCells(ctx context.Context, sink output.Sink, isRequested bool) error {
	if len(sh.ListStaleNotebookCells()) > 0 {
		if err := sh.cellGraph.RunStaleCells(isRequested, sh.newRerunExecutor(ctx, sink)); err != nil {
			return err
		}
	}
	for _, stale := range sh.listStaleTests() {
		err := sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error { return cell.RefreshTests(ctx, stale.CellID) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (sh *Shell) listStaleTests() []dataflow.StaleCell {
	return sh.cellGraph.ListStaleTests(sh.testRunner.ListStaleWatches())
}

// restoreInputs prepares a cell in reactive mode, so that it does not see its own earlier writes.
func (sh *Shell) restoreInputs(ctx context.Context, request Request) error {
	if !sh.IsReactive() {
		return nil
	}
	sh.markDeleted(request.Deleted)
	err := sh.cellGraph.RestoreInputs(request.ID, request.Code, sh.newRerunExecutor(ctx, request.Sink))
	return reportReactiveError(ctx, request.Sink, err)
}

func (sh *Shell) markDeleted(cellIDs []string) {
	for _, cellID := range cellIDs {
		sh.cellGraph.MarkDeleted(cellID)
	}
}

// newRerunExecutor returns the scheduler's callback. sink receives the output that the observer does not take.
func (sh *Shell) newRerunExecutor(ctx context.Context, sink output.Sink) func(*Rerun) error {
	return func(rerun *Rerun) error {
		defer sh.Session.RedirectOutput(func(output.Sink) output.Sink { return sink })()
		if err := ctx.Err(); err != nil {
			return sh.Session.Finish(err)
		}
		request := Request{Code: rerun.Code, ID: rerun.CellID, Count: rerun.Count, rerun: rerun}
		var end func(error)
		if sh.observeRerun != nil {
			request.Sink, end = sh.observeRerun(*rerun)
		}
		isRouted := request.Sink != nil
		if !isRouted {
			sink.Stream(output.Stdout, fmt.Sprintf("── %s: %s\n", rerun.Label, rerun.Reason))
			request.Sink = embeddedSink{sink}
		}
		_, err := sh.ExecuteTests(ctx, request, testrunner.Selection{})
		if isRouted && end != nil {
			end(err)
		}
		if testrunner.IsFailure(err) {
			return nil // the cell's values are current, and its badge shows the failure
		}
		return err
	}
}

// embeddedSink shows the output of a cell as a part of another cell's output.
type embeddedSink struct{ output.Sink }

// Result implements output.Sink. The enclosing cell keeps its own result.
func (s embeddedSink) Result(bundle output.Bundle) { s.Display(bundle) }

// Clear implements output.Sink. It does nothing, since it would also clear the other cells' output.
func (embeddedSink) Clear(bool) {}

// RequestStaleAction implements magic.Host.
func (e *execution) RequestStaleAction(action magic.StaleAction) {
	e.staleAction = max(e.staleAction, action)
}

// recordCell adds the execution, which must be committed, to the cell graph.
func (e *execution) recordCell(ctx context.Context) {
	warning := e.shell.cellGraph.Record(ctx, e.recording)
	if warning != "" && e.request.rerun == nil && !e.request.IsScript && e.staleAction == magic.NoStaleAction {
		e.shell.Session.Sink().Stream(output.Stderr, warning+"\n")
	}
}

// handleStaleCells performs %stale or reactive mode after a cell that ended with cellErr, and returns
// the cell's error.
func (e *execution) handleStaleCells(ctx context.Context, cellErr error) error {
	sh := e.shell
	sink := e.request.Sink
	if e.request.rerun != nil || e.logged.Failed {
		return cellErr
	}
	switch {
	case e.staleAction == magic.ListStale:
		sh.printStaleCells(sink)
	case e.staleAction == magic.RunStale:
		if err := sh.RunStaleCells(ctx, sink); err != nil {
			return err
		}
		sh.printStaleCells(sink)
	case sh.IsReactive() && e.request.allowsReactive && !e.logged.IsIsolated():
		return cmp.Or(reportReactiveError(ctx, sink, sh.runAllStaleCells(ctx, sink, false)), cellErr)
	}
	return cellErr
}

// reportReactiveError prints the failure of a cell that reactive mode ran, so that the user's cell and
// the queued cells do not fail with it. It returns err only after an interrupt.
func reportReactiveError(ctx context.Context, sink output.Sink, err error) error {
	failure, isFormatted := errors.AsType[*output.Error](err)
	if !isFormatted || ctx.Err() != nil {
		return err
	}
	sink.Stream(output.Stderr, "A stale cell failed: "+strings.Join(failure.Traceback, "\n")+"\n")
	return nil
}

func (sh *Shell) printStaleCells(sink output.Sink) {
	cells := append(sh.ListStaleNotebookCells(), sh.listStaleTests()...)
	if len(cells) == 0 {
		sink.Stream(output.Stdout, "No cell is stale.\n")
	}
	for _, cell := range cells {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(cell.Code), "\n")
		sink.Stream(output.Stdout, fmt.Sprintf("%-7s %-32.32s  %s\n", cell.Label, firstLine, cell.Reason))
	}
}
