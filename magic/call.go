package magic

import (
	"context"
	"fmt"
	"maps"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
	"gotestcell/testrunner"
)

// State is the state of the magics that persists across the cells of one notebook.
type State struct {
	Settings Settings
	// UndoStack is nil in static analysis, and before the first cell.
	UndoStack *isolate.UndoStack
	// measuresCoverage is true after %goflags -cover.
	measuresCoverage bool
	// calledInitializers contains the symbols of gonb's init_ functions that have run.
	calledInitializers map[string]bool
	// lastFailure is the subject of %debug, or nil.
	lastFailure *failedCell
}

// NewState returns the initial state, with the settings of the process's environment.
func NewState() (*State, error) {
	settings, err := loadSettings()
	return &State{Settings: settings, calledInitializers: map[string]bool{}}, err
}

// BeginReplay prepares the state for a replay in a new worker: initializers run again, and until
// end is called, no setting skips a testcell that ran or shows its banner.
func (s *State) BeginReplay() (end func()) {
	clear(s.calledInitializers)
	settings := s.Settings
	s.Settings = maps.Clone(settings)
	delete(s.Settings, "skip")
	delete(s.Settings, "banner")
	return func() { s.Settings = settings }
}

// Call is the argument of Magic.Run.
type Call struct {
	cellsyntax.Command
	// Plan contains the command.
	Plan    *cellsyntax.Plan
	Session *session.Session
	State   *State
	Tests   *TestContext
	Host    Host
}

// An Interpreter runs, or statically checks, the code that a magic supplies.
type Interpreter interface {
	// Namespace returns the current namespace: the testcell's if one is open, else the notebook's.
	Namespace() *check.Namespace
	// RunSource processes source, which may contain magics, as a part of the current cell.
	RunSource(ctx context.Context, source parse.Source) error
}

// Host is the execution of the current cell, as a magic can control it.
type Host interface {
	Interpreter
	UndoHost
	// RunSegment runs Go as a part of the current cell, and returns its checked form.
	RunSegment(ctx context.Context, segment *cellsyntax.Segment) (*check.Cell, error)
	// Scope returns where tests run: the open transaction, or else the notebook.
	Scope() testrunner.Scope
	// Usage returns the cumulative cost of the cell's Go segments.
	Usage() Usage

	// BeginTransaction makes the body of header run in transaction, which is closed after the body's tests.
	BeginTransaction(header cellsyntax.Command, transaction *isolate.Scope)
	// SkipBody prevents the remaining cell magics and the body from running.
	SkipBody()
	// Defer schedules finalize for the end of the body and its tests, in last-in, first-out order
	// with the close of a transaction. It receives and returns the cell's error.
	Defer(finalize func(ctx context.Context, err error) error)

	// RecordSourceFile makes the cell depend on the file at path, whose code it is about to run.
	RecordSourceFile(path string)
	// ReplaceLine replaces a line of the cell in the editor. It returns false if there is no editor.
	ReplaceLine(command cellsyntax.Command, text string) bool
	// Replay rebuilds the notebook in a new worker. The cell's lines up to line are not replayed later.
	// If exceptCount is not 0, neither are the runs of the cell In[exceptCount], and their dependents.
	Replay(ctx context.Context, line, exceptCount int) error
	// ClearHistory empties the execution log, including the cell's lines up to line.
	ClearHistory(line int)
	// RequestStaleAction schedules action for the end of the cell.
	RequestStaleAction(action StaleAction)
}

// Usage is the cost of Go segments.
type Usage struct {
	// CPU is the processor time of their statements.
	CPU wire.ProcessorTime
	// Overhead is the wall time outside their statements: checking, compiling, loading and saving.
	Overhead time.Duration
}

// Printf writes to the cell's standard output.
func (c *Call) Printf(format string, args ...any) {
	c.Session.Sink().Stream(output.Stdout, fmt.Sprintf(format, args...))
}

// requireNotebookScope rejects the command if ns is that of a testcell.
func requireNotebookScope(ns *check.Namespace, command cellsyntax.Command) error {
	if ns.IsolatedScope() != nil {
		return fmt.Errorf("%s applies to the whole notebook, so it cannot be used in a testcell", command.Name)
	}
	return nil
}
