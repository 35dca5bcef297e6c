package snapshot

import "slices"

// SaveInverse saves the memory that Restore would overwrite now, even if no variable reaches it any
// longer. Restoring the result reverts that Restore.
func (s *Snapshot) SaveInverse() (inverse *Snapshot, byteCount int64) {
	inverse = &Snapshot{Reports: s.Reports, roots: s.roots, rootEnds: make([]savedCount, len(s.roots)), concurrent: s.concurrent, mappings: s.mappings}
	var regions []region
	s.forEachChangedRegion(func(r region) {
		regions = append(regions, region{r.object, cloneObject(r.object).address})
		byteCount += int64(r.size())
	})
	inverse.regions = slices.Collect(slices.Chunk(regions, regionsPerChunk))
	for _, saved := range s.maps {
		if !saved.isBeingWritten() && saved.hasChanged() {
			current := &mapCopy{live: saved.live, selectedKey: saved.selectedKey}
			current.copyEntries()
			inverse.maps = append(inverse.maps, current)
			byteCount += int64(current.size())
		}
	}
	s.forEachChangedTimer(func(t timerCopy) { inverse.saveTimer(t.Timer) })
	return inverse, byteCount
}

// ExtractChanges returns a snapshot of only the memory that Restore would overwrite now, with its saved content.
func (s *Snapshot) ExtractChanges() *Snapshot {
	changes := &Snapshot{concurrent: s.concurrent, mappings: s.mappings}
	var regions []region
	s.forEachChangedRegion(func(r region) {
		regions = append(regions, region{r.object, cloneObject(object{r.saved, r.info, r.count}).address})
	})
	changes.regions = slices.Collect(slices.Chunk(regions, regionsPerChunk))
	changes.maps = slices.DeleteFunc(slices.Clone(s.maps), func(saved *mapCopy) bool { return saved.isBeingWritten() || !saved.hasChanged() })
	s.forEachChangedTimer(func(t timerCopy) {
		if !t.MayHaveRunCallback(t.schedule) { // as in findExpired
			changes.timers = append(changes.timers, t)
		}
	})
	return changes
}

// ListChangedScalars returns the names of the roots whose saved memory has changed, if s has only shallow roots without
// pointers. Otherwise it returns nil. Other goroutines may write that memory meanwhile.
func (s *Snapshot) ListChangedScalars() (names []string) {
	if len(s.maps)+len(s.mappings) > 0 || slices.ContainsFunc(s.roots, func(root Root) bool { return !root.Shallow }) {
		return nil
	}
	start := 0
	for rootIndex, end := range s.rootEnds {
		hasChanged := false
		for i := start; i < end.regions; i++ {
			r := s.regions[i/regionsPerChunk][i%regionsPerChunk]
			if r.info.hasPointers {
				return nil
			}
			hasChanged = hasChanged || r.hasChanged()
		}
		if hasChanged {
			names = append(names, s.roots[rootIndex].Name)
		}
		start = end.regions
	}
	return names
}

// estimateDivisor is the ratio of the limit of MeasureReplaced to the largest estimate that it returns.
const estimateDivisor = 1 << 14

// MeasureReplaced returns the size in bytes of the memory that is reachable from the overwritten
// pointers in s, but no longer from its roots. It stops measuring above limit. For narrowed roots, which
// Save has not traversed, a small result may include memory that they still reach.
func (s *Snapshot) MeasureReplaced(limit int64) int64 {
	if slices.ContainsFunc(s.roots, func(root Root) bool { return root.targets != nil }) {
		if estimate := s.measureReplaced(nil, limit/estimateDivisor); estimate <= limit/estimateDivisor {
			return estimate
		}
	}
	return s.measureReplaced(s.roots, limit)
}

// measureReplaced is MeasureReplaced with only the memory that roots reach counted as in use.
func (s *Snapshot) measureReplaced(roots []Root, limit int64) int64 {
	w := newStateWalker(s.concurrent)
	var size int64
	addSize := func(byteCount uintptr) {
		size += int64(byteCount)
		w.stopped = size > limit
	}
	w.onMemory = func(o object) { addSize(o.size()) }
	w.onConstant = w.onMemory
	w.onMap = func(t *mapCopy) { addSize(t.size()) }

	var overwritten []object
	for _, chunk := range s.regions {
		for _, r := range chunk {
			if !w.shouldScan(r.info) {
				continue
			}
			s.compareRegion(r, func(changed region) {
				// A variable that was zero, as a new one is, keeps nothing alive.
				if copied := (object{changed.saved, changed.info, changed.count}); copied.count > 1 || !copied.getValue(0).IsZero() {
					overwritten = append(overwritten, copied)
				}
			})
		}
	}
	for _, saved := range s.maps {
		if saved.keys.count > 0 && !s.concurrent.contains(saved.live.start()) && saved.hasChanged() {
			overwritten = append(overwritten, saved.keys, saved.values)
		}
	}
	if len(overwritten) == 0 {
		return 0
	}

	// Mark the memory that is still in use. Stopping early can only overestimate the result.
	for _, root := range roots {
		w.walk(root.toObject())
	}
	size = 0
	w.stopped = false
	w.queue = nil
	w.maps = nil
	for _, copied := range overwritten {
		w.scanObject(copied)
		w.drainQueue()
	}
	return size
}
