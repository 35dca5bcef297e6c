package nbexec

import (
	"context"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// Analyzer type-checks a notebook file without a worker.
type Analyzer struct{ *shell.Analyzer }

// CheckedCell is a cell with its static semantics.
type CheckedCell struct {
	*notebook.Cell
	*shell.CheckedPlan
	// TestFile is the source of the cell's test file, or "" if it has none.
	TestFile string
}

// NewAnalyzer returns an analyzer for the directory of file, which overrides options.Dir. It must be
// closed. It reports downloads and builds to progress.
func NewAnalyzer(file *notebook.Notebook, options session.Options, progress io.Writer) (*Analyzer, error) {
	path, err := filepath.Abs(file.Path)
	if err != nil {
		return nil, err
	}
	options.Dir = filepath.Dir(path)
	analyzer, err := shell.NewAnalyzer(options, progress)
	if err != nil {
		return nil, err
	}
	return &Analyzer{analyzer}, nil
}

// IsPreparing reports whether packages are being built or fetched. It is false for a nil analyzer,
// and is safe for concurrent use.
func (a *Analyzer) IsPreparing() bool { return a != nil && a.Session.Workspace().IsPreparing() }

// CheckCells checks the executable cells of file in order. Its only error is that of ctx; a cell's
// own error is in its Err field. If onChecked is not nil, it is called before the next cell is
// checked, while a.Effects reflects only the cells so far.
func (a *Analyzer) CheckCells(ctx context.Context, file *notebook.Notebook, onChecked func(*CheckedCell)) ([]*CheckedCell, error) {
	var cells []*CheckedCell
	for _, source := range file.Cells {
		if !IsExecutable(source) {
			continue
		}
		a.UndoneLabels = listUndoneLabels(source, cells)
		cell := &CheckedCell{Cell: source, CheckedPlan: a.CheckCell(ctx, source.Source, source.ID, FormatCellName(source))}
		if cell.Err == nil && cell.ID != "" {
			cell.TestFile, cell.Err = testrunner.ReadTestFile(file.Path, cell.ID)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if onChecked != nil {
			onChecked(cell)
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

var undoOutputPattern = regexp.MustCompile(`(?m)^` + magic.UndoHeading + `In\[(\d+)\]`)

// listUndoneLabels returns the labels of the cells among above that the saved output of %undo in cell names.
func listUndoneLabels(cell *notebook.Cell, above []*CheckedCell) (labels []string) {
	if !strings.Contains(cell.Source, "%undo") {
		return nil
	}
	for _, match := range undoOutputPattern.FindAllStringSubmatch(cell.FormatOutputs(), -1) {
		for _, candidate := range above {
			if candidate.GetExecutionCount() == match[1] {
				labels = append(labels, FormatCellName(candidate.Cell))
			}
		}
	}
	return labels
}
