package snapshot

import (
	"slices"

	"gotestcell/internal/worker/goruntime"
)

// Finding that a pointer graph exceeds a limit takes a traversal as large as the limit. That starts in the
// background as soon as the graph is built, so that the first snapshot of it need not wait. Notebook code may
// run meanwhile, so it follows only pointers and slices. That gives a lower bound: a graph that fits is
// never reported.

// A measurement is one background traversal.
type measurement struct {
	// rootAddresses keep no variable alive after the traversal.
	rootAddresses []uintptr
	// overflows are those of the roots that exceed the limit on their own. It is valid once done is closed.
	overflows []*overflow
	done      chan struct{}
}

// minGrowthDivisor is the ratio of the limit to the smallest allocation that justifies a measurement.
const minGrowthDivisor = 4

// StartMeasurement finds in the background which of roots exceed limit, unless the heap is too small for
// that, little was allocated since the previous call, or a measurement is in progress. No other goroutine may write roots during the call.
func (c *OverflowCache) StartMeasurement(roots []Root, limit int64) {
	c.FinishMeasurement(nil)
	c.Expire()
	hasGrown := c.allocatedBytes-c.consideredBytes >= uint64(limit)/minGrowthDivisor
	c.consideredBytes = c.allocatedBytes
	if c.pending != nil || c.heapSnapshotBytes <= uint64(limit) || !hasGrown {
		return
	}
	pending := &measurement{done: make(chan struct{})}
	var measuredRoots []Root
	var candidates []*overflow // parallel to measuredRoots
	for _, root := range roots {
		entry := c.newOverflow([]Root{root}, &addressSet{}, &TooLargeError{Name: root.Name, Needed: limit, Available: limit})
		if len(entry.samples) > 0 && c.findOverflow([]Root{root}, &addressSet{}, limit) == nil {
			measuredRoots = append(measuredRoots, root)
			pending.rootAddresses = append(pending.rootAddresses, root.toObject().start())
			candidates = append(candidates, entry)
		}
	}
	c.pending = pending
	go func() {
		defer close(pending.done)
		goruntime.BeginIgnoreAccesses()
		defer goruntime.EndIgnoreAccesses()
		for i, root := range measuredRoots {
			w := concurrentWalker{sizeLimit: uintptr(limit)}
			w.walkRoots([]Root{root})
			if w.size > w.sizeLimit {
				pending.overflows = append(pending.overflows, candidates[i])
			}
		}
	}()
}

// FinishMeasurement adds the result of a completed measurement to c. It waits for one that covers a root
// that is saved with all that it reaches, since Save would repeat that traversal.
func (c *OverflowCache) FinishMeasurement(savedRoots []Root) {
	if c.pending == nil {
		return
	}
	isMeasured := func(saved Root) bool {
		return !saved.Shallow && slices.Contains(c.pending.rootAddresses, saved.toObject().start())
	}
	if slices.ContainsFunc(savedRoots, isMeasured) {
		<-c.pending.done
	}
	select {
	case <-c.pending.done:
		for _, entry := range c.pending.overflows {
			c.addEntry(entry)
		}
		c.pending = nil
	default:
	}
}

// isPlainReference reports whether a snapshot follows a value of type p unconditionally, and can do so
// while that value is written.
func isPlainReference(p *typeInfo) bool {
	return !p.needsCheck && (p.class == structClass || p.class == arrayClass || p.class == pointerClass || p.class == sliceClass)
}
