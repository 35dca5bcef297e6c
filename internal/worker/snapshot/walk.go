package snapshot

import (
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// walker iteratively visits each part of the heap reachable from its roots once. It skips resources
// and concurrently written memory. Every callback is optional.
type walker struct {
	filter            pointerKinds // if not 0, values that can reach none of these kinds are skipped
	skipSpareCapacity bool         // visit slices only up to their length
	probing           bool         // the walk searches for resources for an ownershipChecker
	// entersLibraryState also visits channels, timers, contexts, the closures of libraries, method values and the
	// exported fields of values that own a resource. They can be restored, but not copied or hashed.
	entersLibraryState bool
	// entersOwners also visits the unexported fields of the library values that own a resource; see Watch.
	entersOwners bool
	// entersHeldLocks also visits the notebook's values whose locks are held.
	entersHeldLocks bool
	concurrent      *addressSet
	remaining       int // values that may still be visited
	stopped         bool
	// maxObjectSize, if not 0, is a size above which onMemory stops the walk, so that the object need not be marked.
	maxObjectSize uintptr

	onMemory    func(object)                         // memory that can be written
	onConstant  func(object)                         // the bytes of a string, or the box of an interface
	onMap       func(*mapCopy)                       // a map, and a copy of its entries
	onPointer   func(word unsafe.Pointer, to object) // every pointer followed, to new memory or not
	onReference func(object)                         // a value that is neither a struct nor an array, before it is followed
	onInterface func(object)                         // before it is followed
	onTimer     func(goruntime.Timer)
	onPool      func(object)             // it may be called more than once for a sync.Pool
	onOwner     func(object)             // a skipped library struct whose exported fields are visited
	onIdleOwner func(object)             // a visited value whose type has mayAcquireResource
	onSkip      func(object, SkipReason) // memory that the walk skips

	visited       addressSet
	visitedOwners map[object]bool
	queue         []object // last in, first out, so that it stays short in a wide graph
	maps          []object // visited after the queue, so that a probe finds a resource before its maps
	ownership     *ownershipChecker
	root          unsafe.Pointer

	cachedInfo *typeInfo // adjacent interfaces usually have the same dynamic type
}

func newWalker(concurrent *addressSet) *walker {
	return &walker{concurrent: concurrent, remaining: math.MaxInt, ownership: &ownershipChecker{concurrent: concurrent}}
}

// newStateWalker returns a walker over all memory that a snapshot can restore.
func newStateWalker(concurrent *addressSet) *walker {
	w := newWalker(concurrent)
	w.entersLibraryState = true
	w.ownership.entersLibraryState = true
	return w
}

// walk visits variable and all memory reachable from it.
func (w *walker) walk(variable object) {
	w.root = variable.address
	w.enqueueObject(variable, w.onMemory)
	w.drainQueue()
}

func (w *walker) drainQueue() {
	for !w.stopped && len(w.queue)+len(w.maps) > 0 {
		if len(w.queue) > 0 {
			w.scanObject(popObject(&w.queue))
		} else {
			w.readMap(popObject(&w.maps))
		}
	}
}

func (w *walker) consumeBudget(values int) bool {
	w.remaining -= values
	if w.remaining < 0 {
		w.stopped = true
	}
	return !w.stopped
}

func (w *walker) matchesFilter(p *typeInfo) bool { return w.filter == 0 || p.kinds&w.filter != 0 }

// shouldScan reports whether values of type p can contain pointers that this walk follows.
func (w *walker) shouldScan(p *typeInfo) bool {
	return w.matchesFilter(p) && (p.kinds&^reachesString != 0 || (p.kinds != 0 && w.onConstant != nil))
}

func (w *walker) skipObject(o object, reason SkipReason) {
	if w.onSkip != nil {
		w.onSkip(o, reason)
	}
}

// checkObject reports whether the single value o may be read, and otherwise skips it.
func (w *walker) checkObject(o object) bool {
	if o.info.isTimer && w.entersLibraryState && !w.probing {
		w.enqueueObject(object{o.address, timeChannelInfo, 1}, w.onMemory) // the field C
		w.visitTimer(o.address)
		return false
	}
	if o.info.isPool {
		w.skipObject(getPoolContent(o), "")
		if w.onPool != nil {
			w.onPool(o)
		}
		return true
	}
	if w.entersLibraryState && (isOutputStream(o) || (o.info.typ == reflect.TypeFor[sync.Cond]() && !w.probing)) {
		w.skipObject(o, "") // no later code can observe their use
		// The only pointer field is the lock of a Cond.
		for _, f := range o.info.pointerFields {
			w.visitValue(unsafe.Add(o.address, f.offset), f.info)
		}
		return false
	}
	reason := w.getSkipReason(o)
	if reason != "" {
		w.skipObject(o, reason)
		w.visitOwner(o, reason)
	} else if o.info.mayAcquireResource && w.onIdleOwner != nil {
		w.onIdleOwner(o)
	}
	return reason == ""
}

// followPointer visits to, the target of the pointer stored in word.
func (w *walker) followPointer(word unsafe.Pointer, to object, visit func(object)) {
	if to.address == nil || to.size() == 0 || !w.matchesFilter(to.info) || to.info.class == cacheClass {
		return
	}
	if to.info.class != resourceClass && !isRestorable(to) {
		if word == w.root && to.info != byteInfo { // at a greater depth, it is nearly always a constant
			w.skipObject(object{}, PackageState)
		} else if to.count > 1 && w.entersLibraryState && !w.probing && !goruntime.IsInModule(to.address) {
			w.skipObject(object{}, ForeignMemory)
		}
		return
	}
	if w.enqueueObject(to, visit) && word != nil && w.onPointer != nil {
		w.onPointer(word, to)
	}
}

// enqueueObject queues the unvisited part of o, and reports whether o may be traversed.
func (w *walker) enqueueObject(o object, visit func(object)) bool {
	if w.concurrent.overlapsRange(o.start(), o.end()) {
		w.skipObject(object{}, ConcurrentlyWritten)
		if w.concurrent.contains(o.start()) && w.concurrent.contains(o.end()-1) {
			return false
		}
	}
	if o.count == 1 && o.info.needsCheck && !w.checkObject(o) {
		return false
	}
	if w.maxObjectSize > 0 && o.size() > w.maxObjectSize && visit != nil {
		visit(o)
		return false
	}
	if unvisited, ok := w.visited.addUnvisited(o); ok && w.consumeBudget(1) {
		if visit != nil {
			visit(unvisited)
		}
		if w.shouldScan(o.info) {
			w.queue = append(w.queue, unvisited)
		}
	}
	return true
}

func (w *walker) scanObject(o object) {
	if !w.shouldScan(o.info) || o.info.size == 0 {
		return
	}
	for i := 0; i < o.count && w.consumeBudget(1); i++ {
		w.visitValue(o.getElementAddress(i), o.info)
	}
}

// visitValue follows the pointers in one value. It recurses only as deep as types nest.
func (w *walker) visitValue(address unsafe.Pointer, p *typeInfo) {
	self := object{address, p, 1}
	if p.needsCheck && !w.checkObject(self) {
		return
	}
	switch p.class {
	case structClass:
		for _, f := range p.pointerFields {
			if w.matchesFilter(f.info) && w.shouldVisitField(self, f) {
				w.visitValue(unsafe.Add(address, f.offset), f.info)
			}
		}
	case arrayClass:
		w.scanObject(object{address, p.elem, p.length})
	default:
		if !w.concurrent.contains(uintptr(address)) {
			w.visitReference(self)
		}
	}
}

// shouldVisitField reports whether the walk visits the field f of the struct parent.
func (w *walker) shouldVisitField(parent object, f field) bool {
	if f.info.class == channelClass && w.probing && w.entersLibraryState {
		return parent.info.isLibrary // only a library's channel implies a library's goroutine
	}
	if parent.info.hasDeadline && f.info.class == pointerClass && w.probing && w.entersLibraryState {
		return false // its timer only cancels it; see findExpired
	}
	if parent.info.isInternalClosureField(f, parent.address) {
		_, isKnown := w.getClosureState(object{unsafe.Add(parent.address, f.offset), f.info, 1})
		return isKnown
	}
	return true
}

// visitChannel visits the buffer, length, indexes and closed flag of the channel in self.
func (w *walker) visitChannel(self object) {
	address := loadPointer(self.address)
	switch {
	case address == nil:
	case w.probing || w.entersOwners || !w.entersLibraryState:
		w.skipObject(object{}, Channel)
	case goruntime.GetChannel(address).Timer != nil:
		w.visitTimer(goruntime.GetChannel(address).Timer)
	default:
		for _, part := range listChannelParts(address, self.info) {
			w.followPointer(nil, part, w.onMemory)
		}
	}
}

// listChannelParts returns the memory that holds the state of the non-nil channel, of type p.
func listChannelParts(address unsafe.Pointer, p *typeInfo) []object {
	channel := goruntime.GetChannel(address)
	parts := []object{{channel.Buffer, getTypeInfo(p.typ.Elem()), channel.Capacity}}
	for _, memory := range channel.Fields {
		parts = append(parts, object{unsafe.Pointer(unsafe.SliceData(memory)), byteInfo, len(memory)})
	}
	return parts
}

func (w *walker) visitReference(self object) {
	if w.onReference != nil {
		w.onReference(self)
	}
	address := self.address
	p := self.info
	switch p.class {
	case pointerClass:
		w.followPointer(address, object{loadPointer(address), p.elem, 1}, w.onMemory)
	case sliceClass:
		slice := loadSlice(address)
		if w.skipSpareCapacity {
			slice.Cap = slice.Len
		}
		w.followPointer(address, object{slice.Data, p.elem, slice.Cap}, w.onMemory)
	case stringClass:
		if w.onConstant != nil {
			text := *(*string)(address)
			w.followPointer(address, object{unsafe.Pointer(unsafe.StringData(text)), byteInfo, len(text)}, w.onConstant)
		}
	case mapClass:
		w.visitMap(address, object{loadPointer(address), p, 1})
	case syncMapClass:
		w.skipObject(self, "")
		w.maps = append(w.maps, self)
	case interfaceClass:
		w.visitInterface(self)
	case funcClass:
		w.visitFunc(self)
	case reflectClass:
		if target, isImmutable := getReflectTarget(address); isImmutable {
			w.scanObject(target)
		} else {
			w.followPointer(nil, target, w.onMemory)
		}
	case channelClass:
		w.visitChannel(self)
	case unsafeClass:
		w.visitUntypedPointer(self)
	case cacheClass:
		if p.typ != reflect.TypeFor[time.Location]() { // a copy in a variable is no cache
			w.skipObject(self, "")
		}
	}
}

// visitUntypedPointer follows self if its target can be inferred. For a probe, an unsafe.Pointer is a
// library's handle of a resource.
func (w *walker) visitUntypedPointer(self object) {
	if loadPointer(self.address) == nil {
		return
	}
	if w.entersLibraryState && (!w.probing || self.info.candidates != nil) {
		if target, ok := inferTarget(self); ok {
			if !w.visited.contains(target.start()) {
				w.queue = append(w.queue, target.references...)
			}
			w.followPointer(nil, target.object, w.onMemory)
			return
		}
	}
	w.skipObject(object{}, Unsafe)
}

// visitMap queues m, whose address is that of the map header. Its first byte represents the whole map
// in address sets.
func (w *walker) visitMap(word unsafe.Pointer, m object) {
	if m.address == nil {
		return
	}
	if w.concurrent.contains(m.start()) || goruntime.IsMapBeingWritten(m.address) {
		w.skipObject(object{}, ConcurrentlyWritten)
		return
	}
	if w.onPointer != nil {
		w.onPointer(word, object{m.address, byteInfo, 1})
	}
	if first, end := w.visited.addRange(m.start(), m.start()+1); first != end {
		w.maps = append(w.maps, m)
	}
}

func (w *walker) readMap(m object) {
	t := &mapCopy{live: m}
	if w.onMap != nil {
		w.onMap(t)
	}
	if (m.info.class == mapClass && !w.shouldScan(m.info.key) && !w.shouldScan(m.info.elem)) || !w.consumeBudget(t.countEntries()) {
		return
	}
	t.copyEntries()
	for _, entries := range []object{t.values, t.keys} {
		if w.shouldScan(entries.info) {
			w.queue = append(w.queue, entries)
		}
	}
}

func (w *walker) visitInterface(self object) {
	if loadPointer(self.address) == nil {
		return
	}
	if w.onInterface != nil {
		w.onInterface(self)
	}
	if t := self.info.getDynamicType(self.address); w.cachedInfo == nil || w.cachedInfo.typ != t {
		w.cachedInfo = getTypeInfo(t)
	}
	if value := w.cachedInfo.unbox(self.address); value.info.isDirect {
		w.scanObject(value)
	} else if w.shouldScan(value.info) || w.onConstant != nil {
		w.followPointer(unsafe.Add(self.address, wordSize), value, w.onConstant)
	}
}

// getReflectTarget returns the memory that the reflect.Value at address refers to. It is immutable unless
// the value is addressable.
func getReflectTarget(address unsafe.Pointer) (target object, isImmutable bool) {
	value := (*reflect.Value)(address)
	typ, storage := goruntime.GetReflectStorage(value)
	if typ == nil {
		return object{info: byteInfo}, false
	}
	return object{storage, getTypeInfo(typ), 1}, !value.CanAddr()
}

var byteInfo = getTypeInfo(reflect.TypeFor[byte]())
