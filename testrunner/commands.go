package testrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/output"
	"gotestcell/internal/suggest"
)

// ListResults returns the current result of every tested cell: those of earlier sessions, and then
// those of this one. It runs nothing. warning names the stored files that could not be read.
func (c *CellRun) ListResults(ctx context.Context) (results []Result, warning error) {
	earlier, warning := c.refreshResults(ctx)
	for _, entry := range earlier {
		results = append(results, entry.Result)
	}
	for _, s := range c.suites {
		if s.report != nil && !c.isDeleted(s.execution.CellID) {
			result := s.report.Result
			result.Behind = s.report.watch.StaleCells()
			results = append(results, result)
		}
	}
	return results, warning
}

// ListStaleCells returns the cells to run again, in order, for a cell's tests to see current values. It
// reports false for a cell that has not run.
func (c *CellRun) ListStaleCells(ctx context.Context, cellID string) ([]dataflow.StaleCell, bool) {
	c.commitAndPoll(ctx)
	s := c.byID[cellID]
	if s == nil {
		return nil, false
	}
	if s.report != nil {
		return s.report.watch.StaleCells(), true
	}
	watch := c.tracker.Watch(s.execution, nil, nil)
	defer watch.Stop("")
	return watch.StaleCells(), true
}

// ListStaleWatches returns the watches of the stale results whose tests can run again, by cell ID.
func (r *Runner) ListStaleWatches() map[string]*dataflow.Watch {
	watches := map[string]*dataflow.Watch{}
	for _, s := range r.suites {
		if s.report != nil && s.report.Stale && !s.isTestcell && s.execution.CellID != "" {
			watches[s.execution.CellID] = s.report.watch
		}
	}
	return watches
}

// RefreshTests runs the tests of cellID again, and shows their badge in the current cell. A failed test
// is not an error.
func (c *CellRun) RefreshTests(ctx context.Context, cellID string) error {
	b, p := c.rerunSuite(ctx, c.byID[cellID], Selection{})
	if p != nil {
		c.showBadge(p, c.source.ID, badgeInOtherCell)
	}
	return b.fatalErr
}

// refreshResults checks all inputs, and the cells that were edited and saved since they ran. It
// returns the stored results that this session has not replaced.
func (c *CellRun) refreshResults(ctx context.Context) ([]storedResult, error) {
	c.commitAndPoll(ctx)
	c.invalidated = nil // the caller reports them
	if cellIndex := c.saved.readIndex(c.notebook); cellIndex != nil {
		for cellID, deletedAt := range c.deletedAt {
			if c.saved.info.ModTime().After(deletedAt) && cellIndex.HasCell(cellID) {
				c.restoreDeletedCell(cellID)
			}
		}
		for _, s := range c.suites {
			if p := s.report; p != nil && c.saved.info.ModTime().After(p.RanAt) {
				if cell := cellIndex.FindTestedCell(p.Dependencies); cell != nil && cell.ID == p.CellID && cellIndex.FindEdit(p.Dependencies.Cells[:1]) != "" {
					c.markStale(p, "its source changed")
				}
			}
		}
	}
	entries, warning := c.store.loadValidated()
	entries = slices.DeleteFunc(entries, func(entry storedResult) bool {
		return c.isDeleted(entry.CellID) || slices.ContainsFunc(c.suites, func(s *suite) bool { return s.report != nil && s.report.isOfSameCell(&entry.Result) })
	})
	c.applyEditorCells(entries)
	for i, entry := range entries {
		for _, source := range entry.Dependencies.Cells {
			if s := c.byID[source.ID]; s != nil && s.execution.Hash != source.Hash && !entries[i].Stale {
				entries[i].Stale = true
				entries[i].Reason = "the source of " + s.execution.Label() + " changed"
			}
		}
	}
	return entries, warning
}

// ShowResults is %tests.
func (c *CellRun) ShowResults(ctx context.Context) {
	earlier, warning := c.refreshResults(ctx)
	sink := c.session.Sink()
	resultCount := len(earlier)
	if warning != nil {
		sink.Stream(output.Stderr, fmt.Sprintf("Warning: %v\n", warning))
	}
	for _, entry := range earlier {
		entry.Label += " of an earlier session"
		if cell := c.findCurrentCell(entry); cell != nil { // its prompt may show another number now
			entry.Label = fmt.Sprintf("cell %d, %s", cell.Position, entry.Label)
		}
		sink.Display(entry.renderBadge("", badgeInList))
	}
	for _, s := range c.suites {
		if s.report != nil && !c.isDeleted(s.execution.CellID) {
			c.showBadge(s.report, c.source.ID, badgeInList)
			resultCount++
		}
	}
	if resultCount == 0 {
		sink.Stream(output.Stdout, "No cell has test results.\n")
	}
}

// ErrNotRun is returned for a cell that this session has not executed.
var ErrNotRun = errors.New("the cell has not been run in this session")

// RerunTests runs the tests of cellID, including its current test file, on the live values, and updates its
// badge. If tests fail, the error satisfies IsFailure. For a testcell, it returns the last result.
func (c *CellRun) RerunTests(ctx context.Context, cellID string, selection Selection) (Result, error) {
	s := c.byID[cellID]
	if s == nil {
		return Result{}, ErrNotRun
	}
	c.restoreDeletedCell(cellID)
	c.commitAndPoll(ctx)
	if s.isTestcell && s.report != nil {
		return s.report.Result, newFailureError(s.report.Tests)
	}
	var b *batch
	var p *report
	if err := c.runWithSelectedWorker(ctx, nil, selection, []*suite{s}, func() { b, p = c.rerunSuite(ctx, s, selection) }); err != nil {
		return Result{}, err
	}
	if p == nil {
		return Result{CellID: cellID, Label: s.execution.Label(), Tests: []Test{}}, b.printSummary()
	}
	return p.Result, b.printSummary()
}

// rerunSuite runs the tests of s. The report is nil if no test ran.
func (c *CellRun) rerunSuite(ctx context.Context, s *suite, selection Selection) (*batch, *report) {
	b, reads := c.executeSuite(ctx, nil, selection, s, c.readTestFile(s.execution))
	if b.isFuzzingInterrupted {
		return b, nil
	}
	if len(b.tests) == 0 {
		if !b.isPartial {
			c.deleteResult(s, s.execution.Label()+" has no tests now")
		}
		return b, nil
	}
	p := c.newReport(s.execution, b, reads)
	if !b.isPartial {
		c.invalidated = slices.DeleteFunc(c.invalidated, func(old *report) bool { return old == s.report })
		c.storeReport(s, p)
	} else if !p.OK() {
		c.recordPartialFailure(s, p)
	}
	return b, p
}

// listSuites returns the suites that can run again, including those of cells whose test file was created after they ran.
func (c *CellRun) listSuites() []*suite {
	var withTestFile []*suite
	for _, s := range c.byID {
		if !slices.Contains(c.suites, s) && c.readTestFile(s.execution).source.Text != "" {
			withTestFile = append(withTestFile, s)
		}
	}
	slices.SortFunc(withTestFile, func(a, b *suite) int { return cmp.Compare(a.execution.CellID, b.execution.CellID) })
	return slices.DeleteFunc(slices.Concat(c.suites, withTestFile), func(s *suite) bool {
		cellID := s.execution.CellID
		return s.isTestcell || c.isDeleted(cellID) || (cellID != "" && cellID == c.source.ID)
	})
}

// RerunAllTests implements %tests run.
func (c *CellRun) RerunAllTests(ctx context.Context, selection Selection) error {
	c.commitAndPoll(ctx)
	suites := c.listSuites()
	var err error
	workerErr := c.runWithSelectedWorker(ctx, nil, selection, suites, func() { err = c.rerunSuites(ctx, suites, selection) })
	return cmp.Or(workerErr, err)
}

// rerunSuites shows the badge of each suite, and returns the error of the cell.
func (c *CellRun) rerunSuites(ctx context.Context, suites []*suite, selection Selection) error {
	combined := c.newBatch(nil, selection)
	cellCount := 0
	for _, s := range suites {
		b, p := c.rerunSuite(ctx, s, selection)
		if p != nil {
			c.showBadge(p, c.source.ID, badgeInOtherCell)
			cellCount++
		}
		combined.tests = append(combined.tests, b.tests...)
		combined.benchmarks = append(combined.benchmarks, b.benchmarks...)
		combined.fatalErr = b.fatalErr
		if b.fatalErr != nil || b.hasFailedFast() {
			break
		}
	}
	var total Result
	total.SetTests(combined.tests)
	if cellCount == 0 {
		c.session.Sink().Display(total.renderBadge("", badgeInOtherCell))
	} else if cellCount > 1 {
		c.session.Sink().Display(newNoticeBundle("", fmt.Sprintf("This run: %s in %d cells", total.Badge(), cellCount)))
	}
	return combined.printSummary()
}

// RunBenchmarks is %bench: it runs the benchmarks that selection.Bench matches, and compares each with
// its previous run.
func (c *CellRun) RunBenchmarks(ctx context.Context, scope Scope, selection Selection) error {
	c.tracker.Observe(ctx, c.execution)
	b := c.newBatch(scope, selection)
	b.onlyBenchmarks = true
	isRedeclared := func(old Case) bool {
		return slices.ContainsFunc(c.cases, func(now Case) bool { return now.Name == old.Name })
	}
	for _, s := range c.listSuites() {
		if s.failure == nil {
			b.runCases(ctx, slices.DeleteFunc(slices.Clone(s.cases), isRedeclared), s.execution.Label())
			b.runFile(ctx, c.readTestFile(s.execution))
		}
	}
	b.runCases(ctx, c.cases, c.execution.Label())
	c.tracker.ObserveTests(ctx, nil, "")
	if len(b.tests)+len(b.benchmarks) == 0 {
		c.session.Sink().Stream(output.Stdout, "No benchmark matches.\n")
	}
	err := b.printSummary()
	if comparison := c.benchmarkHistory.RecordRun(b.benchmarkOutputs); comparison != "" {
		c.session.Sink().Stream(output.Stdout, "\n"+comparison)
	}
	return err
}

// RunDoctests is %doctests: it runs those of the named functions and types, or of all.
func (c *CellRun) RunDoctests(ctx context.Context, scope Scope, names []string) error {
	b := c.newBatch(scope, Selection{})
	cases, err := findDoctests(b.getNamespace(), names)
	if err != nil {
		return err
	}
	if b.enclosingScope == nil {
		c.commitAndPoll(ctx)
	}
	for len(cases) > 0 {
		cell := cases[0].Def.Syntax
		isInCell := func(other Case) bool { return other.Def.Syntax == cell }
		b.runCases(ctx, slices.DeleteFunc(slices.Clone(cases), func(other Case) bool { return !isInCell(other) }), c.session.Demangle(cell.Name))
		cases = slices.DeleteFunc(cases, isInCell)
	}
	reads := b.observeTests(ctx, testFile{})
	show := func() { c.showBadge(c.newReport(c.execution, b, reads), c.source.ID, badgeInCell) }
	if b.enclosingScope == nil {
		show()
	} else {
		c.deferredDisplays = append(c.deferredDisplays, show)
	}
	return b.printSummary()
}

// findDoctests returns the doctests of names in source order. A type's name includes its methods.
func findDoctests(ns *check.Namespace, names []string) (cases []Case, err error) {
	var knownNames []string
	found := map[string]bool{}
	for _, def := range ns.ListDefs() {
		owner, _, _ := strings.Cut(def.Name, ".")
		if top := ns.Lookup(owner); top == nil || (top != def && !slices.Contains(top.Methods, def)) {
			continue
		}
		knownNames = append(knownNames, def.Name)
		if doctest, ok := FindDoctest(def); ok && (len(names) == 0 || slices.Contains(names, def.Name) || slices.Contains(names, owner)) {
			cases = append(cases, doctest)
			found[def.Name] = true
			found[owner] = true
		}
	}
	for _, name := range names {
		if !slices.Contains(knownNames, name) {
			return nil, fmt.Errorf("undefined: %s%s", name, suggest.Hint(name, knownNames))
		} else if !found[name] {
			return nil, fmt.Errorf("%s has no doctest: no line of its doc comment starts with %s", name, prompt)
		}
	}
	slices.SortFunc(cases, func(a, b Case) int { return cmp.Compare(a.Def.Pos, b.Def.Pos) })
	return cases, nil
}
