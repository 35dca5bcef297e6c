package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// startSecondWorker implements testrunner.SecondWorkerHost. It opens a second shell, and replays there the
// slice of the log that code depends on.
func (sh *Shell) startSecondWorker(ctx context.Context, options session.Options, current *history.Execution, code []*check.Def, runTests func(testrunner.SecondWorker)) error {
	// An interrupt of a first build, which takes minutes, must leave the results unchanged.
	if _, err := options.Toolchain.EnsureWorker(ctx, sh.Session.Progress()); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	second, err := NewShell(Options{Options: options, Notebook: sh.NotebookPath()})
	if err != nil {
		return err
	}
	defer func() { _ = second.Close() }() // a later kernel removes the temporary files that remain
	sink := sh.Session.Sink()
	second.Session.Begin(current.Count, replayedOutputFilter{sink})
	second.Session.ResetTo(sh.initialEnvironment)
	second.magicState.BeginReplay()

	r := &replayer{shell: second, request: &Request{Sink: sink}, plan: sh.tracker.PlanTestReplay(current, code), current: current}
	sink.Stream(output.Stdout, r.describeTestReplay())
	hasRunTests := false
	startTests := func(scope testrunner.Scope, replayErr error) {
		hasRunTests = true
		defer second.Session.RedirectOutput(func(output.Sink) output.Sink { return sink })()
		runTests(testrunner.SecondWorker{Runner: second.testRunner, Scope: scope, Err: cmp.Or(ctx.Err(), replayErr)})
	}

	// The tests of a testcell run inside its replay, while its transaction is open.
	err = r.replayTestDependencies(ctx)
	if err == nil && current.IsIsolated() {
		err = fmt.Errorf("the testcell cannot run again: %s", r.describeConflicts())
		if r.plan.IsNeeded(current) {
			r.runTests = func(scope testrunner.Scope, bodyErr error) { startTests(scope, wrapReplayError(current, bodyErr)) }
			err = wrapReplayError(current, r.replayExecution(ctx, current))
		}
	}
	if !hasRunTests {
		startTests(nil, err)
	}
	return nil
}

// replayTestDependencies replays the plan, except for a current execution that is isolated. It stops at the
// first needed execution that fails.
func (r *replayer) replayTestDependencies(ctx context.Context) error {
	for _, logged := range r.plan.Executions {
		if logged == r.current && logged.IsIsolated() {
			break
		}
		// A test that uses a declaration which could not be restored reports that itself.
		if err := r.replayExecution(ctx, logged); err != nil && r.plan.IsNeeded(logged) {
			return wrapReplayError(logged, err)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	secondSession := r.shell.Session
	invalid, _ := r.plan.ListIncomplete(secondSession.Namespace())
	reason := "has no value in the second worker: " + cmp.Or(r.describeConflicts(), "its cell did not run again")
	return secondSession.Apply(ctx, secondSession.Namespace().InvalidateVars(invalid, reason))
}

// wrapReplayError describes err, the error of logged in the second worker. The result wraps nothing,
// so that the notebook's session cannot interpret it as the exit of its own worker.
func wrapReplayError(logged *history.Execution, err error) error {
	if err == nil {
		return nil
	}
	cause := err.Error()
	if crashCause, hasCrashed := session.GetCrashCause(err); hasCrashed {
		cause = crashCause
	} else if formatted, isFormatted := errors.AsType[*output.Error](err); isFormatted {
		cause = strings.Join(formatted.Traceback, "\n")
	}
	return fmt.Errorf("%s failed in the second worker: %s", logged.Label(), cause)
}

// copyWithOpenHeaders returns a copy of current, the execution of source that is in progress, whose
// ReplayedLines include its cell magics. The log adds those only when they end.
func copyWithOpenHeaders(current *history.Execution, source parse.Source) *history.Execution {
	copied := *current
	copied.ReplayedLines = slices.Clone(current.ReplayedLines)
	for _, header := range cellsyntax.Parse(source, magic.Resolve, nil).Headers {
		copied.ReplayedLines = append(copied.ReplayedLines, header.Line)
	}
	return &copied
}

// describeTestReplay returns a line that names the cells whose statements run again, or "".
func (r *replayer) describeTestReplay() string {
	var labels []string
	for _, logged := range r.plan.Executions {
		if r.plan.IsNeeded(logged) && hasSteps(logged) {
			labels = append(labels, logged.Label())
		}
	}
	if len(labels) == 0 {
		return ""
	}
	return "Running " + strings.Join(labels, ", ") + " again in a second worker\n"
}

func (r *replayer) describeConflicts() string {
	var descriptions []string
	for _, conflict := range r.plan.Conflicts {
		descriptions = append(descriptions, fmt.Sprintf("%s was skipped, because %s", conflict.Label(), conflict.Reason))
	}
	return strings.Join(descriptions, "; ")
}

// replayedOutputFilter discards all output of replayed cells except standard error and build progress.
type replayedOutputFilter struct{ output.Sink }

// Stream implements output.Sink.
func (f replayedOutputFilter) Stream(name, text string) {
	if name != output.Stdout {
		f.Sink.Stream(name, text)
	}
}

// Display implements output.Sink.
func (replayedOutputFilter) Display(output.Bundle) {}

// Update implements output.Sink.
func (replayedOutputFilter) Update(output.Bundle) {}

// Clear implements output.Sink.
func (replayedOutputFilter) Clear(bool) {}
