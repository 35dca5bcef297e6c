package snapshot

import (
	"math/bits"
	"runtime/metrics"
	"slices"
)

// An OverflowCache records the roots that made a snapshot exceed its limit, because discovering that
// again takes a traversal as large as the limit. It stores a sample of each large root: the first objects
// of its traversal. The roots count as still too large while most of each sample is unchanged and the
// live heap has not shrunk. An error in that estimate costs a snapshot, and never makes one incomplete.
type OverflowCache struct {
	entries []*overflow
	pending *measurement // or nil
	// liveBytes is the live heap that Expire read last.
	liveBytes uint64
	// heapSnapshotBytes estimates the size of a snapshot of the whole heap at that time.
	heapSnapshotBytes uint64
	// allocatedBytes is that estimate for all objects that were ever allocated, and consideredBytes its value
	// at the last call of StartMeasurement.
	allocatedBytes, consideredBytes uint64
}

type overflow struct {
	err *TooLargeError
	// samples are keyed by the address of the root.
	samples map[uintptr]graphSample
	// peakLiveBytes is the largest live heap that Expire has read.
	peakLiveBytes uint64
	// firstCleanCycle is the first garbage collection that cannot count the failed snapshot as live.
	// It is 0 until the next Expire.
	firstCleanCycle uint64
}

// A graphSample maps objects to their sizes, including regionOverhead. It keeps no object alive.
type graphSample map[sampleKey]uintptr

// sampleKey has only the logarithm of the size, so that a map can grow.
type sampleKey struct {
	address  uintptr
	sizeBits int
}

const (
	maxSampleBytes   = 16 << 10
	maxOverflowCount = 16
)

// sampleGraph returns nil if the memory of root is smaller than maxSampleBytes.
func sampleGraph(root Root, concurrent *addressSet) graphSample {
	if root.Shallow {
		return nil
	}
	sample := make(graphSample, maxSampleBytes/regionOverhead)
	var total uintptr
	w := newStateWalker(concurrent)
	w.maxObjectSize = maxSampleBytes
	addObject := func(address, size uintptr) {
		sample[sampleKey{address, bits.Len(uint(size))}] = size + regionOverhead
		total += size + regionOverhead
		w.stopped = total > maxSampleBytes
	}
	w.onMemory = func(o object) { addObject(o.start(), o.size()) }
	w.onMap = func(t *mapCopy) { addObject(t.live.start(), t.size()) }
	w.walk(root.toObject())
	if !w.stopped {
		return nil
	}
	return sample
}

// hasMajorityOverlap reports whether other has more than half of the bytes of s.
func (s graphSample) hasMajorityOverlap(other graphSample) bool {
	var total, shared uintptr
	for key, size := range s {
		total += size
		if other[key] > 0 {
			shared += size
		}
	}
	return 2*shared > total
}

// addOverflow records that roots failed with err. c may be nil.
func (c *OverflowCache) addOverflow(roots []Root, concurrent *addressSet, err *TooLargeError) {
	if c != nil {
		c.addEntry(c.newOverflow(roots, concurrent, err))
	}
}

func (c *OverflowCache) newOverflow(roots []Root, concurrent *addressSet, err *TooLargeError) *overflow {
	entry := &overflow{err: err, samples: map[uintptr]graphSample{}, peakLiveBytes: c.liveBytes}
	for _, root := range roots {
		if sample := sampleGraph(root, concurrent); sample != nil {
			entry.samples[root.toObject().start()] = sample
		}
	}
	return entry
}

func (c *OverflowCache) addEntry(entry *overflow) {
	if len(entry.samples) > 0 {
		c.entries = append(c.entries[max(len(c.entries)+1-maxOverflowCount, 0):], entry)
	}
}

// findOverflow returns the error of an entry that applies to roots and limit, or nil. c may be nil.
func (c *OverflowCache) findOverflow(roots []Root, concurrent *addressSet, limit int64) *TooLargeError {
	if c == nil {
		return nil
	}
	for _, entry := range c.entries {
		current := map[uintptr]graphSample{}
		for _, root := range roots {
			address := root.toObject().start()
			if entry.samples[address] == nil || limit > entry.err.Available {
				continue
			}
			if sample := sampleGraph(root, concurrent); sample.hasMajorityOverlap(entry.samples[address]) {
				current[address] = sample
			}
		}
		if len(current) == len(entry.samples) {
			entry.samples = current
			return entry.err
		}
	}
	return nil
}

// IsEmpty reports whether c has no entry.
func (c *OverflowCache) IsEmpty() bool { return len(c.entries) == 0 }

// Clear deletes all entries, and discards the result of a measurement in progress.
func (c *OverflowCache) Clear() {
	c.entries = nil
	c.pending = nil
}

// Expire deletes the entries since which the live heap has shrunk by a quarter. Call it before a
// snapshot that may be large, and after one that overflows, but not during Pause.
func (c *OverflowCache) Expire() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/objects:objects"},
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/allocs:objects"},
	}
	metrics.Read(samples)
	c.liveBytes = samples[0].Value.Uint64()
	cycleCount := samples[1].Value.Uint64()
	c.heapSnapshotBytes = samples[2].Value.Uint64() + samples[3].Value.Uint64()*uint64(regionOverhead)
	c.allocatedBytes = samples[4].Value.Uint64() + samples[5].Value.Uint64()*uint64(regionOverhead)
	c.entries = slices.DeleteFunc(c.entries, func(entry *overflow) bool {
		if entry.firstCleanCycle == 0 {
			entry.firstCleanCycle = cycleCount + 2 // one cycle may be in progress
		}
		if cycleCount >= entry.firstCleanCycle {
			entry.peakLiveBytes = max(entry.peakLiveBytes, c.liveBytes)
		}
		return c.liveBytes < entry.peakLiveBytes/4*3
	})
}
