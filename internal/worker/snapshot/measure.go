package snapshot

// MeasureSize returns the size in bytes of root and the heap memory reachable from it, counting shared
// memory once. A map counts as its entries. Resources and concurrently written memory are excluded.
func MeasureSize(root Root, concurrent ...Root) int64 {
	var size uintptr
	w := newWalker(findConcurrentMemory(concurrent))
	w.onMemory = func(o object) { size += o.size() }
	w.onConstant = w.onMemory
	w.onMap = func(t *mapCopy) { size += t.size() }
	runExclusively(func() { w.walk(root.toObject()) })
	return int64(max(size, root.toObject().size()))
}

// Regions is a variable and the writable memory reachable from it at one time. It does not keep that
// memory alive, so compare two Regions only if no notebook code ran between them.
type Regions struct {
	// Complete is false if the budget was exhausted or some memory is concurrently written.
	Complete bool
	// HasOpaquePointers is true if more memory may be reachable through a channel, a closure or an
	// unsafe pointer.
	HasOpaquePointers bool
	memory            *addressSet
}

// FindRegions finds a root's memory, visiting about budget values at most. An array without pointers
// counts as one.
func FindRegions(root Root, budget int, concurrent ...Root) Regions {
	r := Regions{Complete: true, memory: &addressSet{}}
	w := newWalker(findConcurrentMemory(concurrent))
	w.remaining = budget
	w.onMemory = func(o object) { r.memory.addUnvisited(o) }
	w.onMap = func(t *mapCopy) { r.memory.addRange(t.live.start(), t.live.start()+1) }
	w.onSkip = func(o object, reason SkipReason) {
		r.Complete = r.Complete && reason != ConcurrentlyWritten
		r.HasOpaquePointers = r.HasOpaquePointers || reason == Channel || reason == Closure || reason == Unsafe
		if o.address != nil {
			r.memory.addUnvisited(o)
		}
	}
	runExclusively(func() { w.walk(root.toObject()) })
	r.Complete = r.Complete && !w.stopped
	return r
}

// Overlaps reports whether r and other are known to share memory. A false result is conclusive only if
// both are Complete and neither has opaque pointers.
func (r Regions) Overlaps(other Regions) bool { return r.memory.intersects(other.memory) }
