package testrunner

import (
	"context"
	"errors"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
)

// Some selections need code that the notebook's worker cannot load, such as race-built code. A dry run in
// the notebook's session then finds the code of the tests, from which a second session is built. The tests
// run there, and their result is recorded in the notebook's session.

// A SecondWorkerHost starts a session with options that has the state which code can observe, and calls
// runTests once. current is the execution in progress. If no session starts, it returns the cause instead.
type SecondWorkerHost func(ctx context.Context, options session.Options, current *history.Execution, code []*check.Def, runTests func(SecondWorker)) error

// SecondWorker is the session that a SecondWorkerHost has started.
type SecondWorker struct {
	Runner *Runner
	// Scope is that of the current cell if it is a testcell, and otherwise nil.
	Scope Scope
	// Err is why the state could not be rebuilt, or nil.
	Err error
}

// secondRun is a SecondWorker, and the notebook's definitions that the tests of each suite use.
type secondRun struct {
	SecondWorker
	code map[*suite][]*check.Def
}

// selectOptions returns the options of the session that selection needs.
func (c *CellRun) selectOptions(selection Selection) (session.Options, error) {
	options, err := c.session.Options().WithVariant(toolchain.Variant{Race: selection.Race})
	if err == nil && selection.Cover.IsEnabled() {
		return options.WithCoverage()
	}
	return options, err
}

// runWithSelectedWorker calls run, which passes suites to executeSuite with scope and selection. If those
// need a second worker, one is open during the call.
func (c *CellRun) runWithSelectedWorker(ctx context.Context, scope Scope, selection Selection, suites []*suite, run func()) error {
	options, err := c.selectOptions(selection)
	if err != nil {
		return err
	}
	if options == c.session.Options() {
		run()
		return nil
	}
	second := &secondRun{code: map[*suite][]*check.Def{}}
	var code []*check.Def
	for _, s := range suites {
		dryRun := c.newBatch(scope, selection)
		dryRun.isDryRun = true
		dryRun.runSuite(ctx, s, c.readTestFile(s.execution))
		second.code[s] = dryRun.executedDefs
		code = append(code, dryRun.executedDefs...)
	}
	isTestcell := scope != nil && scope.Namespace().IsolatedScope() != nil
	canRunTests := c.bodyErr == nil && (len(code) > 0 || isTestcell)
	if !canRunTests {
		run()
		return nil
	}
	if !isTestcell {
		c.commitAndPoll(ctx)
	}
	var coverageErr error
	err = c.StartSecondWorker(ctx, options, c.execution, code, func(worker SecondWorker) {
		second.SecondWorker = worker
		worker.Runner.tracker.ObserveTests(ctx, nil, "") // discards the accesses of the replay
		c.second = second
		defer func() { c.second = nil }()
		run()
		if selection.Cover.IsEnabled() && worker.Err == nil && ctx.Err() == nil {
			coverageErr = c.showCoverage(ctx, worker.Runner.session, selection)
		}
	})
	if coverageErr != nil { // the results of the tests are valid
		c.session.Sink().Stream(output.Stderr, "Coverage: "+coverageErr.Error()+"\n")
	}
	return err
}

// executeSuite runs the tests of s in the selected worker. It returns their batch and their inputs.
func (c *CellRun) executeSuite(ctx context.Context, scope Scope, selection Selection, s *suite, file testFile) (*batch, []history.Input) {
	b := c.newBatch(scope, selection)
	if c.second == nil {
		b.runSuite(ctx, s, file)
		return b, b.observeTests(ctx, file)
	}
	b.Runner = c.second.Runner
	b.enclosingScope = c.second.Scope
	replayed := *s
	if replayed.failure == nil {
		replayed.failure = c.second.Err
	}
	b.runSuite(ctx, &replayed, file)
	inputs := b.observeTests(ctx, file)
	if errors.Is(b.fatalErr, session.ErrWorkerExited) { // the notebook's own worker is alive
		b.fatalErr = newFailureError(slices.Concat(b.tests, b.benchmarks))
	}
	b.Runner = c.Runner
	b.executedDefs = c.second.code[s]
	for i := range b.tests {
		b.tests[i].runID = 0 // a late failure in the notebook's worker may have the same one
	}
	return b, inputs
}

// repeatTestcell runs the statements of a testcell that declares no test in a second worker, if c.Selection
// needs one. It returns the error of the cell, whose body has ended with c.bodyErr.
func (c *CellRun) repeatTestcell(ctx context.Context, scope Scope) error {
	if !c.isTestcell {
		return c.bodyErr
	}
	err := c.runWithSelectedWorker(ctx, scope, c.Selection, nil, func() {
		if c.second != nil {
			c.bodyErr = c.second.Err
		}
	})
	if err != nil {
		c.bodyErr = err
	}
	return c.bodyErr
}
