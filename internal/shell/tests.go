package shell

import (
	"context"
	"fmt"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// ExecuteTests is Execute with a selection of tests. It also returns their result, or nil if none
// ran. testrunner.IsFailure reports whether the error is only a test failure.
func (sh *Shell) ExecuteTests(ctx context.Context, request Request, selection testrunner.Selection) (*testrunner.Result, error) {
	if err := selection.Validate(); err != nil {
		return nil, sh.Session.NewError("error", err.Error())
	}
	stdin := &stdinRecorder{Sink: request.Sink, cellCtx: ctx}
	sh.Session.Begin(request.Count, stdin)
	if len(request.Code) > parse.MaxBytes {
		return nil, sh.Session.Finish(fmt.Errorf("the cell has %d bytes; the limit is %d", len(request.Code), parse.MaxBytes))
	}
	if err := sh.selectGoRelease(ctx, request); err != nil {
		return nil, err
	}
	sh.compileQueuedCells(ctx, request.Code, request.Queue, selection)
	source := cellsyntax.NewSource(request.Code)
	source.ID = request.ID
	for _, cellID := range request.Deleted {
		sh.tracker.Log().MarkDeleted(cellID)
	}
	sh.markDeleted(request.Deleted)
	logged := sh.tracker.Begin(request.ID, request.Code, request.Count)
	testCell := sh.testRunner.Begin(source, logged, request.Deleted, selection)
	e := &execution{
		shell: sh, request: &request,
		logged: logged, stdin: stdin,
		tests: &magic.TestContext{Cell: testCell, RequestSelection: selection},
	}
	e.recording = sh.cellGraph.Begin(logged, request.rerun)
	e.recording.IsConsole = request.IsConsole
	err := e.runPipeline(ctx, source)
	return e.testResult, e.handleStaleCells(ctx, err)
}

// OnTestResult registers observe, which receives each cell's result, and receives it again when it
// becomes stale. A result without tests deletes the previous one. It is called on the shell's goroutine.
func (sh *Shell) OnTestResult(observe func(testrunner.Result)) { sh.testRunner.OnResult = observe }

// NotebookPath returns the path of the notebook's file, or "" if it is not known.
func (sh *Shell) NotebookPath() string { return sh.testRunner.Notebook() }

// runBetweenCells calls operation with an empty cell of the test runner. Output and badge updates go to sink.
func (sh *Shell) runBetweenCells(ctx context.Context, sink output.Sink, operation func(*testrunner.CellRun) error) error {
	defer sh.Session.RedirectOutput(func(output.Sink) output.Sink { return sink })()
	logged := sh.tracker.Begin("", "", 0)
	cell := sh.testRunner.Begin(parse.Source{}, logged, nil, testrunner.Selection{})
	defer cell.End()
	defer sh.tracker.Commit(ctx, logged)
	return sh.Session.Finish(operation(cell))
}

// RunCellTests runs a cell's tests again on the live values, with the current contents of its test file.
// The cell must have run: see ListStaleCells.
func (sh *Shell) RunCellTests(ctx context.Context, sink output.Sink, cellID string, selection testrunner.Selection) (result testrunner.Result, err error) {
	// A testcell's tests need its declarations. It can run again unless it changes the notebook.
	if last := sh.tracker.Log().LastOfCell(cellID); last != nil && last.IsIsolated() && !last.IsPersistent() {
		restore := sh.testRunner.KeepBadges()
		// The cell's result reports its error.
		_, _ = sh.ExecuteTests(ctx, Request{Code: last.Code, Count: last.Count, ID: cellID, Sink: sink}, selection)
		restore()
	}
	err = sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error {
		if err = selection.Validate(); err == nil {
			sh.Session.ReloadPackages(ctx)
			result, err = cell.RerunTests(ctx, cellID, selection)
		}
		return err
	})
	return result, err
}

// ListTestResults revalidates all inputs, and returns the result of each tested cell, including those
// that earlier sessions stored. warning reports corrupt result files.
func (sh *Shell) ListTestResults(ctx context.Context, sink output.Sink) (results []testrunner.Result, warning error) {
	_ = sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error {
		results, warning = cell.ListResults(ctx)
		return nil
	})
	return results, warning
}

// ListStaleCells returns the cells to run again, in order, for a cell's tests to see current values;
// that cell itself may be the last. It reports false if the cell has not run in this session.
func (sh *Shell) ListStaleCells(ctx context.Context, sink output.Sink, cellID string) (staleCells []dataflow.StaleCell, hasRun bool) {
	_ = sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error {
		staleCells, hasRun = cell.ListStaleCells(ctx, cellID)
		return nil
	})
	return staleCells, hasRun
}

// SetNotebookPath records that the notebook was renamed. path must be absolute.
func (sh *Shell) SetNotebookPath(ctx context.Context, sink output.Sink, path string) {
	_ = sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error {
		cell.SetNotebook(path)
		return nil
	})
}

// ListEditorTestResults is ListTestResults for the cells in an editor, which may be unsaved.
func (sh *Shell) ListEditorTestResults(ctx context.Context, sink output.Sink, file *notebook.Notebook) (results []testrunner.Result, warning error) {
	_ = sh.runBetweenCells(ctx, sink, func(cell *testrunner.CellRun) error {
		results, warning = cell.ListResultsOf(ctx, file)
		return nil
	})
	return results, warning
}

// TestRunner returns the owner of the notebook's test results.
func (sh *Shell) TestRunner() *testrunner.Runner { return sh.testRunner }

// Tracker returns the owner of the notebook's execution log.
func (sh *Shell) Tracker() *dataflow.Tracker { return sh.tracker }

// RegisterSkippedCell registers a cell that will not run, because the selected tests do not depend on it.
func (sh *Shell) RegisterSkippedCell(code string) { sh.tracker.IndexCell(code) }
