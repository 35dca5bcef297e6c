package testrunner

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gotestcell/internal/history"
	"gotestcell/internal/lazyregexp"
)

var invalidNameChars = lazyregexp.New(`[\s/\pC]`)

// NewCellTest returns a passed test that represents the cell whose prompt is In[count]. Its name
// contains cellID, which is stable when the cell moves, or else count.
func NewCellTest(cellID string, count int, isTestcell bool, elapsed time.Duration) Test {
	name := "cell:"
	if isTestcell {
		name = "testcell:"
	}
	if cellID == "" {
		name += strconv.Itoa(count)
	}
	return Test{
		Name: name + invalidNameChars().ReplaceAllString(cellID, "_"), Outcome: Passed, Duration: elapsed.Seconds(),
		Position: Position{Source: "In[" + strconv.Itoa(count) + "]", Line: 1},
	}
}

// newTestcellReport returns the outcome of a testcell that declares no test. It has no badge.
func (c *CellRun) newTestcellReport() *report {
	test := NewCellTest(c.source.ID, c.execution.Count, true, time.Since(c.startTime))
	if c.bodyErr != nil || c.execution.Failed {
		test.Outcome = Failed
	}
	if c.bodyErr != nil {
		test.Message = newCellError(c.bodyErr).Error()
		test.Output = test.Message
	}
	return c.newReport(c.execution, &batch{tests: []Test{test}}, nil)
}

// StoreTests makes tests the result of the cell of execution, which has just ended. A batch run calls
// it if it reports other tests than those that ran, such as one for the cell's own failure.
func (r *Runner) StoreTests(execution *history.Execution, tests []Test) {
	if index := slices.IndexFunc(r.suites, func(s *suite) bool { return s.execution == execution && s.report != nil }); index >= 0 {
		r.replaceTests(r.suites[index].report, tests)
		return
	}
	// Without an ID, only a result with the same name could replace it.
	if execution.CellID == "" && strings.HasPrefix(tests[0].Name, "cell:") {
		return
	}
	s := r.byID[execution.CellID]
	if s == nil {
		s = &suite{execution: execution, isTestcell: true}
	}
	p := r.newReport(execution, &batch{tests: tests}, nil)
	p.isQuiet = true
	r.storeReport(s, p)
}

// KeepBadges makes a new result of a cell update the badges in its output until restore is called. It is
// for running a cell whose output is not cleared.
func (r *Runner) KeepBadges() (restore func()) {
	r.keepsBadges = true
	return func() { r.keepsBadges = false }
}
