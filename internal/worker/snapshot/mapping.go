package snapshot

import (
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// An anonymous mapping of the user's code is saved as heap memory is, unless its values have pointers. A snapshot
// retains it, and accesses it only until a system call makes it lost.

// isMapped reports whether o is in such a mapping.
func isMapped(o object) bool {
	return !o.info.hasPointers && goruntime.FindMapping(o.address, o.size()) != nil
}

// isRestorable reports whether a snapshot may write o.
func isRestorable(o object) bool { return goruntime.IsOnHeap(o.address) || isMapped(o) }

// countRestorableBytes returns the number of bytes from address to the end of its heap object or mapping, or 0.
func countRestorableBytes(address unsafe.Pointer, element *typeInfo) uintptr {
	if mapping := goruntime.FindMapping(address, 1); mapping != nil && !element.hasPointers {
		_, end := mapping.GetBounds()
		return end - uintptr(address)
	}
	return goruntime.CountBytesToEnd(address)
}

// retainMapping adds the mapping that contains o, if any, to s.
func (s *Snapshot) retainMapping(o object) {
	mapping := goruntime.FindMapping(o.address, o.size())
	if mapping == nil {
		return
	}
	mapping.Retain()
	if s.mappings == nil {
		s.mappings = map[*goruntime.Mapping]bool{}
	}
	s.mappings[mapping] = true
}

// findLostMemory returns the memory of the mappings of s that are lost.
func (s *Snapshot) findLostMemory() *addressSet {
	var lost addressSet
	for mapping := range s.mappings {
		if mapping.IsLost() {
			lost.addRange(mapping.GetBounds())
		}
	}
	return &lost
}

// ListLostRoots returns the indexes of the roots with saved memory that Restore cannot access, because it has been
// unmapped, moved or protected.
func (s *Snapshot) ListLostRoots() (indexes []int) {
	lost := s.findLostMemory()
	for index := range s.roots {
		if !lost.isEmpty() && s.overlapsSavedMemory(lost, index) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}
