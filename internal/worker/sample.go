package worker

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
)

// maxSampleBytes bounds the digest of one variable, during which all goroutines are paused.
const maxSampleBytes = 4 << 20

// sampler serves wire.SampleVariables.
type sampler struct {
	symbols *symbolTable

	mu       sync.Mutex
	previous map[int]groupState // by group id; guarded by mu
}

func (s *sampler) sampleVariables(_ context.Context, request wire.SampleRequest) ([]wire.Sample, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var groupIDs []int
	roots := make([][]snapshot.Root, len(request.Variables))
	for i, variable := range request.Variables {
		groupIDs = append(groupIDs, variable.GroupIDs...)
		roots[i] = s.symbols.listRoots([]wire.Variable{variable.Variable})
	}
	slices.Sort(groupIDs)

	samples := make([]wire.Sample, len(request.Variables))
	backgroundGroups.observe(slices.Compact(groupIDs), func(states map[int]groupState) {
		for i, variable := range request.Variables {
			isRunning := false
			for _, id := range variable.GroupIDs {
				earlier, wasObserved := s.previous[id]
				samples[i].HasRun = samples[i].HasRun || !wasObserved || states[id].hasRunSince(earlier)
				isRunning = isRunning || states[id].isRunning
			}
			if (samples[i].HasRun || variable.NeedsDigest) && !isRunning && len(roots[i]) > 0 {
				samples[i].Digest = snapshot.ComputeDigest(roots[i][0], maxSampleBytes).Hash
			}
		}
		s.previous = states
	})
	return samples, nil
}

func (w *worker) digestPackage(_ context.Context, request wire.PackageDigestRequest) (digest string, _ error) {
	roots := w.listRoots(w.process.listPackageVariables([]string{request.ImportPath}))
	backgroundGroups.observe(request.GroupIDs, func(states map[int]groupState) {
		if slices.ContainsFunc(request.GroupIDs, func(id int) bool { return states[id].isRunning }) {
			return
		}
		var hashes []string
		for _, root := range roots {
			content := snapshot.ComputeDigest(root, maxSampleBytes/int64(len(roots)))
			if content.Hash == "" || content.Opaque {
				return
			}
			hashes = append(hashes, content.Hash)
		}
		digest = symbol.Hash(hashes...)
	})
	return digest, nil
}

// listLibraryModules returns the plugins that are not units. No unit may be loading.
func (w *worker) listLibraryModules() []goruntime.Module {
	isUnit := map[goruntime.Module]bool{}
	for _, entryPoint := range w.entryPoints {
		isUnit[goruntime.FindModule(reflect.ValueOf(entryPoint).Pointer())] = true
	}
	return slices.DeleteFunc(goruntime.ListPlugins(), func(module goruntime.Module) bool { return isUnit[module] })
}

func (w *worker) digestLibraries(context.Context, wire.None) (digests []uint64, _ error) {
	libraries := w.listLibraryModules()
	if slices.ContainsFunc(libraries, func(module goruntime.Module) bool { return !goruntime.IsFromBuiltInLinker(module) }) {
		return nil, nil // the system linker omits a variable that only generic code uses, so a unit defines it
	}
	hasher := goruntime.ModuleHasher{MaxObjects: maxRegionValues, MaxBytes: maxDigestBytes}
	snapshot.Pause(func() {
		for _, module := range libraries {
			digest, ok := hasher.HashModule(module)
			if !ok {
				digests = nil
				return
			}
			digests = append(digests, digest)
		}
	})
	return digests, nil
}
