package export

import (
	"slices"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/shell"
	"gotestcell/internal/upstream"
	"gotestcell/magic"
)

// omitRevertedCells removes from e.cells those that %undo or %restore has reverted permanently, including
// the cells that only read the reverted state.
func (e *exporter) omitRevertedCells(analyzer *nbexec.Analyzer) {
	survives := map[*shell.CheckedPlan]bool{}
	for _, plan := range analyzer.ListSurvivingPlans() {
		survives[plan] = true
	}
	var keptCells []*upstream.RecordedCell
	for _, e.cell = range e.cells {
		for _, label := range e.cell.AssumedChanges {
			e.warnf("%%undo is assumed to revert %s; run and save the notebook to confirm that it changes a value", label)
		}
		if survives[e.cell.CheckedPlan] {
			keptCells = append(keptCells, e.cell)
		} else {
			e.warnf("a later cell reverts it, so it is left out")
		}
	}
	for _, e.cell = range e.cells {
		if e.cell.Execution.OutputNames == nil || survives[e.cell.CheckedPlan] {
			continue
		}
		readerIndex := slices.IndexFunc(keptCells, func(cell *upstream.RecordedCell) bool { return cell.Position > e.cell.Position && mayReadFiles(cell) })
		if readerIndex >= 0 {
			e.rejectf("a later cell reverts it, but the files that it writes stay, and %s may read them; write them in a cell that is not reverted",
				nbexec.FormatCellName(keptCells[readerIndex].Cell))
		}
	}
	e.cells = keptCells
}

func mayReadFiles(cell *upstream.RecordedCell) bool {
	return slices.ContainsFunc(cell.Steps, func(step shell.CheckedStep) bool { return step.Effects.Files&libmodel.ReadsFiles != 0 }) ||
		slices.ContainsFunc(cell.ListCommands(), func(command cellsyntax.Command) bool { return magic.Lookup(command.Name).Writes&magic.Files != 0 })
}
