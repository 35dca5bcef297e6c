package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"weak"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// maxUndoSteps bounds the memory of the steps that the budget does not count: definitions and process state.
const maxUndoSteps = 1000

// An UndoStack is an undo log. Each cell runs in a transaction that stays open if the cell changed
// anything: an undo is its rollback, and an eviction its commit. The steps must be rolled back newest
// first, so a cell without a complete snapshot evicts all earlier ones.
type UndoStack struct {
	session *session.Session
	// worker holds the snapshots. All savepoints are lost when the session replaces it.
	worker *workerclient.Client

	// steps are oldest first, and byteCount is the sum of their sizes.
	steps     []*UndoStep
	byteCount int64
	// current is the step of the running cell. It is nil between cells, and if undo is off.
	current *UndoStep
	// stopReason explains why there is no step before steps[0]. It is "" if no earlier cell changed anything.
	stopReason string

	// checkpoints are in order of creation. lostCheckpoints has the names of those of earlier workers.
	checkpoints     []*Checkpoint
	lostCheckpoints map[string]bool
	// writtenPackages is the package state that any cell may have written.
	writtenPackages map[libmodel.State]bool
	// referenceCounts has, by storage ID, the number of savepoints that can bind a variable again.
	referenceCounts map[string]int
}

// NewUndoStack returns an empty stack, which observes the namespace of s.
func NewUndoStack(s *session.Session) *UndoStack {
	u := &UndoStack{
		session: s, worker: s.Worker(),
		lostCheckpoints: map[string]bool{}, writtenPackages: map[libmodel.State]bool{}, referenceCounts: map[string]int{},
	}
	s.SetNamespaceObserver(u)
	return u
}

// discardIfWorkerChanged discards all savepoints if the worker that held them was replaced.
func (u *UndoStack) discardIfWorkerChanged() {
	if u.worker == u.session.Worker() {
		return
	}
	for _, checkpoint := range u.checkpoints {
		u.lostCheckpoints[checkpoint.Name] = true
	}
	u.worker = u.session.Worker()
	u.session.SetNamespaceObserver(u)
	u.steps = nil
	u.byteCount = 0
	u.current = nil
	u.checkpoints = nil
	u.stopReason = "the earlier steps were lost when " + workerRestartCauses
	clear(u.referenceCounts)
}

const workerRestartCauses = "the worker was restarted by a crash, %reset or %replay"

// BeginStep starts the step of the cell label, before which the log was at mark. budget is in bytes;
// 0 disables undo. It replaces a current step, which must be empty.
func (u *UndoStack) BeginStep(label string, mark history.Mark, budget int64) {
	u.discardIfWorkerChanged()
	u.current = nil
	if budget > 0 {
		u.current = &UndoStep{savepoint: u.newSavepoint(label, mark)}
		u.current.transaction.limit = budget
		u.current.transaction.process.isExcluded = true // until includePackages
	}
}

func (u *UndoStack) newSavepoint(label string, mark history.Mark) savepoint {
	return savepoint{
		transaction: Begin(u.session), bindings: map[string]*check.Def{}, lastResult: weak.Make(u.session.Namespace().Get(check.LastResult)),
		lastGroupID: u.session.LastGroupID(), Mark: mark, Label: label,
	}
}

// EndStep keeps the current step if its cell changed anything, and evicts the steps that exceed budget.
// writtenFiles are the paths of the files that the cell wrote.
func (u *UndoStack) EndStep(ctx context.Context, writtenFiles []string, budget int64) error {
	u.discardIfWorkerChanged()
	for _, path := range writtenFiles {
		u.AddExternalEffect("the file " + path)
	}
	step := u.current
	u.current = nil
	var err error
	if step != nil {
		var hasChanged bool
		hasChanged, err = u.measure(ctx, step)
		if hasChanged || len(writtenFiles) > 0 {
			u.steps = append(u.steps, step)
			u.byteCount += step.Bytes
			step.isCompactable = u.canCompact(step)
			u.compactOldStep()
		} else {
			if len(u.steps) > 0 { // an undo of that step skips this cell
				u.steps[len(u.steps)-1].addExternalEffects(step.ExternalEffects...)
			}
			err = cmp.Or(err, u.release(ctx, &step.savepoint))
		}
	}

	if step != nil && (step.transaction.isIncomplete || step.Bytes > budget) {
		u.stopReason = step.Label + " changed more data than fits in the undo budget (%config undo.memory)"
		return cmp.Or(err, u.evict(ctx, len(u.steps)))
	}
	if budget == 0 {
		u.stopReason = "undo was off (%config undo.memory)"
		return cmp.Or(err, u.evict(ctx, len(u.steps)))
	}
	for u.byteCount > budget || len(u.steps) > maxUndoSteps {
		u.stopReason = fmt.Sprintf("the step of %s was evicted to stay within %d steps and the undo budget (%%config undo.memory)", u.steps[0].Label, maxUndoSteps)
		err = cmp.Or(err, u.evict(ctx, 1))
	}
	return err
}

// evict releases the oldest stepCount steps.
func (u *UndoStack) evict(ctx context.Context, stepCount int) (err error) {
	for _, step := range u.steps[:stepCount] {
		u.byteCount -= step.Bytes
		err = cmp.Or(err, u.release(ctx, &step.savepoint))
	}
	u.steps = slices.Delete(u.steps, 0, stepCount)
	return err
}

func (u *UndoStack) release(ctx context.Context, point *savepoint) error {
	u.releaseBindings(point)
	return point.transaction.Commit(ctx)
}

// releaseBindings frees the variables that only point can bind again.
func (u *UndoStack) releaseBindings(point *savepoint) {
	var request wire.ReleaseRequest
	for key, def := range point.bindings {
		if !isVariable(def) {
			continue
		}
		id := def.Storage.ID
		u.referenceCounts[id]--
		if u.referenceCounts[id] > 0 {
			continue
		}
		delete(u.referenceCounts, id)
		if current := u.session.Namespace().Get(key); (current == nil || current.Storage != def.Storage) && !def.Storage.Captured {
			request.Drop = append(request.Drop, id)
		}
	}
	if len(request.Drop) > 0 {
		u.worker.ReleaseVariables(request)
	}
}

func isVariable(def *check.Def) bool {
	return def != nil && def.Kind == check.Var && def.Storage != nil
}

// addBinding records def as the definition of key in point, unless point has one.
func (u *UndoStack) addBinding(point *savepoint, key string, def *check.Def) {
	if _, isRecorded := point.bindings[key]; isRecorded || key == check.LastResult {
		return
	}
	point.bindings[key] = def
	if isVariable(def) {
		u.referenceCounts[def.Storage.ID]++
	}
}

// BeforeRebind implements session.NamespaceObserver.
func (u *UndoStack) BeforeRebind(changes []check.Change) {
	u.discardIfWorkerChanged()
	if u.current == nil {
		return
	}
	for _, change := range changes {
		key := cmp.Or(change.New, change.Old).Key
		u.addBinding(&u.current.savepoint, key, u.session.Namespace().Get(key))
	}
}

// BeforeRelease implements session.NamespaceObserver. It saves the variables that the current step
// removes. Those that a savepoint can bind again are zeroed but stay allocated, since loaded code has
// their addresses.
func (u *UndoStack) BeforeRelease(request wire.ReleaseRequest) wire.ReleaseRequest {
	u.discardIfWorkerChanged()
	var removed []effects.Use
	if u.current != nil {
		for _, def := range u.current.bindings {
			if isVariable(def) && (slices.Contains(request.Drop, def.Storage.ID) || slices.Contains(request.Zero, def.Storage.ID)) {
				removed = append(removed, effects.Use{Var: def, Access: effects.Assign})
			}
		}
	}
	if len(removed) > 0 {
		_ = u.saveUses(context.Background(), removed) // it fails only if the worker has exited, which the next call reports
	}
	filtered := wire.ReleaseRequest{Zero: request.Zero}
	for _, id := range request.Drop {
		if u.referenceCounts[id] > 0 {
			filtered.Zero = append(filtered.Zero, id)
		} else {
			filtered.Drop = append(filtered.Drop, id)
		}
	}
	return filtered
}

// A Reversal is the result of an undo or a restore.
type Reversal struct {
	// Changed are the sorted names of what was reverted.
	Changed []string
	// StoppedGroupCount is the number of task groups that had goroutines.
	StoppedGroupCount int
	// Unrestored are the variables that were not restored completely.
	Unrestored []wire.SavedVariable
	// IsDeferred is true if the values are restored only when a library call returns.
	IsDeferred bool
}

// PeekStep returns the step that Undo reverts. If there is none, its error is the reason.
func (u *UndoStack) PeekStep() (*UndoStep, error) {
	u.discardIfWorkerChanged()
	if len(u.steps) == 0 {
		return nil, errors.New(cmp.Or(u.stopReason, "no earlier cell changed anything"))
	}
	return u.steps[len(u.steps)-1], nil
}

// PrepareUndo precedes stepCount calls of Undo. It makes the first of them stop the goroutines of all those
// steps, which would otherwise keep the newer steps from restoring their variables.
func (u *UndoStack) PrepareUndo(stepCount int) {
	u.discardIfWorkerChanged()
	steps := u.steps[max(len(u.steps)-stepCount, 0):]
	for _, step := range steps {
		step.lastGroupID = steps[0].lastGroupID
	}
}

// Undo reverts the step that PeekStep returned. The current step must be empty; Undo ends it.
func (u *UndoStack) Undo(ctx context.Context) (Reversal, error) {
	step := u.steps[len(u.steps)-1]
	u.steps = slices.Delete(u.steps, len(u.steps)-1, len(u.steps))
	u.byteCount -= step.Bytes
	u.current = nil
	defer u.releaseBindings(&step.savepoint)
	return u.revert(ctx, &step.savepoint, maps.Clone(step.bindings), false)
}

// revert stops the task groups that are later than point, restores its values, and applies bindings.
// The values come first, because applying a type's old version migrates them to it.
func (u *UndoStack) revert(ctx context.Context, point *savepoint, bindings map[string]*check.Def, isCheckpoint bool) (Reversal, error) {
	reversal := Reversal{StoppedGroupCount: len(u.listRunningGroups(point.lastGroupID))}
	transaction := *point.transaction // the groups and conflicts belong to this rollback only
	for id := point.lastGroupID + 1; id <= u.session.LastGroupID(); id++ {
		transaction.AddGroup(id)
	}
	request := wire.RestoreRequest{Restore: transaction.snapshots, ListChanged: true}
	if isCheckpoint {
		transaction.snapshots = nil // end releases these
	}
	transaction.restoreEnvironment()
	reply, err := transaction.end(ctx, request)
	if err != nil {
		return reversal, err
	}
	reversal.Changed = u.listChangedNames(reply.Changed, bindings)
	reversal.Unrestored = transaction.ListUnrestorable()
	reversal.IsDeferred = reply.Deferred

	namespace := u.session.Namespace()
	if weak.Make(namespace.Get(check.LastResult)) != point.lastResult {
		bindings[check.LastResult] = nil
	}
	if point.needsCheck {
		return reversal, u.session.Apply(ctx, namespace.Rebind(bindings))
	}
	return reversal, u.session.Apply(ctx, namespace.ForkWithBindings(bindings))
}

// listRunningGroups returns the ids above lastGroupID of the task groups that have goroutines.
func (u *UndoStack) listRunningGroups(lastGroupID int) []int {
	return slices.DeleteFunc(u.session.ListLiveGroups(), func(id int) bool { return id <= lastGroupID })
}
