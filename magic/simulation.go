package magic

import (
	"context"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
)

// Simulation is the argument of Magic.Simulate: the abstract state of a notebook whose cells are
// type-checked but not run.
type Simulation struct {
	// Session provides the packages. It has no worker.
	Session *session.Session
	State   *State
	// Environment is the working directory and the environment variables. Later entries override earlier ones.
	Environment wire.Environment
	// Cell collects the effects of the current cell's magics.
	Cell    *CellEffects
	Checker Checker
}

// Checker is the static counterpart of Host.
type Checker interface {
	Interpreter
	UndoChecker
	// SetNamespace replaces the current namespace.
	SetNamespace(ns *check.Namespace)
	// CheckScratch checks Go that command measures, and discards its declarations.
	CheckScratch(ctx context.Context, command cellsyntax.Command, source parse.Source) error
	// MoveStepToEnd orders the step of command, and so its exported Go, after the code checked so far.
	MoveStepToEnd(command cellsyntax.Command)
	// BeginTestcell checks the rest of the cell in an isolated namespace.
	BeginTestcell(options isolate.Options)
}

// CellEffects are the statically known effects of one cell's magics.
type CellEffects struct {
	// Skipped is true for a testcell whose body does not run.
	Skipped bool
	// Reset is true if the cell empties the namespace.
	Reset bool
	// RevertsState is true if the cell returns to an earlier state, which only a run can determine.
	RevertsState bool
	// Removed are the definitions that the cell removes.
	Removed []*check.Def
	// Dirs are the successive working directories, starting with the one on entry.
	Dirs []string
	// LoadedFiles are the absolute paths of the files whose text the cell runs.
	LoadedFiles []string
}
