package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/procstate"
)

// diff implements wire.Diff. Its error is always nil.
func (s *snapshotStore) diff(_ context.Context, request wire.DiffRequest) (wire.DiffReply, error) {
	var reply wire.DiffReply
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, state := range s.worker.process.listStates(request.Snapshots...) {
		state.ForEachChange(func(change procstate.Change) { reply.Changed = append(reply.Changed, change.Name) })
	}
	for _, id := range request.Snapshots {
		stored := s.snapshots[id]
		if stored == nil {
			continue
		}
		// Whichever goroutine has changed a scalar, the cell is a step, so that needs no pause.
		names := stored.ListChangedScalars()
		reply.Changed = append(reply.Changed, names...)
		if len(names) == 0 {
			s.compareSnapshot(stored, request, &reply)
		}
		if len(names) == 0 || len(stored.requested) > len(stored.Reports) { // the cell may have stored a pointer
			s.updateOverflows(stored, reply.ReplacedBytes, request.Limit)
		}
	}
	return reply, nil
}

// compareSnapshot adds the changes since stored to reply. s.mu must be held.
func (s *snapshotStore) compareSnapshot(stored *storedSnapshot, request wire.DiffRequest, reply *wire.DiffReply) {
	if len(stored.Reports) == 0 {
		return
	}
	groups := slices.Concat(stored.background, s.worker.resolveGroups(request.Background))
	backgroundGroups.observe(listGroupIDs(groups), func(states map[int]groupState) {
		view, conflicts := stored.excludeConflicts(groups, states)
		for _, conflict := range conflicts {
			reply.Changed = append(reply.Changed, conflict.Name)
		}
		reply.Changed = append(reply.Changed, view.ListChangedRoots()...)
		reply.ReplacedBytes += view.MeasureReplaced(request.Limit)
	})
}

const (
	// minMeasuredRunTime is less than a cell needs to build a graph whose traversal a user would notice.
	minMeasuredRunTime = 5 * time.Millisecond
	// minCutBytes is the size of the replaced values from which a cell may have made a large graph fit the budget.
	minCutBytes = 64 << 10
)

// updateOverflows follows the cell of stored, which has replaced values of replacedBytes. It finds in the
// background whether that cell has made a variable exceed limit. s.mu must be held.
func (s *snapshotStore) updateOverflows(stored *storedSnapshot, replacedBytes, limit int64) {
	if replacedBytes >= minCutBytes {
		s.overflows.Clear()
	}
	if time.Since(stored.savedAt) >= minMeasuredRunTime && s.worker.isQuiescent() {
		s.overflows.StartMeasurement(s.worker.listRoots(stored.requested), limit)
	}
}

// saveInverse implements wire.SaveInverse.
func (s *snapshotStore) saveInverse(_ context.Context, request wire.InverseRequest) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	source := s.snapshots[request.Source]
	if source == nil {
		return 0, fmt.Errorf("cannot invert snapshot %d: it was released, or taken by a previous worker", request.Source)
	}
	inverse := &storedSnapshot{variableIDs: source.variableIDs, background: s.worker.resolveGroups(request.Background)}
	var byteCount int64
	backgroundGroups.observe(listGroupIDs(inverse.background), func(states map[int]groupState) {
		inverse.states = states
		inverse.Snapshot, byteCount = source.SaveInverse()
	})
	s.snapshots[request.ID] = inverse
	return byteCount, nil
}
