package worker

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/readlog"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/testhost"
)

// Above these limits, every possible write to a variable counts as a change, which is cheaper than a
// comparison.
const (
	maxDigestBytes  = 32 << 20
	maxRegionValues = 200_000
)

func (w *worker) registerDependencyHandlers() {
	w.conn.Handle(wire.SampleVariables, (&sampler{symbols: w.symbolTable}).sampleVariables)
	w.conn.Handle(wire.DigestPackage, w.digestPackage)
	w.conn.Handle(wire.DigestLibraries, w.digestLibraries)
	w.conn.Handle(wire.CollectReads, w.observeAccesses)
	w.conn.Handle(wire.FingerprintVariables, w.fingerprintVariables)
}

// accessLog adds to readlog.Log the working directory and environment of the last observation.
type accessLog struct {
	readlog.Log
	last atomic.Pointer[processEnv]
}

type processEnv struct {
	dir     string
	environ []string
}

func getProcessEnv() processEnv {
	dir, _ := syscall.Getwd()
	return processEnv{dir, os.Environ()}
}

// isUnchanged reports whether nothing has been read or changed since the last observation.
func (r *accessLog) isUnchanged() bool {
	last := r.last.Load()
	latest := getProcessEnv()
	return r.IsEmpty() && !testhost.MayHaveLateFailures() && last != nil && last.dir == latest.dir && slices.Equal(last.environ, latest.environ)
}

func (w *worker) observeAccesses(_ context.Context, previous string) (observation wire.Observation, _ error) {
	observation.Files, observation.Writes, observation.Env = w.accesses.TakeAccesses()
	observation.LateFailures = testhost.TakeLateFailures()
	observation.Dir, _ = os.Getwd()
	latest := getProcessEnv()
	w.accesses.last.Store(&latest)
	observation.EnvironHash = symbol.Hash(slices.Sorted(slices.Values(latest.environ))...) // a rollback may reorder it
	if observation.EnvironHash != previous {
		observation.Environ = latest.environ
	}
	return observation, nil
}

func (w *worker) fingerprintVariables(_ context.Context, request wire.FingerprintRequest) ([]wire.VariableFingerprint, error) {
	if request.MaxBytes > 0 {
		return w.digestVariables(&request), nil
	}
	concurrent := w.listRoots(request.Concurrent)
	var writtenRegions []snapshot.Regions
	if len(request.Variables) > request.DirectCount {
		for _, root := range w.listRoots(request.Written) {
			writtenRegions = append(writtenRegions, snapshot.FindRegions(root, maxRegionValues, concurrent...))
		}
	}
	fingerprints := make([]wire.VariableFingerprint, len(request.Variables))
	computeDigest := snapshot.ComputeDigest
	if request.IncludesCapacity {
		computeDigest = snapshot.ComputeDigestToCapacity
	}
	regions := map[int]snapshot.Regions{}
	for i := range request.Variables {
		for _, root := range w.listRoots(request.Variables[i : i+1]) {
			rootRegions := snapshot.FindRegions(root, maxRegionValues, concurrent...)
			regions[i] = rootRegions
			fingerprints[i].Unreachable = i >= request.DirectCount && !slices.ContainsFunc(writtenRegions, func(other snapshot.Regions) bool {
				return !rootRegions.Complete || !other.Complete || rootRegions.HasOpaquePointers || other.HasOpaquePointers || rootRegions.Overlaps(other)
			})
			if request.NeedsDigest != nil {
				fingerprints[i].Unreachable = !request.NeedsDigest[i]
			}
			if !fingerprints[i].Unreachable && rootRegions.Complete {
				content := computeDigest(root, maxDigestBytes, concurrent...)
				fingerprints[i].Digest = content.Hash
				fingerprints[i].Opaque = content.Opaque
			}
		}
	}
	for i := range fingerprints {
		for j := 0; j < len(fingerprints) && fingerprints[i].Digest != ""; j++ {
			if other, ok := regions[j]; ok && i != j && regions[i].Overlaps(other) {
				fingerprints[i].Aliases = append(fingerprints[i].Aliases, j)
			}
		}
	}
	return fingerprints, nil
}

// digestVariables serves a request with MaxBytes, which may be nil.
func (w *worker) digestVariables(request *wire.FingerprintRequest) []wire.VariableFingerprint {
	if request == nil {
		return nil
	}
	fingerprints := make([]wire.VariableFingerprint, len(request.Variables))
	for i := range request.Variables {
		for _, root := range w.listRoots(request.Variables[i : i+1]) {
			content := snapshot.ComputeDigest(root, request.MaxBytes/int64(len(request.Variables)))
			fingerprints[i] = wire.VariableFingerprint{Digest: content.Hash, Opaque: content.Opaque}
		}
	}
	return fingerprints
}
