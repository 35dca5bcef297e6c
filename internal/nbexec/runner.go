// Package nbexec processes a notebook file without a front end.
//
// It iterates over the executable cells in document order. A [Runner] sends each to a shell, and an
// [Analyzer] type-checks each without a worker. [Record] runs a notebook as papermill does: it
// stores the outputs in the cells, and assigns the given parameters after each cell that is tagged
// "parameters". A parameter's text is parsed according to its variable's type, and reaches the
// generated assignment only as a literal.
package nbexec

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
)

// The cell tags that Jupyter's tools share.
const (
	TagSkip       = notebook.TagSkip
	TagRaises     = notebook.TagRaises
	TagParameters = "parameters"
)

// Read reads a notebook, and rejects one in another language.
func Read(path string) (*notebook.Notebook, error) {
	file, err := notebook.Read(path)
	if err == nil && file.Language != "" && file.Language != "go" {
		return nil, fmt.Errorf("%s: the notebook's language is %s, not Go", path, file.Language)
	}
	return file, err
}

// IsExecutable reports whether a cell is code that is neither empty nor tagged to be skipped.
func IsExecutable(cell *notebook.Cell) bool {
	return cell.Type == "code" && strings.TrimSpace(cell.Source) != "" && !slices.Contains(cell.Tags, TagSkip)
}

// IterateSources yields the code of the executable cells.
func IterateSources(cells []*notebook.Cell) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, cell := range cells {
			if IsExecutable(cell) && !yield(cell.Source) {
				return
			}
		}
	}
}

// FormatCellName returns the name of a cell in messages. It omits an ID that is a UUID.
func FormatCellName(cell *notebook.Cell) string {
	if cell.ID == "" || uuid.Validate(cell.ID) == nil {
		return fmt.Sprintf("cell %d", cell.Position)
	}
	return fmt.Sprintf("cell %d (%s)", cell.Position, cell.ID)
}

// Runner is a new session for one notebook.
type Runner struct {
	Shell          *shell.Shell
	executionCount int
}

// Open starts a session in the directory of file, which overrides options.Dir. It must be closed.
func Open(file *notebook.Notebook, options session.Options) (*Runner, error) {
	path, err := filepath.Abs(file.Path)
	if err != nil {
		return nil, err
	}
	options.Dir = filepath.Dir(path)
	sh, err := shell.NewShell(shell.Options{Options: options, Notebook: path})
	if err != nil {
		return nil, err
	}
	return &Runner{Shell: sh}, nil
}

// Close terminates the session's processes. It ignores errors, which cannot affect a result.
func (r *Runner) Close() { _ = r.Shell.Close() }

// ExecuteCode runs code that is not a cell of the notebook.
func (r *Runner) ExecuteCode(ctx context.Context, code string, sink output.Sink) error {
	r.executionCount++
	return r.Shell.Execute(ctx, shell.Request{Code: code, Count: r.executionCount, Sink: sink})
}

// Outcome is the result of running one cell.
type Outcome struct {
	Cell *notebook.Cell
	// Count is the n of In[n].
	Count int
	// Err is nil if the cell succeeded.
	Err *output.Error
	// Expected is true if the cell's tag allows Err.
	Expected bool
}

// Failed reports whether the cell ended with an error that its tags do not allow.
func (o Outcome) Failed() bool { return o.Err != nil && !o.Expected }

// Hooks are called before and after each cell that runs.
type Hooks struct {
	// Start returns the sink for the cell's output.
	Start func(cell *notebook.Cell, count int) output.Sink
	// Done ends the run by returning an error. Otherwise the run continues, even after a failed cell.
	Done func(Outcome) error
}

// Run runs the executable cells in order. It returns the error of hooks.Done or of ctx.
func (r *Runner) Run(ctx context.Context, cells []*notebook.Cell, hooks Hooks) error {
	for i, cell := range cells {
		if ctx.Err() != nil {
			break
		}
		if !IsExecutable(cell) {
			continue
		}
		r.executionCount++
		outcome := Outcome{Cell: cell, Count: r.executionCount}
		err := r.Shell.Execute(ctx, shell.Request{
			Code: cell.Source, Count: r.executionCount, ID: cell.ID, Sink: hooks.Start(cell, r.executionCount), Queue: IterateSources(cells[i+1:]),
		})
		outcome.Expected = errors.As(err, &outcome.Err) && ctx.Err() == nil && !session.IsTimeout(err) && slices.Contains(cell.Tags, TagRaises)
		if err := hooks.Done(outcome); err != nil {
			return err
		}
	}
	return ctx.Err()
}
