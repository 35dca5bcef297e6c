package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// snapshotStore holds snapshots by id, and serves the operations of transactions.
type snapshotStore struct {
	worker *worker

	mu        sync.Mutex
	snapshots map[wire.SnapshotID]*storedSnapshot // guarded by mu
	overflows snapshot.OverflowCache              // guarded by mu
	// checkpointIDs are the snapshots that extendCheckpoints extends, and may have been released. Guarded by mu.
	checkpointIDs []wire.SnapshotID
	// deferred has a channel for each deferred restore, closed when it has finished. Guarded by mu.
	deferred []chan struct{}
}

func (w *worker) registerSnapshotHandlers() {
	w.snapshots = &snapshotStore{worker: w, snapshots: map[wire.SnapshotID]*storedSnapshot{}}
	w.conn.Handle(wire.Save, w.snapshots.save)
	w.conn.Handle(wire.Diff, w.snapshots.diff)
	w.conn.Handle(wire.SaveInverse, w.snapshots.saveInverse)
	w.conn.Handle(wire.Restore, w.snapshots.restore)
	w.conn.Handle(wire.WaitForRestores, w.snapshots.waitForRestores)
}

// save takes a snapshot and stores it under request.ID. Its error is always nil.
func (s *snapshotStore) save(_ context.Context, request wire.SaveRequest) (wire.SaveReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	canNarrow := len(request.Paths) > 0
	if request.Process != nil {
		s.worker.process.save(request)
		packageVariables := s.worker.process.listPackageVariables(request.Process.Packages)
		request.Deep = slices.Concat(request.Deep, packageVariables)
		canNarrow = canNarrow && len(packageVariables)+len(request.Process.StoredValues) == 0
	}
	var roots []snapshot.Root
	var variableIDs []string // parallel to roots
	for i, variable := range slices.Concat(request.Deep, request.Shallow) {
		if pointer, ok := s.worker.lookupVariable(variable); ok {
			isWatched := request.Process != nil && slices.Contains(request.Watched, variable)
			roots = append(roots, snapshot.Root{Name: variable.Name, Pointer: pointer, Shallow: i >= len(request.Deep), IsWatched: isWatched})
			variableIDs = append(variableIDs, variable.ID)
		}
	}
	if request.Process != nil {
		for _, root := range listStoredRoots(request.Process.StoredValues) {
			roots = append(roots, root)
			variableIDs = append(variableIDs, root.Name)
		}
	}
	options := snapshot.Options{Limit: request.Limit, Concurrent: s.worker.listRoots(request.Concurrent)}
	options.IsQuiescent = s.worker.isQuiescent()
	if request.Limit > 0 {
		options.Overflows = &s.overflows
		if !canNarrow {
			s.overflows.FinishMeasurement(roots)
		}
		if !s.overflows.IsEmpty() || (!canNarrow && len(request.Deep) > 0) { // a small write reads no statistics
			s.overflows.Expire()
		}
	}
	if canNarrow {
		options.Paths = request.Paths
		options.PathVariables = s.worker.resolvePathVariables(request.Paths)
	}
	saved, err := takeSnapshot(roots, s.worker.resolveGroups(request.Background), options, s.worker.getRefiner(request.CanRefine))
	if tooLarge, ok := errors.AsType[*snapshot.TooLargeError](err); ok {
		s.overflows.Expire()
		s.worker.process.release([]wire.SnapshotID{request.ID})
		return wire.SaveReply{TooLarge: tooLarge.Error()}, nil
	}
	saved.variableIDs = variableIDs
	saved.requested = slices.Concat(request.Deep, request.Shallow)
	saved.savedAt = time.Now()
	saved.watches = s.worker.process.startWatches(roots, saved)
	if request.Process != nil && request.Process.IncludesAllStandard {
		saved.packageVariables = map[string]bool{}
		for _, id := range variableIDs {
			saved.packageVariables[id] = true
		}
		s.checkpointIDs = append(s.checkpointIDs, request.ID)
	}
	var reply wire.SaveReply
	for i, report := range saved.Reports {
		variable := wire.SavedVariable{Name: report.Name, ID: variableIDs[i], Bytes: report.Bytes}
		for _, reason := range report.SkipReasons {
			if reason != snapshot.PackageState || !isTargetSaved(roots[i], roots) {
				variable.SkipReasons = append(variable.SkipReasons, string(reason))
			}
		}
		reply.Variables = append(reply.Variables, variable)
	}
	s.snapshots[request.ID] = saved
	return reply, nil
}

// isQuiescent reports whether no goroutine can run notebook code.
func (w *worker) isQuiescent() bool {
	return !snapshot.HasBackgroundGoroutines.Load() && len(w.listRunningGroups()) == 0
}

// resolvePathVariables returns the pointer to each allocated variable that paths name. A snapshot cannot look
// them up itself, since a paused goroutine may hold the lock of the symbol table.
func (w *worker) resolvePathVariables(paths []wire.WritePath) map[wire.Variable]reflect.Value {
	pointers := map[wire.Variable]reflect.Value{}
	addVariable := func(variable wire.Variable) {
		if pointer, ok := w.lookupVariable(variable); ok {
			pointers[variable] = pointer
		}
	}
	for _, path := range paths {
		addVariable(path.Root)
		for _, step := range path.Steps {
			if step.Variable != nil {
				addVariable(*step.Variable)
			}
		}
	}
	return pointers
}

// isTargetSaved reports whether the first word of variable points to one of roots, or to the process state.
func isTargetSaved(variable snapshot.Root, roots []snapshot.Root) bool {
	target := *(*unsafe.Pointer)(variable.Pointer.UnsafePointer())
	return procstate.HasAddress(target) || slices.ContainsFunc(roots, func(root snapshot.Root) bool { return root.Pointer.UnsafePointer() == target })
}

func (s *snapshotStore) restore(_ context.Context, request wire.RestoreRequest) (wire.RestoreReply, error) {
	stopped := s.stopGroups(request.StopGroups)
	resourceRollback := s.worker.process.newResourceRollback(request)
	if resourceRollback != nil {
		resourceRollback.Begin()
	}
	processReply := s.worker.process.restore(request)
	s.worker.process.release(request.Release)
	s.mu.Lock()
	defer s.mu.Unlock()
	if request.ListChanged { // as for an undo, which may shrink any graph
		s.overflows.Clear()
	}
	var snapshots []*storedSnapshot
	for _, id := range request.Restore {
		saved := s.snapshots[id]
		if saved == nil {
			return wire.RestoreReply{}, fmt.Errorf("cannot restore snapshot %d: it was released, or taken by a previous worker", id)
		}
		snapshots = append(append(snapshots, saved), saved.extensions...)
	}
	for _, id := range request.Release {
		delete(s.snapshots, id)
	}
	if len(snapshots) == 0 {
		return wire.RestoreReply{}, nil
	}
	if !slices.ContainsFunc(stopped, (*taskgroup.Group).IsComputing) {
		reply := s.worker.applySnapshots(snapshots, request, stopped...)
		reply.UnchangedIDs = endWatches(snapshots)
		if resourceRollback != nil {
			reply.Conflicts = append(reply.Conflicts, resourceRollback.End(len(reply.Conflicts) == 0 && s.discardsAllWrites(snapshots, request))...)
		}
		if s.worker.process.interceptsCleanups {
			reply.UnchangedIDs = append(reply.UnchangedIDs, wire.CleanupStopID)
		}
		reply.Changed = append(reply.Changed, processReply.Changed...)
		reply.Conflicts = append(reply.Conflicts, processReply.Conflicts...)
		return reply, nil
	}

	if resourceRollback != nil {
		processReply.Conflicts = append(processReply.Conflicts, resourceRollback.End(false)...)
	}

	// A goroutine inside a library call may still write the saved memory, so restore after it.
	request.CanRefine = false
	done := make(chan struct{})
	s.deferred = append(s.deferred, done)
	go func() {
		defer close(done)
		goruntime.BeginIgnoreAccesses()
		defer goruntime.EndIgnoreAccesses()
		for slices.ContainsFunc(stopped, (*taskgroup.Group).IsComputing) {
			waitForGroups(stopped...)
			time.Sleep(time.Millisecond)
		}
		s.worker.applySnapshots(snapshots, request, stopped...)
		endWatches(snapshots)
	}()
	return wire.RestoreReply{Deferred: true, Conflicts: processReply.Conflicts}, nil
}

// discardsAllWrites reports whether snapshots, those of request, omit no memory of a running goroutine, and whether no
// later request can return to the state that request replaces. s.mu must be held.
func (s *snapshotStore) discardsAllWrites(snapshots []*storedSnapshot, request wire.RestoreRequest) bool {
	isLaterCheckpoint := func(id wire.SnapshotID) bool { return id >= request.Restore[0] && s.snapshots[id] != nil }
	isPartial := func(report snapshot.Report) bool {
		return slices.Contains(report.SkipReasons, snapshot.ConcurrentlyWritten)
	}
	hasPartial := func(stored *storedSnapshot) bool { return slices.ContainsFunc(stored.Reports, isPartial) }
	return !slices.ContainsFunc(s.checkpointIDs, isLaterCheckpoint) && !slices.ContainsFunc(snapshots, hasPartial)
}

// stopGroups stops the task groups with these ids, and returns them. A goroutine that is still
// inside a library call after the grace period skips its deferred calls, which would otherwise run
// after the rollback.
func (s *snapshotStore) stopGroups(ids []int) (stopped []*taskgroup.Group) {
	s.worker.mu.Lock()
	for _, id := range ids {
		if group := s.worker.groups[id]; group != nil {
			group.Stop()
			stopped = append(stopped, group)
		}
	}
	s.worker.mu.Unlock()
	if len(stopped) > 0 && !waitForGroups(stopped...) {
		for _, group := range stopped {
			group.Kill()
		}
	}
	return stopped
}

func (s *snapshotStore) waitForRestores(ctx context.Context, _ wire.None) (wire.None, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.deferred) > 0 {
		select {
		case <-s.deferred[0]:
			s.deferred = s.deferred[1:]
		case <-ctx.Done():
			return wire.None{}, ctx.Err()
		}
	}
	return wire.None{}, nil
}
