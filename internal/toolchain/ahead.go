package toolchain

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"gotestcell/internal/toolchain/linker"
)

// CountBuilds returns the number of plugins that Build has not found in the cache.
func (w *Workspace) CountBuilds() int64 { return w.buildCount.Load() }

// BuildAhead puts the plugins of units in the cache, for later calls of Build, which report any error. It
// resolves no import, and skips a unit that needs that.
//
// A run of the compiler has a high fixed cost, so several units are compiled as one package. Each is then
// linked from its own entry point, which yields a plugin like that of Build.
func (w *Workspace) BuildAhead(ctx context.Context, units []Unit) {
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return
	}
	isUnresolved := func(path string) bool { return path != "unsafe" && v.packages[path] == nil }
	var jobs []buildJob
	for _, unit := range units {
		if slices.ContainsFunc(unit.Imports, isUnresolved) {
			continue
		}
		loaded, err := w.buildPreloads(ctx, v, unit.Imports)
		if err != nil {
			return
		}
		j := newPluginJob(v, unit, loaded)
		isDuplicate := slices.ContainsFunc(jobs, func(other buildJob) bool { return other.name == j.name })
		if !isDuplicate && !touchIntactPlugin(j.pluginPath) {
			jobs = append(jobs, j)
		}
	}

	var group sync.WaitGroup
	semaphore := make(chan struct{}, runtime.NumCPU())
	for _, m := range w.mergeJobs(jobs) {
		semaphore <- struct{}{}
		group.Go(func() {
			defer func() { <-semaphore }()
			if len(m.jobs) == 1 {
				_ = w.ensurePlugin(ctx, m.jobs[0]) // which Build can join
			} else {
				_ = w.runBuildJob(m.jobs[0], func(j buildJob) error { return j.buildMergedPlugins(ctx, m) })
			}
		})
	}
	group.Wait()
}

// minMergeCount is the number of units that justifies another compiler beside those in progress.
const minMergeCount = 4

// mergeJobs partitions jobs into packages, preferably one for each processor.
func (w *Workspace) mergeJobs(jobs []buildJob) (merged []*mergedUnit) {
	maxCount := max((len(jobs)+runtime.NumCPU()-1)/runtime.NumCPU(), minMergeCount)
	// A plugin may receive methods from another unit, so the units must need the same libraries and loaded types.
	candidates := map[string][]*mergedUnit{}
	for _, j := range jobs {
		chunks, isMergeable := splitUnit(j.Source)
		if !isMergeable || len(j.Reuse.Funcs)+len(j.Reuse.Generics) > 0 || w.getArchiveCache(j.lib) == nil {
			merged = append(merged, &mergedUnit{jobs: []buildJob{j}})
			continue
		}
		requirements := append(j.listCPackages(), j.dependencies.computeHash())
		for _, partial := range j.Reuse.Types {
			requirements = append(requirements, partial.Name)
		}
		key := computeDigest(slices.Sorted(slices.Values(requirements))...)
		if !slices.ContainsFunc(candidates[key], func(m *mergedUnit) bool { return len(m.jobs) < maxCount && m.add(j, chunks) }) {
			m := newMergedUnit()
			m.add(j, chunks)
			candidates[key] = append(candidates[key], m)
			merged = append(merged, m)
		}
	}
	return merged
}

// buildMergedPlugins builds the plugins of m, in the directory and with the tools of j.
func (j buildJob) buildMergedPlugins(ctx context.Context, m *mergedUnit) error {
	j.dependencies = packageSet{}
	j.Imports = nil
	for _, member := range m.jobs {
		maps.Copy(j.dependencies, member.dependencies)
		j.Imports = append(j.Imports, member.Imports...)
	}
	archive, err := j.compilers.compile(ctx, j, "main", m.formatSource())
	if err != nil {
		return err
	}
	if archive, err = linker.PrepareUnit(archive); err != nil {
		return err
	}
	for _, member := range m.jobs {
		j.name = member.name
		j.loaded = member.loaded
		linked, err := j.linkInternal(archive)
		if err == nil {
			err = j.storePlugin(linked, member.pluginPath)
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}
