package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/testrunner"
)

// notebookRun is the state of a Request that is being executed.
type notebookRun struct {
	Request
	queue  *runQueue
	report *Report
	shell  *shell.Shell
}

// formatLabel returns In[position]. Messages use the position, because an execution count depends on which cells
// ran.
func formatLabel(position int) string { return fmt.Sprintf("In[%d]", position) }

func (r *notebookRun) executeCells(ctx context.Context, file *notebook.Notebook, cells []*notebook.Cell, options session.Options) error {
	if len(cells) == 0 {
		return nil
	}
	if r.Selection.Cover.IsEnabled() {
		var err error
		if options, err = options.WithCoverage(); err != nil {
			return Errorf(CodeBadRequest, "%w", err)
		}
	}
	options.FuzzesPackages = r.Selection.Fuzz.Pattern != ""
	options.RunTimeout = r.Selection.Timeout
	parameters, err := nbexec.NewParameters(file, r.Parameters)
	if err != nil {
		return Errorf(CodeBadRequest, "%w", err)
	}
	runner, err := r.queue.openRunner(file, options)
	if err != nil {
		return err
	}
	defer runner.Close()
	r.shell = runner.Shell
	r.shell.TestRunner().IsBatch = true
	r.shell.TestRunner().RunsAllCells = r.report.target == nil
	if len(r.Parameters) > 0 {
		r.shell.TestRunner().DisableResultStorage()
	}
	r.shell.TestRunner().OnWarning = func(message string) { r.report.Warnings = append(r.report.Warnings, message) }
	for _, cell := range r.report.ExcludedCells {
		r.shell.RegisterSkippedCell(file.Cells[cell.Position-1].Source)
	}
	for i, cell := range cells {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if r.OnStart != nil {
			r.OnStart(i, len(cells))
		}
		parameters.BeginCell(r.shell.Session, cell)
		cellReport := r.runCell(ctx, cell, cells[i+1:], r.report.target == nil || i == len(cells)-1)
		if cellReport.Error == "" && ctx.Err() == nil {
			if err := parameters.ApplyOverrides(ctx, r.shell.Session, cell); err != nil {
				return Errorf(CodeBadRequest, "%w", err)
			}
		}
		if len(cellReport.Tests) > 0 || cellReport.Benchmarks != "" {
			r.report.Cells = append(r.report.Cells, cellReport)
		}
		if r.OnCell != nil {
			r.OnCell(cellReport)
		}
		if r.Selection.FailFast && !cellReport.OK() {
			break
		}
	}
	r.shell.TestRunner().EndBatch()
	if warning := r.Selection.Fuzz.CheckMatched(r.report.AggregateResults().Tests); warning != "" {
		r.report.Warnings = append(r.report.Warnings, warning)
	}
	if options.Cover {
		r.report.Coverage = r.shell.Session.ReportCoverage(r.Selection.Cover.Packages)
		r.report.Warnings = append(r.report.Warnings, r.report.Coverage.Warnings...)
	}
	return ctx.Err()
}

// runCell executes cell, and also runs its tests if runTests is true. laterCells run after it.
func (r *notebookRun) runCell(ctx context.Context, cell *notebook.Cell, laterCells []*notebook.Cell, runTests bool) CellReport {
	selection := r.Selection
	selection.Off = !runTests
	testcell := r.shell.GetTestcellOptions(cell.Source)
	sink := &captureSink{progress: r.Progress}
	start := time.Now()
	request := shell.Request{Code: cell.Source, Count: cell.Position, ID: cell.ID, Sink: sink, Queue: nbexec.IterateSources(laterCells)}
	result, err := r.shell.ExecuteTests(ctx, request, selection)
	err = cmp.Or(err, r.shell.Session.TakeUnreportedFailure())
	for _, late := range r.shell.TestRunner().TakeLateFailures() {
		err = cmp.Or(err, error(&output.Error{Name: "late failure", Value: "a test of " + late.Label + " failed after it had ended"}))
	}
	if r.Selection.Cover.IsEnabled() {
		testrunner.CollectCoverage(ctx, r.shell.Session, func(source parse.Source) string {
			if source.Label != "" || source.ID != cell.ID { // a magic generated or loaded it
				return ""
			}
			return CellName{cell.ID, cell.Position}.String()
		})
	}

	cellReport := CellReport{Position: cell.Position, Result: testrunner.Result{CellID: cell.ID, Label: formatLabel(cell.Position), RanAt: time.Now().UTC()}}
	if result != nil {
		cellReport.Result = *result
	}
	cellReport.Output, cellReport.Benchmarks = sink.getOutput()
	cellErr, failed := errors.AsType[*output.Error](err)
	timedOut := session.IsTimeout(err)
	if failed && (!testrunner.IsFailure(err) || cellReport.OK()) {
		cellReport.Error = formatCellError(cellErr)
	}
	cellTest := testrunner.NewCellTest(cell.ID, cell.Position, testcell != nil, time.Since(start))
	isExpectedFailure := failed && !timedOut && ctx.Err() == nil && slices.Contains(cell.Tags, nbexec.TagRaises)
	switch isTest := testcell != nil && runTests && selection.SelectsName(cellTest.Name); {
	case isExpectedFailure:
		cellReport.Error = ""
		cellReport.SetTests(skipExpectedFailures(cellReport.Tests))
		if isTest && len(cellReport.Tests) == 0 {
			cellReport.SetTests([]testrunner.Test{cellTest})
		}
	case failed && cellReport.OK():
		if testcell != nil && !isTest && !testcell.Shared && len(testcell.Outputs) == 0 && ctx.Err() == nil {
			cellReport.Error = "" // the testcell is not selected, and no other cell depends on it
			break
		}
		cellTest.Outcome = testrunner.Errored
		if testcell != nil || testrunner.IsFailure(err) {
			cellTest.Outcome = testrunner.Failed
		}
		cellTest.Message = cellReport.Error
		cellTest.Output = cellReport.Error
		cellTest.Position.Line = findErrorLine(cellReport.Error, cell)
		cellReport.SetTests(append(cellReport.Tests, cellTest))
	case isTest && len(cellReport.Tests) == 0:
		if testcell.Skip {
			cellTest.Outcome = testrunner.Skipped
		}
		cellReport.SetTests([]testrunner.Test{cellTest})
	default:
		return cellReport
	}
	execution := r.shell.Tracker().Log().Last()
	isLogged := execution != nil && execution.Count == cell.Position // false if the cell is too large to run
	// A selection can omit tests that fail, so its result replaces the stored one only if it is a failure.
	isWhole := runTests && selection.Run == "" && selection.Skip == ""
	if len(cellReport.Tests) > 0 && isLogged && (isWhole || !cellReport.OK()) {
		r.shell.TestRunner().StoreTests(execution, cellReport.Tests)
	}
	return cellReport
}

func formatCellError(cellErr *output.Error) string {
	if len(cellErr.Traceback) == 0 {
		return cellErr.Error()
	}
	return strings.Join(cellErr.Traceback, "\n")
}

// findErrorLine returns the first line number of cell that message refers to, or 1.
func findErrorLine(message string, cell *notebook.Cell) int {
	line := 1
	_, after, _ := strings.Cut(message, formatLabel(cell.Position)+":")
	_, _ = fmt.Sscanf(after, "%d", &line)
	return line
}

// skipExpectedFailures marks the failed and errored tests as skipped, for a cell that is expected to fail.
func skipExpectedFailures(tests []testrunner.Test) []testrunner.Test {
	tests = slices.Clone(tests)
	for i := range tests {
		if test := &tests[i]; test.Outcome.IsFailure() {
			test.Message = fmt.Sprintf("%s, which the tag %s allows", test.Outcome, nbexec.TagRaises)
			test.Outcome = testrunner.Skipped
			test.Output = test.Message + "\n" + test.Output
			test.Subtests = skipExpectedFailures(test.Subtests)
		}
	}
	return tests
}
