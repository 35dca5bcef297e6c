package isolate

import (
	"cmp"
	"context"
	"go/types"
	"slices"
	"sync/atomic"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// maxAsyncRestoreBytes bounds the snapshots that are restored without waiting for a reply.
const maxAsyncRestoreBytes = 64 << 10

var lastSnapshotID atomic.Uint64

// A Transaction makes writes to the notebook's variables reversible. It takes one snapshot for each
// Save or Run, and must be ended by one Commit or Rollback. Transactions may nest.
type Transaction struct {
	session *session.Session
	// snapshots are those that the worker holds for this transaction, oldest first.
	snapshots []wire.SnapshotID
	// groups are the ids of the task groups to stop when the transaction ends.
	groups []int
	// saved has an entry for each variable of each snapshot. unrestorable is the subset to report.
	saved, unrestorable []wire.SavedVariable
	process             processScope
	// writes are the uses of all snapshots.
	writes []effects.Use
	// background are the task groups outside the transaction when its snapshots were taken.
	background []wire.GroupAccess
	// backgroundCells are their cells, by group id.
	backgroundCells map[int]*check.Cell
	// hasOverrides is true if those groups can run functions that are not in the session's namespace.
	hasOverrides bool
	// limit, if not 0, is the maximum size of a snapshot in bytes. Code then runs without a snapshot that
	// exceeds it, and isIncomplete is set.
	limit        int64
	isIncomplete bool
}

// TooLargeError is the error for a snapshot that does not fit in memory. The code has not run.
type TooLargeError struct{ Message string }

func (e *TooLargeError) Error() string { return e.Message }

// Begin starts a transaction. It does not call the worker.
func Begin(s *session.Session) *Transaction {
	return &Transaction{session: s, backgroundCells: map[int]*check.Cell{}}
}

// Save takes a snapshot of the variables that uses write. Canceling ctx does not abort a snapshot
// in progress.
func (t *Transaction) Save(ctx context.Context, uses []effects.Use) error {
	if err := t.session.WaitForRollback(ctx, func() effects.Effects { return effects.Effects{Uses: uses} }); err != nil {
		return err
	}
	request := t.newSaveRequest(uses)
	if request == nil {
		return nil
	}
	defer t.session.ServeFindUnused(t.backgroundCells)()
	reply, err := t.session.Worker().SaveSnapshot(context.WithoutCancel(ctx), *request)
	if err != nil {
		return err
	}
	return t.recordSnapshot(request.ID, reply, uses)
}

// Run is Save followed by session.Run, in one round trip to the worker. paths is the result of
// effects.Analyzer.FindWritePaths for cell.
func (t *Transaction) Run(ctx context.Context, cell session.LoadedCell, uses []effects.Use, paths []effects.WritePath, options session.RunOptions) (session.Outcome, error) {
	options.Save = t.newSaveRequest(uses)
	if options.Save != nil && len(options.Save.Deep) > 0 {
		options.Save.Paths = encodeWritePaths(paths, uses, options.Save.Background)
	}
	defer t.session.ServeFindUnused(t.backgroundCells)()
	outcome, err := t.session.Run(ctx, cell, options)
	if outcome.Saved != nil {
		err = cmp.Or(t.recordSnapshot(options.Save.ID, *outcome.Saved, uses), err)
	}
	return outcome, err
}

// newSaveRequest returns the request for the write set of uses, or nil if that is empty.
func (t *Transaction) newSaveRequest(uses []effects.Use) *wire.SaveRequest {
	request := wire.SaveRequest{Limit: t.limit, Process: t.newProcessRequest()}
	for _, use := range uses {
		if use.Access&effects.IndirectWrite != 0 {
			request.Deep = append(request.Deep, session.Variable(use.Var))
		} else if use.Access&effects.Assign != 0 {
			request.Shallow = append(request.Shallow, session.Variable(use.Var))
		}
		if t.limit == 0 && use.Access&effects.IndirectWrite != 0 && use.UsesResources && !use.WritesViaDynamicCall && !use.Var.IsPrivate() {
			request.Watched = append(request.Watched, session.Variable(use.Var))
		}
	}
	if len(request.Deep)+len(request.Shallow) == 0 && request.Process == nil {
		return nil
	}
	request.ID = wire.SnapshotID(lastSnapshotID.Add(1))
	t.writes = append(t.writes, uses...)
	if request.Process == nil && areUnshared(uses) {
		return &request
	}
	request.Background = t.listBackgroundAccess()
	t.background = append(t.background, request.Background...)
	request.CanRefine = t.canRefine()
	t.session.AddLiveCells(t.backgroundCells)
	return &request
}

// areUnshared reports whether only the statements of cells can access the memory that uses write. Saving and restoring
// it then need not pause other goroutines.
func areUnshared(uses []effects.Use) bool {
	return !slices.ContainsFunc(uses, func(use effects.Use) bool {
		_, isBasic := use.Var.Object.Type().Underlying().(*types.Basic) // a slice of an array does not set Escapes
		return !isBasic || use.Access&effects.IndirectWrite != 0 || use.Var.Storage.Captured || use.Var.Storage.Escapes
	})
}

// canRefine reports whether the analysis can tell which variables the outside goroutines have not used.
func (t *Transaction) canRefine() bool { return !t.hasOverrides && t.session.HasCompleteMarks() }

func (t *Transaction) recordSnapshot(id wire.SnapshotID, reply wire.SaveReply, uses []effects.Use) error {
	if reply.TooLarge != "" && t.limit > 0 {
		t.isIncomplete = true
		return nil
	}
	if reply.TooLarge != "" {
		return &TooLargeError{Message: reply.TooLarge}
	}
	// An inline magic can take a snapshot during a run, and its reply arrives before the run's.
	t.snapshots = append(t.snapshots, id)
	slices.Sort(t.snapshots)
	t.saved = append(t.saved, reply.Variables...)
	for _, variable := range reply.Variables {
		if len(variable.SkipReasons) == 0 {
			continue
		}
		isDefiniteUse := func(use effects.Use) bool {
			isAffected := func(reason string) bool { return affectsSkippedMemory(use, reason) }
			return use.Var.Storage.ID == variable.ID && !use.WritesViaDynamicCall && !use.Var.IsPrivate() && slices.ContainsFunc(variable.SkipReasons, isAffected)
		}
		isWriteOfPrivateVar := func(use effects.Use) bool { return use.Var.Storage.ID == variable.ID && use.Var.IsPrivate() }
		// The code may have changed what was not saved, even through a dynamic call.
		isUnsaved := slices.Contains(variable.SkipReasons, wire.ConcurrentlyWritten) && !slices.ContainsFunc(uses, isWriteOfPrivateVar)
		if isUnsaved || slices.ContainsFunc(uses, isDefiniteUse) {
			t.unrestorable = append(t.unrestorable, variable)
		}
	}
	return nil
}

// affectsSkippedMemory reports whether use, a write, can change the memory that a snapshot skips for reason.
func affectsSkippedMemory(use effects.Use, reason string) bool {
	switch reason {
	case wire.HoldsDatabase:
		return use.UsesResources && !use.WritesNoFiles
	case wire.HoldsResource, wire.HoldsChannel:
		return use.UsesResources
	}
	return true
}

// AddGroup makes the end of the transaction stop the task group with this id.
func (t *Transaction) AddGroup(id int) { t.groups = append(t.groups, id) }

// HasSnapshots reports whether Rollback has anything to restore.
func (t *Transaction) HasSnapshots() bool { return len(t.snapshots) > 0 }

// ListUnrestorable returns the variables that Rollback cannot restore completely. It omits private
// variables, and the resources that only a possible dynamic call reaches. After Rollback, it includes
// the variables that a goroutine from outside the transaction used meanwhile, and omits those whose resources
// are unchanged.
func (t *Transaction) ListUnrestorable() []wire.SavedVariable { return slices.Clone(t.unrestorable) }

// ListUnguaranteed returns the names of the variables that Rollback may leave changed: the unrestorable
// ones, and the saved ones that a goroutine from outside the transaction can access.
func (t *Transaction) ListUnguaranteed() (names []string) {
	for _, variable := range t.saved {
		if hasExclusiveAccess(t.background, variable.ID) || slices.ContainsFunc(t.unrestorable, func(other wire.SavedVariable) bool { return other.ID == variable.ID }) {
			names = append(names, variable.Name)
		}
	}
	return names
}

// hasExclusiveAccess reports whether the variable with this id is in the Exclusive list of one of groups.
func hasExclusiveAccess(groups []wire.GroupAccess, variableID string) bool {
	return slices.ContainsFunc(groups, func(group wire.GroupAccess) bool {
		return slices.ContainsFunc(group.Exclusive, func(variable wire.Variable) bool { return variable.ID == variableID })
	})
}

// Commit stops the transaction's task groups and keeps its writes. It ignores the cancellation of ctx.
func (t *Transaction) Commit(ctx context.Context) error {
	_, err := t.end(ctx, wire.RestoreRequest{})
	return err
}

// RollbackOptions adjust Rollback.
type RollbackOptions struct {
	// Keep are the variables that keep their current values.
	Keep []wire.Variable
	// ListChanged requests the names of the variables that were restored.
	ListChanged bool
}

// Rollback stops the transaction's task groups and reverts its writes. It ignores the cancellation of ctx.
func (t *Transaction) Rollback(ctx context.Context, options RollbackOptions) (wire.RestoreReply, error) {
	t.restoreEnvironment()
	return t.end(ctx, wire.RestoreRequest{Restore: t.snapshots, Keep: options.Keep, ListChanged: options.ListChanged})
}

// end completes request with the transaction's groups and snapshots, and sends it.
func (t *Transaction) end(ctx context.Context, request wire.RestoreRequest) (wire.RestoreReply, error) {
	if len(t.snapshots) == 0 && len(t.groups) == 0 {
		return wire.RestoreReply{}, nil
	}
	request.StopGroups = t.groups
	request.Release = t.snapshots
	mayBeShared := !t.process.isExcluded || !areUnshared(t.writes)
	if len(request.Restore) > 0 && len(t.saved) > 0 && mayBeShared {
		request.Background = t.listBackgroundAccess()
	}
	var savedBytes int64
	var variableIDs []string
	for _, variable := range t.saved {
		savedBytes += variable.Bytes
		variableIDs = append(variableIDs, variable.ID)
	}
	// Without goroutines the restore cannot be deferred or conflict, so the reply would be empty.
	mayConflict := len(request.Restore) > 0 && (t.process.mayConflict(t.background) || (len(t.saved) > 0 && len(t.background)+len(request.Background) > 0))
	if len(t.groups) == 0 && len(t.unrestorable) == 0 && !mayConflict && !request.ListChanged && savedBytes < maxAsyncRestoreBytes {
		t.session.Worker().RestoreSnapshotsAsync(request)
		return wire.RestoreReply{}, nil
	}
	request.CanRefine = t.canRefine()
	defer t.session.ServeFindUnused(t.backgroundCells)()
	reply, err := t.session.Restore(ctx, request, variableIDs)
	t.unrestorable = append(omitUnchangedResources(t.unrestorable, reply.UnchangedIDs), reply.Conflicts...)
	return reply, err
}

// omitUnchangedResources removes from variables the reasons that are void for those with unchangedIDs, and then
// the variables without a reason.
func omitUnchangedResources(variables []wire.SavedVariable, unchangedIDs []string) (remaining []wire.SavedVariable) {
	for _, variable := range variables {
		if slices.Contains(unchangedIDs, variable.ID) {
			isVoid := func(reason string) bool { return reason == wire.HoldsResource || reason == wire.HoldsDatabase }
			variable.SkipReasons = slices.DeleteFunc(slices.Clone(variable.SkipReasons), isVoid)
		}
		isReverted := variable.Name == wire.CleanupStopID && slices.Contains(unchangedIDs, wire.CleanupStopID)
		if len(variable.SkipReasons) > 0 && !isReverted {
			remaining = append(remaining, variable)
		}
	}
	return remaining
}
