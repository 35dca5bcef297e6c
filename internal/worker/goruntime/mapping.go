package goruntime

import (
	"runtime"
	"slices"
	"sort"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// A Mapping is anonymous, writable memory that the user's code has mapped. Once it is retained, unmapping it is
// deferred until the Mapping is unreachable, so that a snapshot which refers to it can still be restored.
type Mapping struct{ *mappedRange }

type mappedRange struct {
	start, end uintptr
	// isLost is true once a system call has unmapped, moved or protected a part of the range.
	isLost     bool
	isRetained atomic.Bool
	// owner is nil while the unmapping is deferred.
	owner atomic.Pointer[Mapping]
}

var (
	mappingsMu UntrackedMutex
	// mappedRanges are disjoint and sorted. The list is replaced, under mappingsMu, and never modified.
	mappedRanges *[]*mappedRange
)

// listMappedRanges takes no lock, since its callers run inside a system call or with the world stopped.
//
//go:nosplit
//go:norace
func listMappedRanges() []*mappedRange {
	if ranges := mappedRanges; ranges != nil {
		return *ranges
	}
	return nil
}

// AddMapping records data, the result of a call of Mmap. ObserveMappings must have returned true.
//
//go:norace
func AddMapping(data []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
	added := &mappedRange{start: start, end: start + uintptr(len(data))}
	added.owner.Store(&Mapping{added})
	mappingsMu.Lock()
	defer mappingsMu.Unlock()
	loseMappings(added.start, added.end) // C code may have unmapped them
	ranges := slices.DeleteFunc(slices.Clone(listMappedRanges()), (*mappedRange).IsLost)
	index := sort.Search(len(ranges), func(i int) bool { return ranges[i].start > start })
	mappedRanges = new(slices.Insert(ranges, index, added))
}

// loseMappings marks the ranges that overlap the addresses from start to end.
//
//go:nosplit
//go:norace
func loseMappings(start, end uintptr) {
	for _, mapped := range listMappedRanges() {
		if mapped.start < end && start < mapped.end {
			mapped.isLost = true
		}
	}
}

// IsLost reports whether an access to the memory may fault, or reach another mapping.
//
//go:norace
func (m *mappedRange) IsLost() bool { return m.isLost }

// GetBounds returns the address of the memory, and that of its end.
func (m *mappedRange) GetBounds() (start, end uintptr) { return m.start, m.end }

// findMappedRange returns the range that contains address and is not lost, or nil.
//
//go:norace
func findMappedRange(address uintptr) *mappedRange {
	ranges := listMappedRanges()
	index := sort.Search(len(ranges), func(i int) bool { return ranges[i].end > address })
	if index == len(ranges) || ranges[index].start > address || ranges[index].isLost {
		return nil
	}
	return ranges[index]
}

// FindMapping returns the mapping that contains the size bytes at address, or nil.
func FindMapping(address unsafe.Pointer, size uintptr) *Mapping {
	mapped := findMappedRange(uintptr(address))
	if mapped == nil || size > mapped.end-uintptr(address) {
		return nil
	}
	return mapped.owner.Load()
}

// Retain keeps the memory mapped while m is reachable.
func (m *Mapping) Retain() { m.isRetained.Store(true) }

// CancelUnmap reverts a call of Unmap that was deferred.
func (m *Mapping) CancelUnmap() { m.owner.Store(m) }

// Unmap calls munmap with data, unless data is a retained Mapping: the call is then deferred.
func Unmap(data []byte, munmap func([]byte) error) error {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(data)))
	mapped := findMappedRange(start)
	if mapped == nil || !mapped.isRetained.Load() || mapped.start != start || mapped.end != start+uintptr(len(data)) {
		return munmap(data)
	}
	owner := mapped.owner.Swap(nil)
	if owner == nil {
		return syscall.EINVAL // as munmap does for a second call
	}
	// After CancelUnmap there may be several cleanups. The first makes the range lost.
	runtime.AddCleanup(owner, func(mapped *mappedRange) {
		mappingsMu.Lock()
		defer mappingsMu.Unlock()
		if !mapped.IsLost() {
			_ = munmap(data) // it fails only for the result of another package's Mmap
		}
	}, mapped)
	return nil
}
