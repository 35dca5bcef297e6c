package testrunner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
)

// CellRun is the test state of a request in progress. Call Prepare for each Go segment, then RunTests,
// then End.
type CellRun struct {
	*Runner
	// Selection may be changed until RunTests.
	Selection Selection

	source parse.Source
	suite
	startTime time.Time
	// bodyErr is the error of the cell's statements.
	bodyErr error
	// removedTests are the names of the tests that the cell declared and then removed.
	removedTests []string
	// ordinaryFunctions are the names of the functions of a program that are not meant as tests.
	ordinaryFunctions []string
	// deferredDisplays show results after the isolated scope is closed.
	deferredDisplays []func()
	testBatch        *batch
	inputs           []history.Input
	invalidated      []*report
}

// Begin starts a request. deleted holds the ids of the cells that were deleted from the notebook.
func (r *Runner) Begin(source parse.Source, run *history.Execution, deleted []string, selection Selection) *CellRun {
	if !r.IsBatch {
		_ = r.session.TakeUnreportedFailure() // it occurred before this cell
	}
	r.detectNotebook(source.ID)
	for _, id := range deleted {
		r.hideDeletedCell(id)
	}
	r.restoreDeletedCell(source.ID)
	if source.ID != "" && !selection.Off && !r.keepsBadges {
		r.removeBadgesIn(source.ID)
	}
	return &CellRun{Runner: r, Selection: selection, source: source, startTime: time.Now(), suite: suite{execution: run}}
}

// Prepare collects the tests of cell, a segment that is about to run, and adds them to
// options.ExtraDefs.
func (c *CellRun) Prepare(cell *check.Cell, options *session.RunOptions) {
	c.reportMisnamedTests(cell)
	if cell.IsProgram {
		c.ordinaryFunctions = append(c.ordinaryFunctions, listOrdinaryFunctions(cell)...)
	}
	cases := FindCases(cell)
	for _, testCase := range cases {
		c.cases = append(slices.DeleteFunc(c.cases, func(old Case) bool { return old.Name == testCase.Name }), testCase)
	}
	options.ExtraDefs = append(options.ExtraDefs, c.Selection.ListDefs(cases)...)
}

// ListDefs returns the functions of the selected cases, which are compiled along with their cell.
func (s Selection) ListDefs(cases []Case) (defs []*check.Def) {
	for _, testCase := range cases {
		if !s.Off && s.selectsCase(testCase) && testCase.Kind != Doctest && testCase.SignatureError == "" {
			defs = append(defs, testCase.Def)
		}
	}
	return defs
}

func (c *CellRun) newBatch(scope Scope, selection Selection) *batch {
	b := &batch{Runner: c.Runner, Selection: selection}
	b.Timeout = cmp.Or(b.Timeout, c.timeout())
	if scope != nil && scope.Namespace().IsolatedScope() != nil {
		b.enclosingScope = scope
	}
	return b
}

// RunTests runs the tests of a cell whose body ended with err, and returns the cell's error.
func (c *CellRun) RunTests(ctx context.Context, scope Scope, err error) error {
	c.isTestcell = scope.Namespace().IsolatedScope() != nil
	if c.isTestcell && err == nil { // its statements are a test
		err = c.session.TakeUnreportedFailure()
	}
	c.bodyErr = err
	for _, testCase := range c.cases {
		if err == nil && scope.Namespace().Get(testCase.Def.Key) == nil {
			c.removedTests = append(c.removedTests, testCase.Name)
		}
	}
	if err != nil && (!IsFailure(err) || len(ScanCases(c.source.Code)) > len(c.cases)) {
		c.cases = ScanCases(c.source.Code)
		c.failure = newCellError(err)
	}
	if c.Selection.Off {
		return err
	}
	file := c.readTestFile(c.execution)
	if len(c.cases) == 0 && file.source.Text == "" && file.err == nil && !strings.Contains(c.source.Text, "//testcell:input") {
		return c.repeatTestcell(ctx, scope)
	}
	c.tracker.Observe(ctx, c.execution)
	runSuite := func() { c.testBatch, c.inputs = c.executeSuite(ctx, scope, c.Selection, &c.suite, file) }
	if workerErr := c.runWithSelectedWorker(ctx, scope, c.Selection, []*suite{&c.suite}, runSuite); workerErr != nil {
		c.Selection.Off = true // the cell keeps its last result
		return workerErr
	}
	return cmp.Or(err, c.testBatch.printSummary())
}

func newCellError(err error) error {
	cause := err.Error()
	if shown, ok := errors.AsType[*output.Error](err); ok && len(shown.Traceback) > 0 {
		cause = shown.Traceback[0]
	} else if errors.Is(err, context.Canceled) {
		cause = "it was interrupted"
	} else if errors.Is(err, session.ErrWorkerExited) {
		cause = "the worker died"
	}
	return errors.New("the cell failed: " + cause)
}

// mayChangeModules reports whether code has a line that starts with a magic, a shell command or an import.
func mayChangeModules(code string) bool {
	for line := range strings.Lines(code) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "%") || strings.HasPrefix(line, "!") || strings.HasPrefix(line, "import") {
			return true
		}
	}
	return false
}

// End displays the cell's badge, and invalidates the results that the cell made stale. It returns the
// result of the cell's tests, or nil if it has none.
func (c *CellRun) End() *Result {
	var p *report
	if c.testBatch != nil && len(c.testBatch.tests) > 0 {
		p = c.newReport(c.execution, c.testBatch, c.inputs)
	}
	c.warnAboutUnrunTests()
	if p == nil && c.isTestcell && c.notebook != "" && c.source.ID != "" && !c.IsBatch && !c.Selection.Off {
		c.registerResult(c.newTestcellReport())
	} else {
		c.registerResult(p)
	}
	c.invalidated = append(c.invalidated, c.pollWatches(mayChangeModules(c.source.Code))...)
	for _, show := range c.deferredDisplays {
		show()
	}
	if p != nil {
		c.showBadge(p, c.source.ID, badgeInCell)
	}
	c.showStaleNotice(slices.DeleteFunc(c.invalidated, func(other *report) bool { return other == p || !other.Stale }))
	if p == nil {
		return nil
	}
	return new(p.Result)
}

// registerResult replaces the cell's earlier tests, and also its earlier result if p covers all tests.
func (c *CellRun) registerResult(p *report) {
	if c.isTestcell {
		c.cases = nil
	}
	s := c.byID[c.source.ID]
	if c.source.ID == "" {
		c.supersedeAnonymousSuites()
	}
	if s == nil {
		s = &suite{execution: c.execution}
	}
	wasEdited := s.execution.Hash != c.execution.Hash
	coversAllTests := !c.Selection.Off && (c.testBatch == nil || !c.testBatch.isPartial)
	if c.isTestcell && c.testBatch == nil && (c.Selection.Run != "" || c.Selection.Skip != "") {
		coversAllTests = false // the selection may exclude the testcell itself
	}
	s.execution = c.execution
	s.cases = c.cases
	s.failure = c.failure
	s.isTestcell = c.isTestcell
	if c.source.ID != "" {
		c.byID[c.source.ID] = s
	}
	switch {
	case coversAllTests && p != nil && c.isTestcell && c.source.ID == "" && !c.IsBatch: // it could never be replaced
	case coversAllTests && p != nil:
		p.isQuiet = c.isTestcell
		c.storeReport(s, p)
	case coversAllTests:
		c.deleteResult(s, s.execution.Label()+" has no tests now")
		if c.source.ID != "" {
			c.store.remove(getCellFileName(c.source.ID))
		}
	case wasEdited:
		c.markStale(s.report, "its source changed")
	}
	if !coversAllTests && p != nil && !p.OK() {
		c.recordPartialFailure(s, p)
	}
	if len(s.cases) == 0 && s.report == nil {
		c.removeSuite(s)
	} else if !slices.Contains(c.suites, s) {
		c.suites = append(c.suites, s)
	}
}

// supersedeAnonymousSuites removes the cell's test names from earlier cells that have no ID either.
func (c *CellRun) supersedeAnonymousSuites() {
	isRedeclared := func(name string) bool {
		return slices.ContainsFunc(c.cases, func(selectedCase Case) bool { return selectedCase.Name == name }) ||
			(c.testBatch != nil && strings.HasPrefix(name, "input:") && slices.ContainsFunc(c.testBatch.tests, func(t Test) bool { return t.Name == name }))
	}
	for _, s := range slices.Clone(c.suites) {
		if s.execution.CellID != "" || (len(c.cases) == 0 && c.testBatch == nil) {
			continue
		}
		before := len(s.cases)
		s.cases = slices.DeleteFunc(s.cases, func(old Case) bool { return isRedeclared(old.Name) })
		if p := s.report; p != nil {
			rest := slices.DeleteFunc(slices.Clone(p.Tests), func(test Test) bool { return isRedeclared(test.Name) })
			if len(rest) == 0 || (before > 0 && len(s.cases) == 0) {
				c.deleteResult(s, "The tests of "+p.Label+" were replaced by those of "+c.execution.Label())
			} else if len(rest) < len(p.Tests) {
				c.store.remove(p.getStoreKey())
				p.SetTests(rest)
				c.warnNotStored(c.store.save(p.storedResult))
				c.updateBadges(p)
			}
		}
		if len(s.cases) == 0 && s.report == nil {
			c.removeSuite(s)
		}
	}
}

// commitAndPoll commits the execution so far and updates the badges, before a magic reads results.
func (c *CellRun) commitAndPoll(ctx context.Context) {
	c.tracker.Commit(ctx, c.execution)
	c.invalidated = append(c.invalidated, c.pollWatches(true)...)
}

// HasTests reports whether the code that has run so far declared tests or benchmarks.
func (c *CellRun) HasTests() bool { return len(c.cases) > 0 }

// TrackUnloggedCode records the writes of cell, which a magic is about to run outside the pipeline.
func (c *CellRun) TrackUnloggedCode(ctx context.Context, cell *check.Cell) {
	c.tracker.AddUnloggedCode(ctx, c.execution, cell)
}
