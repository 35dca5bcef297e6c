package service

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"gotestcell/internal/engine/cover"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/upstream"
	"gotestcell/testrunner"
)

// Request specifies a run of a notebook's tests.
type Request struct {
	Notebook string
	// Cell, if set, is the id or position of the only cell to test. Its dependencies run before it, or all the
	// cells above it if AllAbove is true.
	Cell     string
	AllAbove bool
	// Selection selects the tests. Its Timeout also applies to the statements of each cell.
	Selection testrunner.Selection
	// Parameters override the variables of the cell tagged parameters. They imply AllAbove, and no result is stored.
	Parameters map[string]string
	// NoWait returns an error with CodeBusy instead of waiting for an environment that is being prepared.
	NoWait bool

	// Progress receives build and download messages. OnStart is called before each cell, and OnCell after it.
	// Each may be nil.
	Progress io.Writer
	OnStart  func(done, total int)
	OnCell   func(CellReport)
}

// Report is the outcome of a run.
type Report struct {
	Notebook string `json:"notebook"`
	// Cells are the cells that had tests or benchmarks, or failed.
	Cells []CellReport `json:"cells"`
	// ExcludedCells are the cells above the requested cell that it does not depend on.
	ExcludedCells []CellName    `json:"left_out,omitempty"`
	Warnings      []string      `json:"warnings,omitempty"`
	Coverage      *cover.Report `json:"coverage,omitempty"`
	Elapsed       time.Duration `json:"-"`

	target *CellName
}

// CellName identifies a cell. A notebook older than nbformat 4.5 has no ids.
type CellName struct {
	ID       string `json:"cell_id"`
	Position int    `json:"position"`
}

func (c CellName) String() string {
	if c.Position == 0 { // a live session provides only ids
		if uuid.Validate(c.ID) == nil {
			return "cell " + c.ID[:8]
		}
		return "cell " + c.ID
	}
	return nbexec.FormatCellName(&notebook.Cell{ID: c.ID, Position: c.Position})
}

// CellReport is the outcome of one cell. A %%testcell or a failed cell is represented by a synthetic test,
// unless its own tests report the outcome. In[n] in any text is the cell at position n.
type CellReport struct {
	testrunner.Result
	Position int `json:"position"`
	// Error is the cell's full error, and Output the tail of its output.
	Error  string `json:"error,omitempty"`
	Output string `json:"output,omitempty"`
	// Benchmarks are the lines that go test would print.
	Benchmarks string `json:"benchmarks,omitempty"`
}

// Cell returns the id and position of the cell.
func (c CellReport) Cell() CellName { return CellName{c.CellID, c.Position} }

// OK reports whether no test or cell failed. It is true for an empty run.
func (r *Report) OK() bool {
	return !slices.ContainsFunc(r.Cells, func(cell CellReport) bool { return !cell.OK() })
}

// IsEmpty reports whether there was nothing to test.
func (r *Report) IsEmpty() bool { return len(r.Cells) == 0 }

// AggregateResults aggregates r into one testrunner.Result. In a run of one cell, a failed dependency is an errored
// test.
func (r *Report) AggregateResults() testrunner.Result {
	total := testrunner.Result{Tests: []testrunner.Test{}}
	for _, cell := range r.Cells {
		total.Passed += cell.Passed
		total.Failed += cell.Failed
		total.Errored += cell.Errored
		total.Skipped += cell.Skipped
		total.Tests = append(total.Tests, cell.Tests...)
		total.RanAt = cell.RanAt
		total.Race = total.Race || cell.Race
		if cell.Stale {
			total.Stale = true
			total.Reason = cell.Reason
		}
	}
	if r.target != nil {
		total.CellID = r.target.ID
		total.Label = formatLabel(r.target.Position)
	}
	return total
}

// Run runs a notebook in a new session in the notebook's directory, and stores the results. A failed cell
// does not abort the run. If ctx is canceled, report contains the cells that have completed.
func (s *Service) Run(ctx context.Context, request Request) (report *Report, err error) {
	if request.Progress == nil {
		request.Progress = io.Discard
	}
	if err := request.Selection.Validate(); err != nil {
		return nil, Errorf(CodeBadRequest, "%w", err)
	}
	file, target, err := request.readTarget()
	if err != nil {
		return nil, err
	}
	// A run has no live values to keep, so the race detector needs no second worker.
	options, err := s.options.WithVariant(toolchain.Variant{Race: request.Selection.Race})
	if err != nil {
		return nil, Errorf(CodeBadRequest, "%w", err)
	}
	if err := s.waitForWorker(ctx, options.Toolchain, request.Progress, request.NoWait); err != nil {
		return nil, err
	}
	queue := s.getQueue(request.Notebook)
	if err := queue.acquireLock(ctx, request.NoWait); err != nil {
		return nil, err
	}
	defer queue.releaseLock()

	start := time.Now()
	r := &notebookRun{Request: request, queue: queue, report: &Report{Notebook: request.Notebook, Cells: []CellReport{}, Warnings: checkOrphanedTestFiles(file)}}
	cells := slices.DeleteFunc(slices.Clone(file.Cells), func(cell *notebook.Cell) bool { return !shouldExecute(file, cell) })
	if target != nil {
		r.report.target = &CellName{target.ID, target.Position}
		if cells, err = r.findDependencies(ctx, file, target, options); err != nil {
			return nil, err
		}
	}
	err = r.executeCells(ctx, file, cells, options)
	r.report.Elapsed = time.Since(start)
	return r.report, err
}

func (r Request) readTarget() (file *notebook.Notebook, target *notebook.Cell, err error) {
	if r.Cell == "" {
		file, err = readNotebook(r.Notebook)
		return file, nil, err
	}
	if file, target, err = readCell(r.Notebook, r.Cell); err == nil && slices.Contains(target.Tags, nbexec.TagSkip) {
		err = Errorf(CodeNoTests, "%s: %s is tagged %s", r.Notebook, nbexec.FormatCellName(target), nbexec.TagSkip)
	}
	return file, target, err
}

// shouldExecute reports whether cell is executed. A blank cell is executed if it has a test file.
func shouldExecute(file *notebook.Notebook, cell *notebook.Cell) bool {
	if cell.Type != "code" || slices.Contains(cell.Tags, nbexec.TagSkip) || nbexec.IsExecutable(cell) {
		return nbexec.IsExecutable(cell)
	}
	source, err := readTestSource(file, cell)
	return err != nil || strings.TrimSpace(source) != ""
}

// findDependencies returns the dependencies of target, followed by target. It records the other cells above
// target in r.report.ExcludedCells.
func (r *notebookRun) findDependencies(ctx context.Context, file *notebook.Notebook, target *notebook.Cell, options session.Options) ([]*notebook.Cell, error) {
	above := slices.DeleteFunc(slices.Clone(file.Cells[:target.Position-1]), func(cell *notebook.Cell) bool { return !nbexec.IsExecutable(cell) })
	if r.AllAbove || len(r.Parameters) > 0 || len(above) == 0 || !nbexec.IsExecutable(target) { // a blank cell is not analyzed
		return append(above, target), nil
	}
	analyzer, err := nbexec.NewAnalyzer(file, options, r.Progress)
	if err != nil {
		return nil, err
	}
	defer analyzer.Close()
	r.queue.workspace.Store(analyzer.Session.Workspace())
	dependencies, err := upstream.SliceNotebook(ctx, analyzer, file, target)
	for _, cell := range above {
		if _, found := slices.BinarySearchFunc(dependencies, cell, func(a, b *notebook.Cell) int { return a.Position - b.Position }); !found {
			r.report.ExcludedCells = append(r.report.ExcludedCells, CellName{cell.ID, cell.Position})
		}
	}
	return dependencies, err
}
