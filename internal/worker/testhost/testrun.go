// Package testhost runs one test function at a time under the real package testing, inside a
// process that has to outlive it.
//
// A TestRun calls package testing's driver with a suite of one function, in a task group of its own. It
// wraps that function and each callback, so that a panic or an exit becomes a failure. It then waits for
// the driver, a fault, the timeout or an interrupt, and stops the group. The goroutines of a test that
// passed can be retained, so that a later failure is still attributed to it.
package testhost

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/debughost"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/taskgroup"
)

// gracePeriod is how long a stopped test has to begin its cleanups before it counts as abandoned.
const gracePeriod = 250 * time.Millisecond

// TestRun is one execution of a top-level test, with its subtests and goroutines.
type TestRun struct {
	// continueBatch, which only a FuzzRun sets, ends an input that passed, and returns the next one or nil.
	continueBatch func(*testing.T) []any

	// HasOpenResources, which a request with a RetentionKey needs, reports whether the rollback would close
	// something that the test opened.
	HasOpenResources func() bool

	Group        *taskgroup.Group
	request      wire.TestRequest
	convertFault func(*taskgroup.Fault) *wire.Fault
	deadline     time.Time
	// lateDeadline ends the wait for a failure after the test's end.
	lateDeadline time.Time
	// finished is closed when package testing has returned, or is blocked permanently.
	finished     chan struct{}
	markFinished func()

	// mu guards the fields below.
	mu      goruntime.UntrackedMutex
	ended   bool
	outcome wire.TestOutcome
	// tests is keyed by the id of the goroutine that runs the test and its cleanups.
	tests map[uint64]testing.TB
	// root is the top-level test, or nil for a benchmark or example.
	root       testing.TB
	assertions []recordedAssertion
	// lateFaults occurred after the run ended, and before its task group was stopped.
	lateFaults []wire.TestFault
}

// New returns a TestRun for request. It calls convertFault as each fault occurs, before the fault's
// value can change.
func New(request wire.TestRequest, convertFault func(*taskgroup.Fault) *wire.Fault) *TestRun {
	r := &TestRun{request: request, convertFault: convertFault, finished: make(chan struct{}), tests: map[uint64]testing.TB{}}
	r.markFinished = sync.OnceFunc(func() { close(r.finished) })
	r.Group = taskgroup.New(taskgroup.Options{AlwaysUnwind: true, Guard: r.wrapCallback, OnFault: func(fault *taskgroup.Fault) {
		if r.recordFault(r.getCurrentTest(), fault) {
			r.Group.Stop()
		}
	}})
	return r
}

// Execute runs fn until it returns, the timeout elapses or ctx is canceled. It then stops the test's
// goroutines, unless fn returned and the request has KeepsGoroutines or a RetentionKey.
func (r *TestRun) Execute(ctx context.Context, fn any) (wire.TestOutcome, error) {
	if err := goruntime.VerifyTestingFields(); err != nil {
		return wire.TestOutcome{}, err
	}
	runDriver, err := r.newDriver(fn)
	if err != nil {
		return wire.TestOutcome{}, err
	}
	exitTestMode, err := enterTestMode(r.request.Flags)
	if err != nil {
		return wire.TestOutcome{}, err
	}
	defer exitTestMode()
	stopRetainedRuns(func(old *TestRun) bool { return old.request.RetentionKey == r.request.RetentionKey })
	runningTest.Store(r)
	defer runningTest.Store(nil)
	start := time.Now()
	r.deadline = start.Add(r.request.Timeout)
	if goruntime.IsRaceEnabled {
		go r.limitRaceReports(goruntime.CountRaces())
	}
	timedOut, cancelTimeout := debughost.StartTimeout(r.request.Timeout)
	defer cancelTimeout()
	// Package testing's goroutines inherit the group; this member keeps it alive for them.
	r.Group.Go(func() {
		go func() {
			defer r.markFinished()
			runDriver()
		}()
		<-r.finished
	})
	select {
	case <-r.finished:
	case <-r.Group.Done():
	case <-ctx.Done():
	case <-timedOut:
		r.updateOutcome(func(outcome *wire.TestOutcome) { outcome.TimedOut = true })
	}
	duration := time.Since(start)
	stopped := r.Group.IsStopped() || !isClosed(r.finished)
	if stopped {
		r.Group.AbortAccepts()
		r.stopGoroutines()
	}
	outcome := r.endRun(duration, stopped)
	if !outcome.Failed {
		r.lateDeadline = time.Now().Add(lateFailureTimeout)
		monitorPassedRun(r)
	}
	if !stopped && goruntime.IsRaceEnabled {
		// A goroutine that the test did not wait for may still race. go test -race also waits before it exits.
		taskgroup.WaitForExit(gracePeriod, r.Group)
	}
	if !stopped && r.request.KeepsGoroutines {
		deferStop(r)
	} else if !stopped {
		outcome.StoppedGoroutine = r.retainOrStop(ctx)
	}
	outcome.Abandoned = r.Group.IsStopped() && r.Group.IsRunning()
	return outcome, nil
}

func (r *TestRun) stopGoroutines() {
	r.Group.Stop()
	taskgroup.WaitForExit(gracePeriod, r.Group)
}

// endRun returns the outcome. stopped is true if the test did not return by itself.
func (r *TestRun) endRun(duration time.Duration, stopped bool) wire.TestOutcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	if isClosed(r.finished) {
		for _, t := range r.tests {
			goruntime.SilenceTest(t)
		}
	}
	outcome := r.outcome
	outcome.Duration = duration
	for _, recovered := range r.assertions {
		outcome.Faults = append(outcome.Faults, recovered.fault)
	}
	outcome.Failed = outcome.Failed || stopped || outcome.TimedOut || len(outcome.Faults) > 0
	return outcome
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// newDriver returns a function that runs fn as a test, fuzz target, benchmark or example, according to
// its type.
func (r *TestRun) newDriver(fn any) (func(), error) {
	var suite suite
	name := r.request.Name
	switch fn := fn.(type) {
	case func(wire.ShowFunc):
		return func() { r.runRecovering(nil, func() { fn(r.recordDoctestStep) }) }, nil
	case func():
		if r.request.Bare {
			return func() { r.runRecovering(nil, fn) }, nil
		}
		return r.newDriver(func(*testing.T) { fn() })
	case func(*testing.T):
		suite.tests = []testing.InternalTest{{Name: name, F: wrapTopLevelTest(r, fn)}}
	case func(*testing.F):
		suite.fuzz = []testing.InternalFuzzTarget{{Name: name, Fn: wrapTopLevelTest(r, fn)}}
	case func(*testing.B):
		suite.benchmarks = []testing.InternalBenchmark{{Name: name, F: wrapTest(r, fn)}}
	default:
		return nil, fmt.Errorf("cannot run %s: expected a test function, got type %T", name, fn)
	}
	return func() {
		failed := !suite.runTests()
		if goruntime.CountRaces() > 0 { // package testing then fails every later suite of the process
			failed = slices.ContainsFunc(r.listTests(), testing.TB.Failed)
		}
		r.updateOutcome(func(outcome *wire.TestOutcome) { outcome.Failed = failed })
	}, nil
}

// listTests returns the tests and subtests that have started.
func (r *TestRun) listTests() []testing.TB {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(r.tests)), func(t testing.TB) bool { return t == nil })
}

func wrapTopLevelTest[T testing.TB](r *TestRun, fn func(T)) func(T) {
	procs := runtime.GOMAXPROCS(0)
	return func(t T) {
		runtime.GOMAXPROCS(procs) // package testing resets it to the value of its first run
		goruntime.ConfigureTest(t, r.deadline)
		r.mu.Lock()
		r.root = t
		r.mu.Unlock()
		t.Cleanup(func() {
			r.updateOutcome(func(outcome *wire.TestOutcome) { outcome.Skipped = t.Skipped() })
			r.blockIfAbandoned()
		})
		defer r.blockIfAbandoned()
		r.runRecovering(t, func() { t.Helper(); fn(t) })
	}
}

// blockIfAbandoned blocks an abandoned test permanently, so that it neither prints into a later cell
// nor reverts its t.Setenv there.
func (r *TestRun) blockIfAbandoned() {
	if r.hasEnded() {
		r.markFinished()
		select {}
	}
}

func (r *TestRun) hasEnded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ended
}

func wrapTest[T testing.TB](r *TestRun, fn func(T)) func(T) {
	return func(t T) {
		r.runRecovering(t, func() {
			t.Helper()
			if b, isBenchmark := any(t).(*testing.B); isBenchmark { // the worker's time and allocations are not the benchmark's
				b.ResetTimer()
				defer b.StopTimer()
			}
			fn(t)
		})
	}
}

// wrapCallback wraps a function that notebook code passes to package testing.
func (r *TestRun) wrapCallback(fn any) any {
	if r.request.Fuzz != nil {
		return r.wrapFuzzCallback(fn)
	}
	switch fn := fn.(type) {
	case func(*testing.T):
		return wrapTest(r, fn)
	case func(*testing.B):
		return wrapTest(r, fn)
	case func():
		return func() {
			if t := r.getCurrentTest(); t != nil { // a cleanup
				r.Group.BeginCleanup()
				r.runRecovering(t, fn)
			} else {
				r.Group.Run(fn)
			}
		}
	}
	target := reflect.ValueOf(fn)
	if !isTestCallback(target.Type()) {
		return nil
	}
	return reflect.MakeFunc(target.Type(), func(args []reflect.Value) []reflect.Value {
		t, _ := reflect.TypeAssert[*testing.T](args[0])
		r.runRecovering(t, func() { target.Call(args) })
		return nil
	}).Interface()
}

// runRecovering runs fn, and converts a panic or exit into a failure of t, which is nil in an example.
func (r *TestRun) runRecovering(t testing.TB, fn func()) {
	id := goruntime.GetGoroutineID()
	ok := false
	r.mu.Lock()
	isFirstCall := t != nil && r.tests[id] == nil
	r.tests[id] = t
	r.mu.Unlock()
	defer func() {
		if t != nil && r.hasEnded() { // package testing would print the result of an abandoned subtest into a later cell
			goruntime.SilenceTest(t)
		}
		if t != nil && !ok {
			t.FailNow()
		}
	}()
	r.Group.Run(func() {
		defer func() {
			switch value := r.Group.FilterPanic(recover()); {
			case value != nil:
				r.recordFault(t, taskgroup.NewPanicFault(value))
			case ok || (t != nil && t.Skipped()):
				ok = true
			case r.Group.IsStopped():
				r.recordTimeout(t)
			case t == nil || !calledFailNow():
				r.recordFault(t, taskgroup.NewPanicFault("runtime.Goexit ended the test"))
			}
		}()
		if isFirstCall {
			goruntime.MarkCallersAsHelpers(t)
		}
		fn()
		ok = true
	})
}

// calledFailNow reports whether the caller is being unwound by FailNow.
func calledFailNow() bool {
	stack := make([]uintptr, 16)
	for frame := range goruntime.IterateFrames(stack[:runtime.Callers(2, stack)]) {
		if strings.HasPrefix(frame.Function, "testing.") && strings.HasSuffix(frame.Function, ".FailNow") {
			return true
		}
	}
	return false
}

// recordTimeout records the stack of t if the test has timed out.
func (r *TestRun) recordTimeout(t testing.TB) {
	fault := r.convertFault(taskgroup.NewPanicFault(""))
	fault.Kind = wire.Interrupted
	r.updateOutcome(func(outcome *wire.TestOutcome) {
		if outcome.TimedOut && len(outcome.Faults) == 0 {
			outcome.Faults = append(outcome.Faults, wire.TestFault{Test: r.getTestName(t), Fault: *fault})
		}
	})
}

// recordFault records fault and returns true, unless fault is the panic from logging to a completed test.
func (r *TestRun) recordFault(t testing.TB, fault *taskgroup.Fault) bool {
	if isLateLogCall(fault) {
		return false
	}
	converted := wire.TestFault{Test: r.getTestName(t), Fault: *r.convertFault(fault)}
	assertion, _ := fault.Value.(*rt.Assertion)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assertions = slices.DeleteFunc(r.assertions, func(recorded recordedAssertion) bool { return recorded.assertion == assertion })
	if !r.ended {
		r.outcome.Faults = append(r.outcome.Faults, converted)
	} else if !r.Group.IsStopped() && len(r.lateFaults) == 0 {
		r.lateFaults = append(r.lateFaults, converted)
	}
	return true
}

func (r *TestRun) getTestName(t testing.TB) string {
	if t == nil {
		return r.request.Name
	}
	return t.Name()
}

func (r *TestRun) updateOutcome(mutate func(*wire.TestOutcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		mutate(&r.outcome)
	}
}

// getCurrentTest returns the test that the calling goroutine runs, or nil.
func (r *TestRun) getCurrentTest() testing.TB {
	id := goruntime.GetGoroutineID()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tests[id]
}

// recordDoctestStep records values as the result of a doctest step, and writes the step delimiter.
func (r *TestRun) recordDoctestStep(values ...any) {
	if last := len(values) - 1; last > 0 && values[last] == nil {
		values = values[:last] // a cell hides a nil error too
	}
	shown := wire.StepValue{Result: render.Inline(values...), Printed: fmt.Sprintln(values...)}
	_, _ = os.Stdout.WriteString(wire.StepEnd)
	r.updateOutcome(func(outcome *wire.TestOutcome) { outcome.StepValues = append(outcome.StepValues, shown) })
}
