package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/debugger"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/testrunner"
)

var debugMagics = []*Magic{
	{
		Name: "%debug",
		Help: "Show the notebook's frames at the last panic or test failure, with their arguments and locals.",
		Run:  runDebug, Export: exportNothing,
	},
}

// failedCell is a cell that panicked, or whose tests failed.
type failedCell struct {
	// source has the label of the cell's execution.
	source parse.Source
	// testName is that of the first top-level test that failed, if the statements did not.
	testName string
	// isTestDeclared is true if the cell declares that test. Otherwise it is in a test file or in another cell.
	isTestDeclared bool
}

// RecordFailure keeps the cell source for %debug, if err is a panic, or if err or result, which may be nil,
// has a failed test. label is its prompt.
func (s *State) RecordFailure(source parse.Source, label string, err error, result *testrunner.Result) {
	source.Label = label
	if cause, ok := errors.AsType[*output.Error](err); ok && slices.Contains([]wire.FaultKind{wire.Panic, wire.Assertion}, wire.FaultKind(cause.Name)) {
		s.lastFailure = &failedCell{source: source}
		return
	}
	name := testrunner.FindFailedTest(err)
	if result != nil {
		if index := slices.IndexFunc(result.Tests, func(test testrunner.Test) bool { return test.Outcome == testrunner.Failed }); index >= 0 {
			name = result.Tests[index].Name
		}
	}
	if name != "" {
		isDeclared := slices.ContainsFunc(testrunner.ScanCases(source.Code), func(c testrunner.Case) bool { return c.Name == name })
		s.lastFailure = &failedCell{source: source, testName: name, isTestDeclared: isDeclared}
	}
}

func runDebug(ctx context.Context, c *Call) error {
	failure := c.State.lastFailure
	switch {
	case c.Args != "":
		return fmt.Errorf("%%debug takes no argument; got %q", c.Args)
	case failure == nil:
		return errors.New("%debug: no cell has panicked, and no test has failed")
	case !c.Session.CanInstrument():
		return errors.New("%debug requires the compiler, and cells are interpreted")
	}
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	label := failure.source.Label
	rerunsCell := failure.testName == "" || failure.isTestDeclared
	if !rerunsCell {
		label = failure.testName
	}
	c.Printf("Running %s again under a rollback, to record its locals. Effects outside the worker, such as file writes, are repeated.\n", label)
	var restoreValues func() error
	if rerunsCell {
		var err error
		if restoreValues, err = c.Host.UndoStack().Rewind(ctx, label); err != nil {
			return err
		}
	}
	var rerunErr error
	exceptions := debugger.Exceptions{Panics: true, Assertions: failure.testName != ""}
	report, err := debugger.CaptureFailure(ctx, c.Session, exceptions, func() {
		defer c.Session.RedirectOutput(func(output.Sink) output.Sink { return discardSink{} })()
		if rerunsCell {
			rerunErr = failure.rerun(ctx, c)
		} else {
			rerunErr = c.Tests.Cell.RepeatTest(ctx, failure.testName)
		}
	})
	if restoreValues != nil {
		err = cmp.Or(err, restoreValues())
	}
	switch {
	case err != nil || ctx.Err() != nil || errors.Is(rerunErr, session.ErrWorkerExited):
		return cmp.Or(err, ctx.Err(), rerunErr)
	case report != "":
		c.Printf("\n%s", report)
		return nil
	case rerunErr != nil:
		return rerunErr
	}
	return fmt.Errorf("%%debug: %s did not fail again; it depends on something that has changed since, or on chance", label)
}
