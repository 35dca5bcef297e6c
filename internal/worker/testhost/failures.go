package testhost

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// This file records the failures that do not unwind a test: a recovered assertion, a fault in another
// task group, and a failure after the test's end.

// runningTest is nil between tests.
var runningTest atomic.Pointer[TestRun]

// recordedAssertion is a failed assertion whose panic has not been reported as a fault.
type recordedAssertion struct {
	assertion *rt.Assertion
	fault     wire.TestFault
}

// maxRecordedAssertions bounds the recovered assertions of one test.
const maxRecordedAssertions = 10

// RecordAssertion fails the test that the calling goroutine belongs to, or else the running test, with the
// panic of assertion. It reports false if there is neither.
func RecordAssertion(assertion *rt.Assertion, panicFault *taskgroup.Fault) bool {
	if ended := findEndedTest(); ended != nil {
		return ended.recordFault(nil, panicFault)
	}
	r := runningTest.Load()
	if r == nil {
		return false
	}
	fault := wire.TestFault{Test: r.getTestName(r.getCurrentTest()), Fault: *r.convertFault(panicFault)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended && !r.Group.IsStopped() && len(r.lateFaults) == 0 {
		r.lateFaults = append(r.lateFaults, fault)
	} else if len(r.assertions) < maxRecordedAssertions {
		r.assertions = append(r.assertions, recordedAssertion{assertion, fault})
	}
	return true
}

// FailRunningTest fails and stops the running test because of fault, which occurred outside its task
// group and would have terminated a test binary. It reports false if no test is running.
func FailRunningTest(fault *taskgroup.Fault) bool {
	r := runningTest.Load()
	if r == nil || !r.recordFault(nil, fault) {
		return false
	}
	r.Group.Stop()
	return true
}

// isLateLogCall reports whether fault is the panic of package testing for a call that only logs, on a
// test that has completed.
func isLateLogCall(fault *taskgroup.Fault) bool {
	text, _ := fault.Value.(string)
	if !strings.Contains(text, " after ") || !strings.Contains(text, " has completed") {
		return false
	}
	for frame := range goruntime.IterateFrames(fault.Stack) {
		method, isMethod := strings.CutPrefix(frame.Function, "testing.(*common).")
		if isMethod && slices.Contains([]string{"Error", "Errorf", "Fatal", "Fatalf", "Fail"}, method) {
			return false
		}
	}
	return true
}

// maxPassedRuns bounds the passed tests that are monitored for a late failure.
const maxPassedRuns = 1024

var (
	endedMu goruntime.UntrackedMutex
	// passedRuns are the latest tests that passed. unstoppedRuns and retainedRuns are those whose task
	// group is not stopped, before and after StopEndedTests. All are guarded by endedMu.
	passedRuns, unstoppedRuns, retainedRuns []*TestRun
)

// monitorPassedRun watches r, which has just passed, for a late failure.
func monitorPassedRun(r *TestRun) {
	endedMu.Lock()
	defer endedMu.Unlock()
	passedRuns = append(slices.Delete(passedRuns, 0, max(0, len(passedRuns)+1-maxPassedRuns)), r)
}

func deferStop(r *TestRun) {
	endedMu.Lock()
	defer endedMu.Unlock()
	unstoppedRuns = append(unstoppedRuns, r)
}

// StopEndedTests implements wire.StopTests.
func StopEndedTests(ctx context.Context) {
	endedMu.Lock()
	runs := slices.Clone(unstoppedRuns)
	endedMu.Unlock()
	for _, r := range runs {
		r.retainOrStop(ctx)
	}
	endedMu.Lock()
	defer endedMu.Unlock()
	unstoppedRuns = nil
}

// retainOrStop waits for a late failure. It then stops the goroutines of r, unless they may still fail
// it and can run until its deadline. It reports whether it stopped one that could have failed r.
func (r *TestRun) retainOrStop(ctx context.Context) (stoppedGoroutine bool) {
	idle := r.Group.Idle()
	if r.request.AwaitsTimers {
		idle = nil
	}
	r.waitForLateFailure(ctx, idle, r.lateDeadline)
	canFail := r.request.AwaitsGoroutines && !r.lateDeadline.IsZero() && !r.hasFailedLate()
	isRunning := r.Group.IsRunning()
	mayRun := isRunning || r.request.AwaitsTimers || r.request.KeepsGoroutines
	if !canFail || !mayRun || r.request.RetentionKey == "" || ctx.Err() != nil || r.HasOpenResources() {
		defer r.stopGoroutines()
		if !canFail || !isRunning || !r.request.FailsExplicitly {
			return false
		}
		if r.request.Fuzz == nil {
			r.waitForLateFailure(ctx, r.Group.Idle(), r.lateDeadline.Add(stopDelay))
		}
		return r.Group.IsRunning() && !r.hasFailedLate()
	}
	endedMu.Lock()
	defer endedMu.Unlock()
	retainedRuns = append(retainedRuns, r)
	time.AfterFunc(time.Until(r.deadline), func() {
		stopRetainedRuns(func(other *TestRun) bool { return other == r })
	})
	return false
}

// stopRetainedRuns stops the goroutines of the retained runs for which isSelected is true.
func stopRetainedRuns(isSelected func(*TestRun) bool) {
	endedMu.Lock()
	selected := slices.DeleteFunc(slices.Clone(retainedRuns), func(r *TestRun) bool { return !isSelected(r) })
	retainedRuns = slices.DeleteFunc(retainedRuns, isSelected)
	endedMu.Unlock()
	for _, r := range selected {
		r.stopGoroutines()
	}
}

// lateFailureTimeout is how long after its end a test's cell waits for a goroutine or timer to fail it.
const lateFailureTimeout = time.Second

// stopDelay extends lateFailureTimeout for a running goroutine that cannot be retained.
const stopDelay = 4 * time.Second

// waitForLateFailure waits until r has failed, idle is closed, or deadline has passed.
func (r *TestRun) waitForLateFailure(ctx context.Context, idle <-chan struct{}, deadline time.Time) {
	const pollInterval = 5 * time.Millisecond
	for r.request.AwaitsGoroutines && time.Now().Before(deadline) && !r.hasFailedLate() {
		select {
		case <-idle:
			return
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
	}
}

// MayHaveLateFailures reports whether TakeLateFailures would return any, or can before more code is run.
func MayHaveLateFailures() bool {
	endedMu.Lock()
	defer endedMu.Unlock()
	return len(retainedRuns) > 0 || slices.ContainsFunc(passedRuns, (*TestRun).hasFailedLate)
}

// TakeLateFailures returns the tests that passed and have failed since, each only once.
func TakeLateFailures() (failures []wire.LateFailure) {
	endedMu.Lock()
	defer endedMu.Unlock()
	passedRuns = slices.DeleteFunc(passedRuns, func(r *TestRun) bool {
		if !r.hasFailedLate() {
			return false
		}
		failures = append(failures, r.describeLateFailure())
		return true
	})
	return failures
}

func (r *TestRun) hasFailedLate() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lateFaults) > 0 || (r.root != nil && r.root.Failed())
}

func (r *TestRun) describeLateFailure() wire.LateFailure {
	r.mu.Lock()
	defer r.mu.Unlock()
	failure := wire.LateFailure{RunID: r.request.RunID, Faults: r.lateFaults}
	for _, id := range slices.Sorted(maps.Keys(r.tests)) {
		if t := r.tests[id]; t != nil {
			failure.Output += goruntime.TakeTestOutput(t)
		}
	}
	return failure
}

// findEndedTest returns the earlier test whose task group has the calling goroutine, or nil.
func findEndedTest() *TestRun {
	group := taskgroup.Current()
	endedMu.Lock()
	defer endedMu.Unlock()
	for _, r := range slices.Concat(unstoppedRuns, retainedRuns) {
		if r.Group == group {
			return r
		}
	}
	return nil
}

// IsRetainedGoroutine reports whether the caller belongs to a test that continues after its cell.
func IsRetainedGoroutine() bool {
	label := goruntime.GetLabel()
	endedMu.Lock()
	defer endedMu.Unlock()
	return slices.ContainsFunc(retainedRuns, func(r *TestRun) bool { return r.Group.GetLabel() == label })
}
