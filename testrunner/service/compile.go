package service

import (
	"context"
	"errors"
	"io"
	"slices"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
)

// addCompileErrors type-checks the first cellCount of allCells, which describe file. It sets CompileError, and marks
// as stale the green results from the first such cell on. The check is skipped if no result is green, or if a batch run
// has already stored the errors of this version of file.
func (s *Service) addCompileErrors(ctx context.Context, file *notebook.Notebook, allCells []CellInfo, cellCount int) error {
	cells := allCells[:cellCount]
	hasBatchResult := func(cell CellInfo) bool { return cell.Result != nil && cell.Result.IsFromCurrentBatch }
	if !slices.ContainsFunc(cells, CellInfo.IsGreen) || slices.ContainsFunc(allCells, hasBatchResult) {
		return nil
	}
	analyzer, err := nbexec.NewAnalyzer(file, s.options, io.Discard)
	if err != nil {
		return err
	}
	defer analyzer.Close()
	prefix := *file
	prefix.Cells = file.Cells[:cellCount]
	_, err = analyzer.CheckCells(ctx, &prefix, func(checked *nbexec.CheckedCell) {
		cell := &cells[checked.Position-1]
		isReported := cell.Result != nil && !cell.Result.Stale && !cell.Result.OK()
		if checked.Err == nil || isReported || slices.Contains(cell.Tags, nbexec.TagRaises) {
			return
		}
		cell.CompileError = checked.Err.Error()
		if cellErr, isCellError := errors.AsType[*output.Error](checked.Err); isCellError {
			cell.CompileError = formatCellError(cellErr)
		}
		for _, below := range cells[checked.Position-1:] {
			if below.IsGreen() {
				below.Result.Stale = true
				below.Result.Reason = cell.String() + " does not compile"
			}
		}
	})
	return err
}

// IsGreen reports whether the cell has a result that is fresh and has no failure.
func (c CellInfo) IsGreen() bool { return c.Result != nil && !c.Result.Stale && c.Result.OK() }
