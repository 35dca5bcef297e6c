package testhost

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
	"gotestcell/internal/worker/testhost/corpus"
	"gotestcell/internal/worker/testhost/fuzz"
)

const (
	// minimizationTimeout limits the minimization of a failing input.
	minimizationTimeout = 30 * time.Second
	// watchdogInterval is the resolution of a FuzzRun's timeouts.
	watchdogInterval = 20 * time.Millisecond
	// maxBatchSize is the number of inputs that may share one testing.T, whose log grows with each.
	maxBatchSize = 2000
	// unlimitedTimeout disables the timeout of a TestRun.
	unlimitedTimeout = 100 * 365 * 24 * time.Hour
)

// FuzzRun is a TestRun that generates inputs. Package testing runs the fuzz test twice, as it does in
// two processes under go test: as the coordinator, which provides the seeds and the parameter types,
// and as the worker, which runs the inputs.
type FuzzRun struct {
	*TestRun
	// SaveVariables takes a snapshot of the variables that the test writes. restore can be called repeatedly.
	SaveVariables func() (restore func())

	engine       fuzz.Engine
	setupTimeout time.Duration
	// directory is the absolute path of the seed corpus, once the coordinator has run.
	directory atomic.Pointer[string]

	isSearchExpired, isMinimizationExpired, hasReachedLimit, hasInputTimedOut atomic.Bool
}

// NewFuzzRun is New for a request with Fuzz. The request's Timeout applies to the code before F.Fuzz.
func NewFuzzRun(request wire.TestRequest, convertFault func(*taskgroup.Fault) *wire.Fault) *FuzzRun {
	r := &FuzzRun{setupTimeout: request.Timeout}
	request.Bare = true
	request.Timeout = unlimitedTimeout
	request.Flags = append(request.Flags, "-test.v=false", "-test.run=^$", "-test.skip=", "-test.fuzz=.", "-test.fuzzcachedir=unused")
	r.TestRun = New(request, convertFault)
	return r
}

// GetProgress may be called concurrently with Fuzz.
func (r *FuzzRun) GetProgress() wire.FuzzProgress {
	return wire.FuzzProgress{InputCount: r.engine.InputCount.Load(), CorpusSize: r.engine.CorpusSize.Load()}
}

// Fuzz runs fuzzTest until an input fails, a limit is reached or ctx is canceled.
func (r *FuzzRun) Fuzz(ctx context.Context, fuzzTest func(*testing.F)) (wire.FuzzOutcome, error) {
	watchdogCtx, stopWatchdog := context.WithCancel(ctx)
	defer stopWatchdog()
	go r.enforceTimeouts(watchdogCtx)
	testOutcome, err := r.Execute(ctx, func() {
		// The goroutine is not a member of the task group, so that it can block in blockIfAbandoned.
		done := make(chan struct{})
		go func() {
			defer close(done)
			r.runPhases(fuzzTest)
		}()
		select {
		case <-done:
		case <-r.finished:
		}
	})
	outcome := wire.FuzzOutcome{FuzzProgress: r.GetProgress(), HasReachedLimit: r.hasReachedLimit.Load()}
	failure := r.engine.GetFailure()
	if failure == nil {
		// A timeout, an exit or a panic on another goroutine stops the task group, which rules out minimization.
		outcome.InputTimedOut = r.hasInputTimedOut.Load()
		if outcome.InputTimedOut || len(testOutcome.Faults) > 0 {
			failure = r.engine.GetCurrentInput()
		}
	}
	if failure != nil {
		outcome.CorpusFile = corpus.FormatFile(failure)
		outcome.Directory = *r.directory.Load()
	}
	return outcome, err
}

// enforceTimeouts ends the search and the minimization when their timeouts elapse, and stops the task
// group if one input exceeds its timeout. Polling keeps clock reads out of the engine's loop.
func (r *FuzzRun) enforceTimeouts(ctx context.Context) {
	ticker := time.NewTicker(watchdogInterval)
	defer ticker.Stop()
	inputStart := time.Now()
	searchStart := inputStart
	minimizationStart := inputStart
	var previousCount int64
	for ctx.Err() == nil {
		<-ticker.C
		now := time.Now()
		inputCount := r.engine.InputCount.Load()
		timeout := r.request.Fuzz.InputTimeout
		if inputCount == 0 {
			searchStart = now
			timeout = r.setupTimeout
		}
		if inputCount != previousCount {
			previousCount = inputCount
			inputStart = now
		}
		if r.engine.GetFailure() == nil {
			minimizationStart = now
		}
		r.isSearchExpired.Store(r.request.Fuzz.Duration > 0 && now.Sub(searchStart) >= r.request.Fuzz.Duration)
		r.isMinimizationExpired.Store(now.Sub(minimizationStart) >= minimizationTimeout)
		if now.Sub(inputStart) > timeout && ctx.Err() == nil {
			r.hasInputTimedOut.Store(inputCount > 0)
			r.Group.Stop()
			return
		}
	}
}

func (r *FuzzRun) runPhases(fuzzTest func(*testing.F)) {
	targets := []testing.InternalFuzzTarget{{Name: r.request.Name, Fn: func(f *testing.F) {
		defer r.blockIfAbandoned()
		r.runRecovering(f, func() { fuzzTest(f) })
	}}}
	phases := &fuzzDeps{run: r}
	restore := r.SaveVariables()
	testing.MainStart(phases, nil, nil, targets, nil).Run()
	if phases.parameterTypes == nil || r.Group.IsStopped() {
		return
	}
	restore()
	_ = testingFlags.Set("test.fuzzworker", "true") // a valid value of a flag that testing.Init defines
	testing.MainStart(phases, nil, nil, targets, nil).Run()
}

// fuzzDeps adds fuzzing to deps, and passes the coordinator's data to the worker.
type fuzzDeps struct {
	deps
	run            *FuzzRun
	parameterTypes []reflect.Type
	seeds          []fuzz.Input
}

func (d *fuzzDeps) CoordinateFuzzing(_ time.Duration, _ int64, _ time.Duration, _ int64, _ int, seeds []corpusEntry, parameterTypes []reflect.Type, directory, _ string) error {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return err
	}
	savedSeeds, err := d.ReadCorpus(directory, parameterTypes) // in seeds, their Values are nil
	if err != nil {
		return err
	}
	for _, seed := range append(savedSeeds, seeds...) {
		if seed.Values != nil {
			d.seeds = append(d.seeds, seed.Values)
		}
	}
	d.run.directory.Store(&directory)
	d.parameterTypes = parameterTypes
	return nil
}

func (d *fuzzDeps) RunFuzzWorker(runInput func(corpusEntry) error) error {
	r := d.run
	restore := r.SaveVariables()
	r.engine.RandomSeed = rand.Uint64()
	r.engine.Execute = func(values []any) bool {
		err := runInput(corpusEntry{Values: values})
		if r.Group.IsStopped() {
			return false // the stop caused err
		}
		restore()
		return r.takeRecordedAssertions() || err != nil
	}
	r.continueBatch = func(t *testing.T) []any {
		if r.takeRecordedAssertions() {
			t.Fail()
		}
		if t.Failed() || r.Group.IsStopped() {
			return nil
		}
		restore()
		return r.engine.NextInput()
	}
	r.engine.ShouldStop = func() bool {
		maxCount := r.request.Fuzz.InputCount
		if r.isSearchExpired.Load() || (maxCount > 0 && r.engine.InputCount.Load() >= maxCount) {
			r.hasReachedLimit.Store(true)
			return true
		}
		return r.Group.IsStopped()
	}
	r.engine.ShouldStopMinimizing = func() bool { return r.isMinimizationExpired.Load() || r.Group.IsStopped() }
	r.engine.Run(d.parameterTypes, d.seeds)
	return nil
}

// takeRecordedAssertions clears the failed assertions, and reports whether there were any.
func (r *TestRun) takeRecordedAssertions() bool {
	r.mu.Lock()
	hasFailed := len(r.assertions) > 0
	r.assertions = nil
	r.mu.Unlock()
	return hasFailed
}

// wrapFuzzCallback is wrapCallback for a FuzzRun. A panic only fails the input: a run of the saved
// input reports the details.
func (r *TestRun) wrapFuzzCallback(fn any) any {
	target := reflect.ValueOf(fn)
	if !isTestCallback(target.Type()) {
		return nil
	}
	call := func(t *testing.T, values []any) {
		args := append(make([]reflect.Value, 0, 1+len(values)), reflect.ValueOf(t))
		for _, value := range values {
			args = append(args, reflect.ValueOf(value))
		}
		target.Call(args)
	}
	// The commonest signatures avoid reflection.
	switch fn := fn.(type) {
	case func(*testing.T, string):
		call = func(t *testing.T, values []any) {
			text, _ := values[0].(string)
			fn(t, text)
		}
	case func(*testing.T, []byte):
		call = func(t *testing.T, values []any) {
			data, _ := values[0].([]byte)
			fn(t, data)
		}
	}
	return reflect.MakeFunc(target.Type(), func(args []reflect.Value) []reflect.Value {
		t, _ := reflect.TypeAssert[*testing.T](args[0])
		var values []any
		for _, arg := range args[1:] {
			values = append(values, arg.Interface())
		}
		r.Group.Run(func() { r.runBatch(t, call, values) })
		return nil
	}).Interface()
}

// runBatch calls call with values, which is empty for a subtest. Package testing starts a goroutine for each
// testing.T, which costs more than a small input. So t is reused for further inputs, until one fails,
// skips, or leaves work for the end of t.
func (r *TestRun) runBatch(t *testing.T, call func(*testing.T, []any), values []any) {
	defer func() {
		if recover() != nil {
			t.Fail()
		}
	}()
	call(t, values)
	if len(values) == 0 || r.continueBatch == nil {
		return
	}
	hasPendingWork := goruntime.NewPendingWorkCheck(t)
	for count := 1; count < maxBatchSize && !hasPendingWork(); count++ {
		values = r.continueBatch(t)
		if values == nil {
			return
		}
		call(t, values)
	}
}

// isTestCallback reports whether a function has a *testing.T as its first parameter, and no results.
func isTestCallback(funcType reflect.Type) bool {
	return funcType.NumIn() > 0 && funcType.In(0) == reflect.TypeFor[*testing.T]() && funcType.NumOut() == 0
}
