package testrunner

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"gotestcell/internal/output"
)

// FindFailedTest returns the name of the first top-level test that err reports as failed, or "".
func FindFailedTest(err error) string {
	failure, ok := errors.AsType[*output.Error](err)
	if !ok || failure.Name != FailureName {
		return ""
	}
	first, _, _ := strings.Cut(failure.Value, ", ")
	name, _, _ := strings.Cut(first, "/")
	return name
}

// RepeatTest runs the test name of an earlier cell or of its test file. It records no result.
func (c *CellRun) RepeatTest(ctx context.Context, name string) error {
	c.commitAndPoll(ctx)
	b := c.newBatch(nil, Selection{Run: "^" + regexp.QuoteMeta(name) + "$"})
	for _, s := range c.listSuites() {
		b.runSuite(ctx, s, c.readTestFile(s.execution))
	}
	c.tracker.ObserveTests(ctx, nil, "") // discards the accesses of the test
	return b.fatalErr
}
