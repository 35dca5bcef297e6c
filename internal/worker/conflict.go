package worker

import (
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// storedSnapshot is a snapshot, with the state of the task groups outside its transaction when it was taken.
type storedSnapshot struct {
	*snapshot.Snapshot
	variableIDs []string // parallel to Reports
	// requested are the variables of the request, including those that its cell allocates after savedAt.
	requested  []wire.Variable
	savedAt    time.Time
	background []groupRoots
	states     map[int]groupState
	// observation is nil if no outside goroutine can write the roots, or the platform has no execution marks.
	observation *observation
	// A checkpoint also covers the packages' variables that are registered later: extensions have their
	// first values. packageVariables are the ids of those that it covers, and nil for another snapshot.
	packageVariables map[string]bool
	extensions       []*storedSnapshot
	// watches are those of wire.SaveRequest.Watched, until the first restore.
	watches []variableWatch
}

// groupRoots are the variables that the task group with this id can access.
type groupRoots struct {
	id int
	snapshot.Accessor
	// otherOrigins identify the group's goroutines that cannot access them.
	otherOrigins []string
}

// selectState returns the state of the goroutines that can access the variables.
func (g groupRoots) selectState(states map[int]groupState) groupState {
	return states[g.id].omitOrigins(g.otherOrigins)
}

// resolveGroups looks up the variables of groups. It adds the groups of packages' initializers.
func (w *worker) resolveGroups(groups []wire.GroupAccess) (resolved []groupRoots) {
	for _, group := range groups {
		exclusive := w.listRoots(slices.Concat(group.Exclusive, w.process.listPackageVariables(group.Packages)))
		accessor := snapshot.Accessor{Exclusive: append(exclusive, listStoredRoots(group.StoredValues)...), Read: w.listRoots(group.Read)}
		resolved = append(resolved, groupRoots{group.GroupID, accessor, group.OtherOrigins})
	}
	for _, group := range w.process.listInitGroups() {
		if roots := w.listRoots(w.process.listPackageVariables(group.importPaths)); len(roots) > 0 {
			resolved = append(resolved, groupRoots{id: group.id, Accessor: snapshot.Accessor{Exclusive: roots}})
		}
	}
	return resolved
}

func listGroupIDs(groups []groupRoots) (ids []int) {
	for _, group := range groups {
		ids = append(ids, group.id)
	}
	return ids
}

// takeSnapshot saves roots, except the memory of the background groups that are running.
func takeSnapshot(roots []snapshot.Root, background []groupRoots, base snapshot.Options, refine refiner) (*storedSnapshot, error) {
	if len(roots) == 0 {
		background = nil
	}
	stored := &storedSnapshot{background: background}
	trySave := func(limit int64) (err error) {
		stored.observeForSave(roots, refine, func(groups []groupRoots, states map[int]groupState) {
			options := base
			options.Limit = limit
			options.Concurrent = slices.Clone(base.Concurrent)
			for _, group := range groups {
				group.IsRunning = group.selectState(states).isRunning
				if group.IsRunning {
					options.Concurrent = append(options.Concurrent, group.ListRoots()...)
				}
			}
			stored.states = states
			stored.Snapshot, err = snapshot.Save(roots, options)
		})
		return err
	}
	err := trySave(base.Limit)
	if base.Limit != 0 || len(background) == 0 {
		return stored, err
	}
	// Available memory cannot be measured while the world is stopped.
	if err != nil {
		err = trySave(snapshot.GetUsableMemory())
	}
	if err != nil {
		debug.FreeOSMemory()
		err = trySave(snapshot.GetUsableMemory())
	}
	return stored, err
}

// listAccessors returns the variables of each of groups that has run since s was taken. states has their current state.
func (s *storedSnapshot) listAccessors(groups []groupRoots, states map[int]groupState) (accessors []snapshot.Accessor) {
	for _, group := range groups {
		if state := group.selectState(states); state.hasRunSince(group.selectState(s.states)) {
			group.IsRunning = state.isRunning
			if s.observation == nil { // s may precede the observation of a later snapshot
				group.Unused = nil
			}
			accessors = append(accessors, group.Accessor)
		}
	}
	return accessors
}

// listOutsideGroups returns the task groups outside the transaction that request ends, whose snapshots are given.
func (w *worker) listOutsideGroups(snapshots []*storedSnapshot, request wire.RestoreRequest) []groupRoots {
	// A group may have exited since a snapshot, and its variables may have changed.
	groups := w.resolveGroups(request.Background)
	for _, stored := range snapshots {
		groups = append(groups, stored.background...)
	}
	return slices.DeleteFunc(groups, func(group groupRoots) bool { return slices.Contains(request.StopGroups, group.id) })
}

// listSharedPointers returns the pointers to the variables that request leaves, because an outside goroutine
// that can write them has run.
func (s *snapshotStore) listSharedPointers(request wire.RestoreRequest) (pointers []reflect.Value) {
	var snapshots []*storedSnapshot
	s.mu.Lock()
	for _, id := range request.Restore {
		if stored := s.snapshots[id]; stored != nil {
			snapshots = append(snapshots, stored)
		}
	}
	s.mu.Unlock()
	s.worker.observeForRestore(snapshots, request, func(groups []groupRoots, states map[int]groupState) {
		for _, stored := range snapshots {
			for _, accessor := range stored.listAccessors(groups, states) {
				for _, root := range accessor.ListWritten() {
					pointers = append(pointers, root.Pointer)
				}
			}
		}
	})
	return pointers
}

// excludeConflicts returns the view of s without the memory of the groups that have run since it was
// taken, and the variables that keep a change for that reason. states has the current state of groups.
func (s *storedSnapshot) excludeConflicts(groups []groupRoots, states map[int]groupState) (*snapshot.Snapshot, []wire.SavedVariable) {
	view, indexes := s.Exclude(s.listAccessors(groups, states))
	var conflicts []wire.SavedVariable
	for _, i := range indexes {
		conflicts = append(conflicts, newConflict(s.Reports[i].Name, s.variableIDs[i]))
	}
	for _, i := range s.ListLostRoots() {
		conflicts = append(conflicts, wire.SavedVariable{Name: s.Reports[i].Name, ID: s.variableIDs[i], SkipReasons: []string{string(snapshot.LostMapping)}})
	}
	return view, conflicts
}

// newConflict describes a variable, or a part of the process state, that keeps the write of an outside goroutine.
func newConflict(name, variableID string) wire.SavedVariable {
	return wire.SavedVariable{Name: name, ID: variableID, SkipReasons: []string{wire.ConcurrentlyWritten}}
}

// applySnapshots restores snapshots, newest first, as request specifies. stopped are the task groups of
// request.StopGroups.
func (w *worker) applySnapshots(snapshots []*storedSnapshot, request wire.RestoreRequest, stopped ...*taskgroup.Group) (reply wire.RestoreReply) {
	blocked := slices.DeleteFunc(slices.Clone(stopped), func(group *taskgroup.Group) bool { return !group.IsRunning() })
	kept := w.listPointers(request.Keep)
	w.observeForRestore(snapshots, request, func(groups []groupRoots, states map[int]groupState) {
		for _, stored := range slices.Backward(snapshots) {
			view, conflicts := stored.excludeConflicts(groups, states)
			reply.Conflicts = append(reply.Conflicts, conflicts...)
			view.Detach(kept...)
			if request.ListChanged {
				reply.Changed = append(reply.Changed, view.ListChangedRoots()...)
			}
			for _, group := range blocked {
				isRestored := view.NewRestorePredicate()
				snapshot.Pause(func() { group.AbortSyncWaits(isRestored) })
			}
			view.Restore()
		}
	})
	slices.Sort(reply.Changed)
	reply.Changed = slices.Compact(reply.Changed)
	return reply
}
