// Package live runs the tests of one cell in a running notebook, after the stale cells that they
// depend on.
//
// The static slice of the notebook's text determines which cells the tests need. The scheduler of
// package dataflow compares that with the session's log, and calls back to run the stale ones.
package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/symbol"
	"gotestcell/internal/upstream"
	"gotestcell/testrunner"
)

// Runner serves one shell. Only IsPreparing is safe for concurrent use.
type Runner struct {
	Shell *shell.Shell
	// Options are those of the shell's session.
	Options session.Options
	// NextCount returns the execution count for a cell with the given source that has not run.
	NextCount func(source string) int
	// Observe may take the output of each cell that runs.
	Observe shell.RerunObserver

	// cached is the last static slice, which is reused while the user repeats one cell's tests.
	cached staticSlice
	// analyzer is that of the analysis in progress, or nil.
	analyzer atomic.Pointer[nbexec.Analyzer]
}

type staticSlice struct {
	// key is the hash of the analysis's inputs, or "" if it must not be reused.
	key              string
	steps            []dataflow.Step
	targetIsTestcell bool
}

// Rerun is a cell that had to run before the tests.
type Rerun struct {
	CellID string `json:"cell_id"`
	// Label is its prompt, such as In[3].
	Label  string `json:"label"`
	Reason string `json:"reason"`
}

// DependencyError reports that a cell which the tests depend on failed.
type DependencyError struct {
	Cell *notebook.Cell
	Err  error
}

func (e *DependencyError) Error() string {
	cause := e.Err.Error()
	if formatted, isFormatted := errors.AsType[*output.Error](e.Err); isFormatted && len(formatted.Traceback) > 0 {
		cause = strings.Join(formatted.Traceback, "\n")
	}
	return fmt.Sprintf("%s, which the tests need, failed: %s", nbexec.FormatCellName(e.Cell), cause)
}

// IsPreparing reports whether modules are being fetched or the worker is being built.
func (r *Runner) IsPreparing() bool {
	return r.Shell.Session.Workspace().IsPreparing() || r.analyzer.Load().IsPreparing()
}

// RunTests runs the stale cells of file that target depends on, and then the tests of target that
// selection selects. The result has no tests if none matches. A test failure is not an error.
func (r *Runner) RunTests(ctx context.Context, sink output.Sink, file *notebook.Notebook, target *notebook.Cell, selection testrunner.Selection) (testrunner.Result, []Rerun, error) {
	slice, err := r.computeSlice(ctx, sink, file, target)
	if err != nil {
		return testrunner.Result{}, nil, err
	}
	// A testcell leaves no tests behind, and a cell without an ID cannot be looked up later.
	testsRunWithCell := slice.targetIsTestcell || target.ID == ""
	steps := slices.Clone(slice.steps)
	steps[len(steps)-1].Cell = target

	reruns := []Rerun{}
	var result *testrunner.Result
	sliceRequest := dataflow.SliceRequest{File: file, Steps: steps}
	if testsRunWithCell {
		sliceRequest.TargetReason = "its tests run only with it"
	}
	sliceRequest.ListStaleCells = func() []dataflow.StaleCell {
		staleCells, _ := r.Shell.ListStaleCells(ctx, sink, target.ID)
		return staleCells
	}
	sliceRequest.Execute = func(cell *notebook.Cell, reason string) error {
		// The tests of other cells do not run, and their results stay.
		cellSelection := testrunner.Selection{Off: true}
		if cell == target && testsRunWithCell {
			cellSelection = selection
		}
		request := shell.Request{Code: cell.Source, ID: cell.ID, Count: r.chooseCount(cell), Sink: sink}
		cellSink, end := r.Observe(shell.Rerun{StaleCell: dataflow.StaleCell{CellID: cell.ID}, Count: request.Count})
		if cellSink != nil {
			request.Sink = cellSink
		}
		cellResult, err := r.Shell.ExecuteTests(ctx, request, cellSelection)
		if cellSink != nil {
			end(err)
		}
		reruns = append(reruns, Rerun{CellID: cell.ID, Label: fmt.Sprintf("In[%d]", request.Count), Reason: reason})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case cell == target: // its tests report its failure
			result = cellResult
		case err != nil && !slices.Contains(cell.Tags, nbexec.TagRaises):
			return &DependencyError{Cell: cell, Err: err}
		}
		return nil
	}
	if err := r.Shell.RunSlice(sliceRequest); err != nil {
		return testrunner.Result{}, reruns, err
	}

	if result != nil {
		return *result, reruns, nil
	}
	if testsRunWithCell {
		// The outcome of a testcell that declares no test is stored, but not displayed.
		results, _ := r.Shell.ListEditorTestResults(ctx, sink, file) // the warning concerns earlier sessions
		index := slices.IndexFunc(results, func(result testrunner.Result) bool { return result.CellID == target.ID })
		if index >= 0 && slice.targetIsTestcell && selection.Run == "" {
			return results[index], reruns, nil
		}
		return testrunner.Result{}, reruns, nil
	}
	testResult, err := r.Shell.RunCellTests(ctx, sink, target.ID, selection)
	if len(testResult.Tests) > 0 {
		err = nil
	}
	return testResult, reruns, err
}

// chooseCount returns the execution count that the editor shows for cell, if it has run.
func (r *Runner) chooseCount(cell *notebook.Cell) int {
	if last := r.Shell.Tracker().Log().FindLast(cell.ID, fingerprint.HashCell(cell.Source)); last != nil {
		return last.Count
	}
	return r.NextCount(cell.Source)
}

// computeSlice returns the static slice of target, whose last step is a copy of target.
func (r *Runner) computeSlice(ctx context.Context, sink output.Sink, file *notebook.Notebook, target *notebook.Cell) (staticSlice, error) {
	// The request overrides the cell's tags. The comment keeps an empty cell, whose test file may
	// test the cells above it.
	root := *target
	root.Tags = nil
	root.Source += "\n//"
	prefix := &notebook.Notebook{Path: file.Path, Cells: append(slices.Clone(file.Cells[:slices.Index(file.Cells, target)]), &root)}

	testFile, _ := testrunner.ReadTestFile(file.Path, target.ID) // the test run reports the error
	inputs := []string{file.Path, testFile}
	for _, cell := range prefix.Cells {
		inputs = append(inputs, nbexec.FormatCellName(cell), cell.Source)
		inputs = append(inputs, cell.Tags...)
	}
	slice := staticSlice{key: symbol.Hash(inputs...)}
	if slice.key == r.cached.key {
		return r.cached, nil
	}

	analyzer, err := nbexec.NewAnalyzer(prefix, r.Options, output.Writer(sink, output.Stderr))
	if err != nil {
		return slice, err
	}
	defer analyzer.Close()
	r.analyzer.Store(analyzer)
	defer r.analyzer.Store(nil)
	analysis, err := upstream.Analyze(ctx, analyzer, prefix)
	if err != nil {
		return slice, err
	}
	cells := analysis.Slice(&root)
	last := cells[len(cells)-1]
	slice.targetIsTestcell = last.Testcell != nil
	for _, cell := range cells {
		slice.steps = append(slice.steps, newStep(cell, last.Inside))
		if cell.Err != nil { // the cause may be transient
			slice.key = ""
		}
	}
	r.cached = slice
	return slice, nil
}

// newStep returns the step of cell, for tests that run in testNamespace.
func newStep(cell *upstream.RecordedCell, testNamespace *check.Namespace) dataflow.Step {
	step := dataflow.Step{Cell: cell.Cell, Static: cell.Execution, AllowsFailure: slices.Contains(cell.Tags, nbexec.TagRaises)}
	isBound := func(version *history.Version) bool {
		return cell.After.Get(version.Name) != nil && testNamespace.Get(version.Name) != nil
	}
	for _, version := range cell.Execution.Writes {
		// The key of a private definition differs between the analysis and the session.
		if version.IsDeclaration && version.Name != check.LastResult && isBound(version) && !cell.After.Get(version.Name).IsPrivate() {
			step.Declares = append(step.Declares, version.Name)
		}
	}
	return step
}
