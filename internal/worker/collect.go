package worker

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// With gigabytes of live heap the collector rarely runs, so each cell would allocate in pages that the
// system must first map and clear. If that state has few pointers, an extra collection costs less.

const (
	// collectionCheckInterval is a number of interpreted cells, which allocate most of the worker's garbage.
	collectionCheckInterval = 16
	// minGarbageBytes is the allocation that justifies a collection, and maxScanBytes bounds its work.
	minGarbageBytes, maxScanBytes = 32 << 20, 64 << 20
)

var interpretedCellCount atomic.Uint64

// collectGarbageEarly starts a collection if the live heap is far larger than the part with pointers.
func collectGarbageEarly() {
	if interpretedCellCount.Add(1)%collectionCheckInterval != 0 {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/gc/gogc:percent"},
	}
	metrics.Read(samples)
	liveBytes := samples[0].Value.Uint64()
	allocatedBytes := samples[1].Value.Uint64()
	scanBytes := samples[2].Value.Uint64()
	isEnabled := int64(samples[3].Value.Uint64()) >= 0
	// The scanned size includes the garbage.
	if isEnabled && liveBytes > 4*maxScanBytes && allocatedBytes > liveBytes+minGarbageBytes && scanBytes < maxScanBytes+allocatedBytes-liveBytes {
		go runtime.GC()
	}
}
