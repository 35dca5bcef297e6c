package session

import (
	"context"
	"slices"
	"strings"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime/traceback"
)

// HasInsertions reports whether an earlier run of the cell with cellKey may have filled a library's registry.
func (s *Session) HasInsertions(cellKey string) bool { return s.worker.insertionRuns[cellKey] }

// recordInsertions returns the runner of loaded, extended to record the insertions of the cell with cellKey.
func (s *Session) recordInsertions(loaded LoadedCell, cellKey string) runner {
	if cellKey == "" || !s.worker.hasLibraryImport() {
		return loaded.run
	}
	cellEffects := s.Effects().AnalyzeCell(loaded.cell)
	request := wire.InsertionRequest{CellKey: cellKey}
	request.Packages = libmodel.FormatStates(slices.DeleteFunc(slices.Clone(cellEffects.StateWrites), libmodel.State.IsStandard))
	for _, def := range cellEffects.ListVars(effects.IndirectWrite) {
		if !slices.Contains(loaded.cell.Vars, def) {
			request.Variables = append(request.Variables, Variable(def))
		}
	}
	if len(request.Packages)+len(request.Variables) == 0 {
		return loaded.run
	}
	return func(ctx context.Context, runRequest wire.RunRequest) (wire.Outcome, error) {
		w := s.worker
		if err := w.client.BeginInsertions(context.WithoutCancel(ctx), request); err != nil {
			return wire.Outcome{}, err
		}
		outcome, err := loaded.run(ctx, runRequest)
		if err == nil {
			w.insertionRuns[cellKey], err = w.client.EndInsertions(context.WithoutCancel(ctx))
		}
		return outcome, err
	}
}

func (w *workerState) hasLibraryImport() bool {
	for path := range w.imported {
		if path != instrument.RuntimePath && !libmodel.IsStandard(path) {
			return true
		}
	}
	return false
}

// FindPanickingLibrary returns the import path of the package outside the standard library whose call of panic is fault, or "".
func FindPanickingLibrary(fault *wire.Fault) string {
	if fault.Kind != wire.Panic || strings.HasPrefix(fault.Message, "runtime error") {
		return ""
	}
	for _, frame := range slices.DeleteFunc(slices.Clone(fault.Frames), isInternalFrame) {
		switch importPath := symbol.Strip(traceback.GetPackagePath(frame.Function)); {
		case importPath == "main":
			return ""
		case !libmodel.IsStandard(importPath):
			return importPath
		}
	}
	return ""
}
