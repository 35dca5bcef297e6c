package worker

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// heapSampleBytes is the mean number of allocated bytes between two heap samples. At the runtime's
// default of 512 KiB, a small cell would have no sample.
const heapSampleBytes = 4096

// profileRecorder serves wire.StartProfile and wire.StopProfile.
type profileRecorder struct {
	mu sync.Mutex
	// finishProfile ends the profile in progress. It is nil if there is none.
	finishProfile func() (wire.Profile, error) // guarded by mu
}

func (w *worker) registerProfileHandlers() {
	recorder := &profileRecorder{}
	w.conn.Handle(wire.StartProfile, recorder.startProfile)
	w.conn.Handle(wire.StopProfile, recorder.stopProfile)
	w.conn.Handle(wire.ResolveAddresses, resolveAddresses)
}

func resolveAddresses(_ context.Context, addresses []uint64) ([][]wire.Frame, error) {
	resolved := make([][]wire.Frame, len(addresses))
	for i, address := range addresses {
		resolved[i] = resolveFrames(goruntime.NewStackAt(uintptr(address)))
	}
	return resolved, nil
}

func (r *profileRecorder) startProfile(_ context.Context, kind wire.ProfileKind) (_ wire.None, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.finishProfile != nil:
		err = errors.New("a profile is already in progress")
	case kind == wire.CPUProfile:
		r.finishProfile, err = startCPUProfile()
	default:
		r.finishProfile, err = startCumulativeProfile(kind)
	}
	return wire.None{}, err
}

func (r *profileRecorder) stopProfile(context.Context, wire.None) (wire.Profile, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finishProfile == nil {
		return wire.Profile{}, errors.New("the profile was lost, because the worker restarted")
	}
	defer func() { r.finishProfile = nil }()
	return r.finishProfile()
}

func startCPUProfile() (finishProfile func() (wire.Profile, error), err error) {
	var data bytes.Buffer
	if err := pprof.StartCPUProfile(&data); err != nil {
		return nil, err
	}
	return func() (wire.Profile, error) {
		pprof.StopCPUProfile()
		return wire.Profile{Final: data.Bytes()}, nil
	}, nil
}

// startCumulativeProfile reads the baseline at the same sampling rate as the final profile, because
// package pprof scales all heap samples by the current rate.
func startCumulativeProfile(kind wire.ProfileKind) (finishProfile func() (wire.Profile, error), err error) {
	restoreRate := setSamplingRate(kind)
	baseline, err := readProfile(kind)
	if err != nil {
		restoreRate()
		return nil, err
	}
	return func() (wire.Profile, error) {
		defer restoreRate()
		finalProfile, err := readProfile(kind)
		return wire.Profile{Baseline: baseline, Final: finalProfile}, err
	}, nil
}

func setSamplingRate(kind wire.ProfileKind) (restoreRate func()) {
	switch kind {
	case wire.HeapProfile:
		previous := runtime.MemProfileRate
		runtime.MemProfileRate = heapSampleBytes
		return func() { runtime.MemProfileRate = previous }
	case wire.MutexProfile:
		previous := runtime.SetMutexProfileFraction(1)
		return func() { runtime.SetMutexProfileFraction(previous) }
	default:
		runtime.SetBlockProfileRate(1)
		return func() { runtime.SetBlockProfileRate(0) } // the runtime does not expose the previous rate
	}
}

func readProfile(kind wire.ProfileKind) ([]byte, error) {
	if kind == wire.HeapProfile {
		runtime.GC() // the runtime publishes heap samples at the end of a collection
	}
	var data bytes.Buffer
	err := pprof.Lookup(string(kind)).WriteTo(&data, 0)
	return data.Bytes(), err
}
