package worker

import (
	"context"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
	"gotestcell/internal/worker/testhost"
)

func (w *worker) registerTestHandlers() {
	w.conn.Handle(wire.RunTest, w.runTest)
	w.conn.Handle(wire.GetFuzzProgress, getFuzzProgress)
	w.conn.Handle(wire.StopTests, stopTests)
}

func stopTests(ctx context.Context, _ wire.None) (wire.None, error) {
	testhost.StopEndedTests(ctx)
	return wire.None{}, nil
}

// ReportAssertion implements rt.Host.
func (w *worker) ReportAssertion(assertion *rt.Assertion) {
	fault := taskgroup.NewPanicFault(assertion)
	if !testhost.RecordAssertion(assertion, fault) {
		notifyKernel(w.conn, wire.ReportAssertion, *convertFault(fault))
	}
}

func (w *worker) runTest(ctx context.Context, request wire.TestRequest) (wire.TestOutcome, error) {
	w.process.resources.CollectOrphans()
	fn := w.LookupFunction(request.Symbol)
	if request.Fuzz != nil {
		return w.fuzzTest(ctx, request, fn)
	}
	run := testhost.New(request, convertFault)
	run.HasOpenResources = func() bool { return w.process.resources.HasOpen(wire.TestGroupID) }
	w.registerGroup(wire.TestGroupID, run.Group)
	goruntime.ExemptFromMarks(run.Group.GetLabel())
	outcome, err := run.Execute(ctx, fn)
	if !run.Group.IsStopped() {
		w.mu.Lock()
		delete(w.groups, wire.TestGroupID)
		w.mu.Unlock()
	}
	return outcome, err
}
