package worker

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/testhost"
)

// currentFuzzRun is the run in progress, or nil.
var currentFuzzRun atomic.Pointer[testhost.FuzzRun]

func getFuzzProgress(context.Context, wire.None) (progress wire.FuzzProgress, _ error) {
	if run := currentFuzzRun.Load(); run != nil {
		progress = run.GetProgress()
	}
	return progress, nil
}

// fuzzTest is runTest for a request with Fuzz.
func (w *worker) fuzzTest(ctx context.Context, request wire.TestRequest, fn any) (wire.TestOutcome, error) {
	fuzzTest, ok := fn.(func(*testing.F))
	if !ok {
		return wire.TestOutcome{}, fmt.Errorf("cannot fuzz %s: expected func(*testing.F), got type %T", request.Name, fn)
	}
	run := testhost.NewFuzzRun(request, convertFault)
	run.SaveVariables = func() func() { return w.snapshots.saveRepeatable(ctx, request.Fuzz.InputWrites) }
	currentFuzzRun.Store(run)
	defer currentFuzzRun.Store(nil)
	w.registerGroup(wire.TestGroupID, run.Group)
	defer redirectToProbedMethods()()
	defer w.redirectToProbedFuncs()()
	rt.ProbedFuncs = nil // the next run may have other versions of the packages
	outcome, err := run.Fuzz(ctx, fuzzTest)
	return wire.TestOutcome{Fuzz: outcome}, err
}

// saveRepeatable takes a snapshot that only restore refers to. restore does nothing if request is
// nil or the snapshot is too large.
func (s *snapshotStore) saveRepeatable(ctx context.Context, request *wire.SaveRequest) (restore func()) {
	if request == nil {
		return func() {}
	}
	if reply, _ := s.save(ctx, *request); reply.TooLarge != "" {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshots := []*storedSnapshot{s.snapshots[request.ID]}
	delete(s.snapshots, request.ID)
	return func() { s.worker.applySnapshots(snapshots, wire.RestoreRequest{}) }
}
