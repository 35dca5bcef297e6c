// Package upstream builds the execution log of a notebook file without running it, and slices that.
//
// It is an abstract interpretation of a run from top to bottom: each type-checked cell becomes one
// history.Execution, through the same calls as in a live session. Text that cannot be type-checked,
// such as a test file or a doctest, is approximated by the identifiers that it contains.
package upstream

import (
	"context"
	"go/ast"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
)

// Analysis is a checked notebook with its execution log.
type Analysis struct {
	// Cells are those that would run.
	Cells []*RecordedCell
	// Session holds the notebook's packages. It has no worker.
	Session *session.Session
	Log     *history.Log

	effects *effects.Analyzer
}

// RecordedCell is a checked cell with its record in the log.
type RecordedCell struct {
	*nbexec.CheckedCell
	Execution *history.Execution
}

// Analyze checks and records the cells of file in order. analyzer must be new.
func Analyze(ctx context.Context, analyzer *nbexec.Analyzer, file *notebook.Notebook) (*Analysis, error) {
	analysis := &Analysis{Session: analyzer.Session, Log: history.NewLog(), effects: analyzer.Effects}
	_, err := analyzer.CheckCells(ctx, file, func(checked *nbexec.CheckedCell) {
		analysis.Cells = append(analysis.Cells, &RecordedCell{CheckedCell: checked, Execution: analysis.recordCell(checked)})
	})
	return analysis, err
}

// Effects returns the analyzer that has the closures and methods of all cells.
func (a *Analysis) Effects() *effects.Analyzer { return a.effects }

// Slice returns the cells among targets and the cells that they depend on, in order.
func (a *Analysis) Slice(targets ...*notebook.Cell) []*RecordedCell {
	isTarget := map[*notebook.Cell]bool{}
	for _, target := range targets {
		isTarget[target] = true
	}
	var roots []*history.Execution
	cellsByExecution := map[*history.Execution]*RecordedCell{}
	for _, cell := range a.Cells {
		cellsByExecution[cell.Execution] = cell
		if isTarget[cell.Cell] {
			roots = append(roots, cell.Execution)
		}
	}
	// The effect of %undo depends on every cell above it, and it invalidates the edges below it.
	if len(roots) > 0 {
		prefix := a.Cells[:slices.Index(a.Cells, cellsByExecution[roots[len(roots)-1]])+1]
		if slices.ContainsFunc(prefix, func(cell *RecordedCell) bool { return cell.RevertsState }) {
			return slices.Clone(prefix)
		}
	}
	var slice []*RecordedCell
	for _, execution := range dataflow.Slice(a.Log, roots...) {
		slice = append(slice, cellsByExecution[execution])
	}
	return slice
}

// SliceNotebook returns targets and the cells of file that they depend on, in order. It checks no
// cell below the last target. analyzer must be new.
func SliceNotebook(ctx context.Context, analyzer *nbexec.Analyzer, file *notebook.Notebook, targets ...*notebook.Cell) ([]*notebook.Cell, error) {
	lastPosition := 0
	for _, target := range targets {
		lastPosition = max(lastPosition, target.Position)
	}
	prefix := *file
	prefix.Cells = slices.DeleteFunc(slices.Clone(file.Cells), func(cell *notebook.Cell) bool { return cell.Position > lastPosition })
	analysis, err := Analyze(ctx, analyzer, &prefix)
	if err != nil {
		return nil, err
	}
	var cells []*notebook.Cell
	for _, cell := range analysis.Slice(targets...) {
		cells = append(cells, cell.Cell)
	}
	return cells, nil
}

// VisitCode calls visit for the cell's statements, and for the functions that they can call. If
// includeDeclared is true, it also visits the functions that the cell declares, and their callees.
func (c *RecordedCell) VisitCode(includeDeclared bool, visit func(*check.TypedSyntax, ast.Node)) {
	var roots []*check.Def
	for _, step := range c.Steps {
		if step.Go == nil {
			continue
		}
		for _, statement := range step.Go.Steps {
			for _, node := range history.StepNodes(statement) {
				visit(&step.Go.TypedSyntax, node)
			}
		}
		roots = slices.Concat(roots, step.Go.Deps, step.Effects.Funcs)
		if includeDeclared {
			roots = append(roots, step.Go.Declared...)
		}
	}
	for _, def := range graph.Reach(roots, func(def *check.Def) []*check.Def { return def.Deps }) {
		if def.FuncDecl() != nil {
			visit(&def.TypedSyntax, def.Node)
		}
	}
}
