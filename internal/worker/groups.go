package worker

import (
	"maps"
	"slices"

	"gotestcell/internal/worker/taskgroup"
)

// The ids of the task groups that run no cell. A cell's id is positive; see also wire.TestGroupID.
const (
	initGroupID    = -1  // runs package initializers
	previewGroupID = -20 // runs String methods for inspection
	timingGroupID  = -21 // runs timed code
	flagGroupID    = -22 // runs the Set methods of flags
	// packageGroupIDLimit exceeds the ids of the task groups in listInitGroups, and no other id.
	packageGroupIDLimit = -100
)

// registerGroup stores group under id, so that a rollback can stop its goroutines and close its resources.
func (w *worker) registerGroup(id int, group *taskgroup.Group) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups[id] = group
}

// listRunningGroups returns the sorted ids of the groups that have goroutines, and deletes the other
// groups except the current one.
func (w *worker) listRunningGroups() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.groups, func(_ int, group *taskgroup.Group) bool {
		return !group.IsRunning() && (w.current == nil || group != w.current.Group)
	})
	var ids []int
	for id, group := range w.groups {
		if group.IsRunning() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
