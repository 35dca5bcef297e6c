package shell

import (
	"context"
	"slices"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/isolate"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// An execution is one run of one cell.
type execution struct {
	shell   *Shell
	request *Request
	// logged is the cell's record in the execution log.
	logged *history.Execution
	// recording is its record for the cell graph. It is nil during a replay.
	recording   *dataflow.Recording
	staleAction magic.StaleAction
	// cursor is nil unless logged is being replayed, and stdin is nil if it is.
	cursor *replayCursor
	stdin  *stdinRecorder
	// tests is nil during a replay, which runs no tests.
	tests *magic.TestContext
	// testResult is set by the last stage. It is nil if no test ran.
	testResult *testrunner.Result

	// runSegment is the part of the pipeline that each Go segment passes through.
	runSegment func(context.Context, *cellsyntax.Segment) (*check.Cell, error)
	// transaction is nil outside a testcell.
	transaction *isolate.Scope
	// finalizers is a stack of the actions that cell magics have deferred.
	finalizers []func(context.Context, error) error
	// skipsBody is set by a cell magic, and cleared by visitCommand.
	skipsBody    bool
	nestingDepth int
	usage        magic.Usage
	// trailingCheckpoints were saved after the cell's code, so their log marks include this execution.
	trailingCheckpoints []*isolate.Checkpoint
}

// runPipeline runs a cell, and returns its error as the user sees it.
func (e *execution) runPipeline(ctx context.Context, source parse.Source) error {
	e.beginUndoStep()

	// 1. Parse the cell into magics and Go segments.
	plan := parsePlan(source, e.shell.magicState, e.Namespace())

	// Stages 2 to 6 run once per segment, including those that a magic such as %time supplies,
	// because a segment is checked against the effects of the steps above it.
	e.runSegment = func(ctx context.Context, segment *cellsyntax.Segment) (*check.Cell, error) {
		startTime := time.Now()
		if err := e.checkReplayedSegment(); err != nil {
			return nil, err
		}

		// 2. Type-check against a fork of the namespace.
		cell, err := e.shell.Session.Check(ctx, e.Namespace(), segment.Source, segment.Options)
		if err != nil {
			return nil, err
		}

		if err := e.stopPreviousRun(ctx); err != nil {
			return nil, err
		}

		// 3. Summarize the segment's reads and writes.
		summary, err := e.summarize(ctx, cell)
		if err != nil {
			return nil, err
		}

		// 4. Begin: register the segment and its tests.
		options := e.begin(plan, segment, cell)

		// 5 and 6. Load and run. A transaction snapshots the write set between the two.
		outcome, err := e.loadAndRun(ctx, cell, options)
		if outcome.HasBackgroundWork {
			e.shell.Session.SetGroupOwner(outcome.GroupID, e.identifyRun())
		}
		e.explainRejectedRerun(cell, outcome.Fault, err)
		e.addUsage(outcome, time.Since(startTime))
		e.recordSegment(summary, outcome, err)
		return cell, err
	}
	enteredBody, err := walkPlan(ctx, e.shell.Session, plan, e)
	if err == nil { // the cell may no longer have a Go segment
		err = e.stopPreviousRun(ctx)
	}

	// 7. Test, while the transaction is still open.
	if enteredBody {
		err = e.runTests(ctx, err)
	}

	// 8. Commit the transaction's outputs, and roll back the rest.
	err = e.runFinalizers(ctx, 0, err)
	err = e.shell.Session.Finish(err)

	// 9. Record the execution.
	e.record(ctx, err)
	err = e.endUndoStep(ctx, err)

	// 10. Invalidate the test results that depend on what changed.
	e.invalidate()
	e.shell.magicState.RecordFailure(source, e.logged.Label(), err, e.testResult)
	return err
}

// isPersistent reports whether a segment can change the notebook, apart from its last result.
func (e *execution) isPersistent() bool { return e.transaction == nil || e.transaction.IsPersistent() }

// begin returns the options for running cell, the checked form of segment.
func (e *execution) begin(plan *cellsyntax.Plan, segment *cellsyntax.Segment, cell *check.Cell) session.RunOptions {
	options := session.RunOptions{Magic: func(ctx context.Context, index int) error {
		return e.runCommand(ctx, plan, segment.Inline[index])
	}}
	options.CellKey = identifyCell(e.logged)
	cell.RetriesCalls = e.shell.Session.HasInsertions(options.CellKey)
	if e.cursor != nil {
		e.beginReplayedSegment(cell, &options)
	} else {
		e.tests.Cell.Prepare(cell, &options)
		e.recording.RequestDigests(&options)
	}
	return options
}

// loadAndRun also shows the segment's result.
func (e *execution) loadAndRun(ctx context.Context, cell *check.Cell, options session.RunOptions) (session.Outcome, error) {
	if e.transaction != nil {
		if e.transaction.IsPersistent() {
			if err := e.UndoStack().Save(ctx, cell); err != nil {
				return session.Outcome{}, err
			}
		}
		return e.transaction.Execute(ctx, cell, options)
	}
	outcome, err := e.UndoStack().Execute(ctx, cell, options)
	if outcome.Result != nil {
		e.shell.Session.Sink().Result(*outcome.Result)
	}
	return outcome, err
}

func (e *execution) addUsage(outcome session.Outcome, total time.Duration) {
	e.usage.CPU.User += outcome.Elapsed.User
	e.usage.CPU.System += outcome.Elapsed.System
	e.usage.Overhead += total - outcome.Elapsed.Wall
}

// runTests runs the tests of a body that ended with err, and returns the cell's error.
func (e *execution) runTests(ctx context.Context, err error) error {
	if e.cursor != nil && e.cursor.runTests != nil {
		e.cursor.runTests(e.Scope(), err)
	}
	if e.tests == nil {
		return err
	}
	cell := e.tests.Cell
	if err == nil && e.tests.NotebookSelection != nil && !cell.HasTests() && e.transaction == nil {
		return cell.RerunAllTests(ctx, *e.tests.NotebookSelection)
	}
	return cell.RunTests(ctx, e.Scope(), err)
}

// runFinalizers pops and runs finalizers until keepCount remain, and returns the cell's error.
func (e *execution) runFinalizers(ctx context.Context, keepCount int, err error) error {
	for _, finalize := range slices.Backward(e.finalizers[keepCount:]) {
		err = finalize(ctx, err)
	}
	e.finalizers = e.finalizers[:keepCount]
	return err
}

// invalidate also shows the cell's own badge.
func (e *execution) invalidate() {
	if e.tests != nil {
		e.testResult = e.tests.Cell.End()
	}
}
