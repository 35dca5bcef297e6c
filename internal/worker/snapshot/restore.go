package snapshot

import (
	"bytes"

	"gotestcell/internal/worker/goruntime"
)

// blockSize is how many bytes are compared at a time.
const blockSize = 4096

// Restore rewrites the memory that has changed since Save, and no other. It can be called repeatedly.
func (s *Snapshot) Restore() {
	s.forEachChangedRegion(func(r region) { r.copyFrom(r.saved) })
	for _, t := range s.maps {
		if !s.concurrent.contains(t.live.start()) && t.hasChanged() {
			t.restoreEntries()
		}
	}
	s.forEachChangedTimer(func(t timerCopy) { t.SetSchedule(t.schedule) })
	s.emptyPools()
	for mapping := range s.mappings {
		mapping.CancelUnmap()
	}
}

// forEachChangedRegion calls visit for each block of saved memory that has changed.
func (s *Snapshot) forEachChangedRegion(visit func(region)) {
	lost := s.findLostMemory()
	hasLost := !lost.isEmpty()
	for _, chunk := range s.regions {
		for _, r := range chunk {
			if !hasLost || !lost.contains(r.start()) {
				s.compareRegion(r, visit)
			}
		}
	}
	for _, owner := range s.owners {
		s.forEachChangedPublicField(owner, visit)
	}
}

// compareRegion calls visit for the changed blocks of r. It splits r, down to single fields if
// necessary, to avoid excluded memory.
func (s *Snapshot) compareRegion(r region, visit func(region)) {
	p := r.info
	switch {
	case r.size() == 0:
	case r.size() <= blockSize && !s.excluded.overlapsRange(r.start(), r.end()) && !s.concurrent.overlapsRange(r.start(), r.end()):
		if r.hasChanged() {
			visit(r)
		}
	case r.count > 1:
		s.compareRegion(r.slice(0, r.count/2), visit)
		s.compareRegion(r.slice(r.count/2, r.count), visit)
	case p.class == arrayClass:
		s.compareRegion(region{object{r.address, p.elem, p.length}, r.saved}, visit)
	case p.class == structClass:
		for _, f := range p.fields {
			s.compareRegion(r.getField(f), visit)
		}
	}
}

// findChanges returns the words that Restore would write, and the addresses of the maps and timers.
func (s *Snapshot) findChanges() *addressSet {
	var changed addressSet
	s.forEachChangedRegion(func(r region) {
		live := r.bytes()
		saved := r.savedBytes()
		const step = int(wordSize)
		for address := 0; address < len(live); address += step {
			from := address
			for address < len(live) && !bytes.Equal(live[address:min(address+step, len(live))], saved[address:min(address+step, len(live))]) {
				address += step
			}
			if address > from {
				changed.addRange(r.start()+uintptr(from), r.start()+uintptr(min(address, len(live))))
			}
		}
	})
	for _, t := range s.maps {
		if !s.concurrent.contains(t.live.start()) && t.hasChanged() {
			changed.addRange(t.live.start(), t.live.start()+1)
		}
	}
	s.forEachChangedTimer(func(t timerCopy) { changed.addRange(t.start(), t.start()+1) })
	return &changed
}

// ListChangedRoots returns the names of the roots from which changed memory is or was reachable.
func (s *Snapshot) ListChangedRoots() []string {
	changed := s.findChanges()
	if changed.isEmpty() {
		return nil
	}
	var names []string
	for i, root := range s.roots {
		// The walk below skips memory that is now locked or owns a resource.
		if s.overlapsSavedMemory(changed, i) {
			names = append(names, root.Name)
			continue
		}
		w := newStateWalker(s.concurrent)
		w.entersHeldLocks = true
		w.skipSpareCapacity = true
		w.onMemory = func(o object) { w.stopped = w.stopped || changed.overlapsRange(o.start(), o.end()) }
		w.onOwner = w.onMemory
		w.onTimer = func(t goruntime.Timer) { w.onMemory(object{t.GetAddress(), byteInfo, 1}) }
		w.onMap = func(t *mapCopy) { w.stopped = w.stopped || changed.contains(t.live.start()) }
		if root.Shallow || root.IsIndirect {
			w.onMemory(root.toObject())
		} else {
			w.walk(root.toObject())
		}
		if w.stopped {
			names = append(names, root.Name)
		}
	}
	return names
}
