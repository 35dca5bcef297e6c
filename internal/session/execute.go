package session

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

// RunOptions adjust the execution of one cell.
type RunOptions struct {
	// CellKey is CellRun.CellKey, or "" for code that is not a cell.
	CellKey string
	// KeepLastResult leaves the last result unchanged.
	KeepLastResult bool
	// Magic runs the cell's inline magic with the given index. An error ends the cell. It is the
	// only callback of the session: the worker requests it between two statements.
	Magic func(ctx context.Context, index int) error
	// ExtraDefs are compiled and loaded along with the cell.
	ExtraDefs []*check.Def
	// Save, if not nil, is a snapshot that the worker takes before the first statement. Sending it
	// with the run saves a round trip.
	Save *wire.SaveRequest
	// DigestBefore and DigestAfter are those of wire.RunRequest. They too save a round trip each.
	DigestBefore, DigestAfter *wire.FingerprintRequest
	// MinDeclaredVars is the number of the cell's variables that count as declared even if their
	// statements did not run.
	MinDeclaredVars int
}

// Outcome is the result of an execution. It is valid even if the execution failed.
type Outcome struct {
	// Committed is true if the cell's declarations were added to the namespace.
	Committed bool
	// Vars are the cell's variables whose declarations ran.
	Vars []*check.Def
	// Result is the value of the last expression, for the caller to show.
	Result *output.Bundle
	// GroupID is the id of the cell's task group, or 0 if it has no statements.
	GroupID int
	// Abandoned is true if a goroutine of that group was stopped, and is still inside a library call.
	Abandoned bool
	// Fault is the cause of an error of the statements, or nil.
	Fault *wire.Fault
	// Saved is the reply to RunOptions.Save, or nil if the worker did not process it.
	Saved *wire.SaveReply
	// Diff is wire.Outcome.Diff.
	Diff *wire.DiffReply
	// DigestsBefore, DigestsAfter and HasBackgroundWork are those of wire.Outcome.
	DigestsBefore, DigestsAfter []wire.VariableFingerprint
	HasBackgroundWork           bool
	// Elapsed is the time that the statements took, without compiling, loading and saving.
	Elapsed wire.Elapsed
}

// Execute loads and runs a checked cell, and commits it to the namespace that it was checked against.
// A cell that fails at run time keeps the effects of its completed statements.
func (s *Session) Execute(ctx context.Context, cell *check.Cell, options RunOptions) (Outcome, error) {
	loaded, err := s.Load(ctx, cell, options.ExtraDefs)
	if err != nil {
		return Outcome{}, err
	}
	return s.Run(ctx, loaded, options)
}

// A LoadedCell is a cell whose code is in the worker. It must be passed to Run next.
type LoadedCell struct {
	cell    *check.Cell
	run     runner // nil if the cell has no statements
	changes []check.Change
}

// Load is the first half of Execute: it selects an engine, and compiles and loads cell and extraDefs.
func (s *Session) Load(ctx context.Context, cell *check.Cell, extraDefs []*check.Def) (LoadedCell, error) {
	if err := s.checkReachablePackagesUnchanged(cell); err != nil {
		return LoadedCell{}, err
	}
	if err := s.applyGodebug(ctx, cell); err != nil {
		return LoadedCell{}, err
	}
	if err := s.registerCell(ctx, cell); err != nil {
		return LoadedCell{}, err
	}
	if s.options.Cover {
		s.instrumentedCells = append(s.instrumentedCells, cell)
	}
	changes := cell.Namespace.ListChanges()
	s.worker.unmigratedIDs = nil
	s.scheduleRelease(changes)
	s.pendingRelease = append(s.pendingRelease, cell.Vars...)
	run, err := s.selectEngineAndLoad(ctx, cell, extraDefs, changes)
	return LoadedCell{cell: cell, run: run, changes: changes}, err
}

// Run is the second half of Execute: it runs the statements, and commits the declarations.
func (s *Session) Run(ctx context.Context, loaded LoadedCell, options RunOptions) (Outcome, error) {
	cell := loaded.cell
	outcome := Outcome{Committed: true}
	var reply wire.Outcome
	err := s.checkVarsMigrated(cell)
	if loaded.run != nil && err == nil {
		s.lastGroupID++
		outcome.GroupID = s.lastGroupID
		reply, err = s.runStatements(ctx, loaded, outcome.GroupID, options)
		err = s.addRaces(err)
	}
	reply.DeclaredVars = max(reply.DeclaredVars, options.MinDeclaredVars)
	outcome.Vars = cell.Vars[:reply.DeclaredVars]
	outcome.Result = reply.Result
	outcome.Abandoned = reply.Abandoned
	outcome.Fault = reply.Fault
	outcome.Saved = reply.Saved
	outcome.Diff = reply.Diff
	outcome.DigestsBefore = reply.DigestsBefore
	outcome.DigestsAfter = reply.DigestsAfter
	outcome.HasBackgroundWork = reply.HasBackgroundWork
	outcome.Elapsed = reply.Elapsed
	if cell.Result != nil && cell.Result.Text != "" && err == nil {
		text := output.Text(cell.Result.Text)
		outcome.Result = &text
	}
	if reply.DeclaredVars < len(cell.Vars) {
		err = cmp.Or(err, s.Apply(ctx, cell.TruncateVars(reply.DeclaredVars)))
	}
	cell.Namespace.Commit()
	err = cmp.Or(err, s.invalidateUnmigratedVars(ctx, cell.Namespace.Parent(), outcome.Vars))
	err = cmp.Or(err, s.reportOutdatedVars(ctx, cell.Namespace.Parent(), loaded.changes))
	if cell.Namespace.IsolatedScope() == nil {
		s.releaseVariables(false)
	}
	return outcome, err
}

// errRunTimeout is the cancellation cause when Options.RunTimeout expires.
var errRunTimeout = errors.New("run timeout expired")

// RunCommand runs argv as a child of the worker, within Options.RunTimeout.
func (s *Session) RunCommand(ctx context.Context, argv []string) error {
	if s.options.RunTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.options.RunTimeout, errRunTimeout)
		defer cancel()
	}
	err := s.Worker().RunCommand(ctx, argv)
	switch {
	case errors.Is(context.Cause(ctx), errRunTimeout):
		return s.newTimeoutError(nil)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}

// runStatements runs the statements of loaded in the task group groupID.
func (s *Session) runStatements(ctx context.Context, loaded LoadedCell, groupID int, options RunOptions) (wire.Outcome, error) {
	// Canceling on return also ends an inline magic that an interrupted cell left running.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.options.RunTimeout > 0 {
		timer := time.AfterFunc(s.options.RunTimeout, func() { cancel(errRunTimeout) })
		defer timer.Stop()
	}
	var magicErr atomic.Pointer[error]
	restoreHandler := s.Worker().SetMagicHandler(func(index int) bool {
		err := options.Magic(ctx, index)
		if err != nil {
			magicErr.Store(&err)
		}
		return err == nil
	})
	defer restoreHandler()

	s.worker.runningCells[groupID] = loaded.cell
	outcome, err := s.recordInsertions(loaded, options.CellKey)(ctx, newRunRequest(loaded.cell, groupID, options))
	s.pruneRunningCells(outcome.RunningGroups)
	s.updateLiveCells(groupID, loaded.cell, outcome.LiveGroups)
	switch failure := magicErr.Load(); {
	case err != nil:
	case outcome.Fault != nil && errors.Is(context.Cause(ctx), errRunTimeout):
		err = s.newTimeoutError(outcome.Fault.Frames)
	case failure != nil:
		err = *failure
	case outcome.Fault != nil:
		err = s.newRunError(outcome)
	}
	return outcome, err
}

// Evaluate returns the value of the expression source. It declares nothing.
func (s *Session) Evaluate(ctx context.Context, source string) (output.Bundle, error) {
	scratch := s.root.NewIsolatedScope(check.IsolatedScope{ID: "expression"})
	cell, err := s.Check(ctx, scratch, parse.NewSource(source), check.Options{})
	if err != nil {
		return output.Bundle{}, s.Finish(err)
	}
	outcome, err := s.Execute(ctx, cell, RunOptions{KeepLastResult: true})
	if err = s.Finish(cmp.Or(err, s.Discard(ctx, scratch, nil, true))); err != nil || outcome.Result == nil {
		return output.Text(""), err
	}
	return *outcome.Result, nil
}
