package snapshot

import (
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// findConcurrentMemory returns the memory reachable from roots while goroutines write to it.
func findConcurrentMemory(roots []Root) *addressSet {
	var b concurrentWalker
	b.walkRoots(roots)
	return b.finishWalk()
}

// concurrentWalker finds the memory that goroutines can reach, including that behind locks and
// resources. Only single words can be read atomically. So a slice is clamped to its allocation, and a
// map is traversed only during Pause.
type concurrentWalker struct {
	// isStable is true if the writers are blocked. Otherwise interfaces are not traversed, because the
	// type word may not match the data word.
	isStable bool
	// hasHeldLock is true if the visited memory has a mutex that is held.
	hasHeldLock bool
	// sizeLimit, if not 0, restricts the walk to plain references, and ends it once size exceeds sizeLimit.
	// size is that of a snapshot of the visited memory.
	size, sizeLimit uintptr

	visited addressSet
	stack   []object
	untyped []object // added last, so that they do not mask memory that is also reached with its type
}

func (b *concurrentWalker) walkRoots(roots []Root) {
	for _, root := range roots {
		b.pushObject(root.toObject())
	}
	for len(b.stack) > 0 && (b.sizeLimit == 0 || b.size <= b.sizeLimit) {
		b.scanObject(popObject(&b.stack))
	}
}

// finishWalk returns the visited memory.
func (b *concurrentWalker) finishWalk() *addressSet {
	for _, o := range b.untyped {
		b.visited.addUnvisited(o)
	}
	return &b.visited
}

func (b *concurrentWalker) pushObject(o object) {
	if b.sizeLimit > 0 && (o.info.needsCheck || o.info.class == cacheClass) { // a snapshot may skip it
		return
	}
	if unvisited, ok := b.visited.addUnvisited(o); ok {
		b.size += unvisited.size() + regionOverhead
		if o.info.kinds&^reachesString != 0 {
			b.stack = append(b.stack, unvisited)
		}
	}
}

func (b *concurrentWalker) scanObject(o object) {
	p := o.info
	if b.sizeLimit > 0 && !isPlainReference(p) {
		return
	}
	for i := 0; i < o.count && p.kinds&^reachesString != 0 && p.size > 0; i++ {
		switch address := o.getElementAddress(i); p.class {
		case structClass, resourceClass:
			b.hasHeldLock = b.hasHeldLock || (p.typ != waitGroupType && isLocked(object{address, p, 1}))
			for _, f := range p.pointerFields {
				b.scanObject(object{unsafe.Add(address, f.offset), f.info, 1})
			}
		case arrayClass:
			b.scanObject(object{address, p.elem, p.length})
		case pointerClass:
			if to := (object{loadPointer(address), p.elem, 1}); isRestorable(to) {
				b.pushObject(to)
			}
		case sliceClass:
			if slice := loadSlice(address); p.elem.size > 0 && slice.Cap > 0 {
				b.pushObject(object{slice.Data, p.elem, min(slice.Cap, int(countRestorableBytes(slice.Data, p.elem)/p.elem.size))})
			}
		case mapClass:
			if m := loadPointer(address); m != nil {
				b.visitMap(object{m, p, 1})
			}
		case syncMapClass:
			b.visitMap(object{address, p, 1})
		case channelClass:
			if channel := loadPointer(address); channel != nil {
				for _, part := range listChannelParts(channel, p) {
					b.pushObject(part)
				}
				if timer := goruntime.GetChannel(channel).Timer; timer != nil {
					b.untyped = append(b.untyped, object{timer, byteInfo, 1})
				}
			}
		case interfaceClass:
			b.visitInterface(object{address, p, 1})
		case unsafeClass:
			if target, ok := inferTarget(object{address, p, 1}); ok {
				if !b.visited.contains(target.start()) {
					b.stack = append(b.stack, target.references...)
				}
				b.pushObject(target.object)
			}
		case reflectClass:
			if b.isStable {
				b.visitReflectValue(address)
			}
		case funcClass:
			b.visitClosure(loadPointer(address))
		}
	}
}

// visitInterface, unless b.isStable is true, uses the dynamic type only for a size, which it clamps to the allocation.
func (b *concurrentWalker) visitInterface(self object) {
	words := goruntime.Interface{Type: loadPointer(self.address), Data: loadPointer(unsafe.Add(self.address, wordSize))}
	if words.Type == nil || !goruntime.IsOnHeap(words.Data) {
		return
	}
	switch p := getTypeInfo(self.info.getDynamicType(unsafe.Pointer(&words))); {
	case b.isStable && p.isDirect:
		b.stack = append(b.stack, p.unbox(self.address))
	case b.isStable:
		b.pushObject(p.unbox(self.address))
	case p.class == pointerClass:
		b.untyped = append(b.untyped, object{words.Data, byteInfo, int(min(p.elem.size, goruntime.CountBytesToEnd(words.Data)))})
	case p.class == mapClass:
		b.untyped = append(b.untyped, object{words.Data, byteInfo, 1})
	}
}

func (b *concurrentWalker) visitReflectValue(address unsafe.Pointer) {
	if target, isImmutable := getReflectTarget(address); isImmutable {
		b.stack = append(b.stack, target)
	} else if goruntime.IsOnHeap(target.address) {
		b.pushObject(target)
	}
}

// visitMap adds the first byte of m, which represents the whole map, and its entries if they can be read.
func (b *concurrentWalker) visitMap(m object) {
	t := &mapCopy{live: m}
	if m.info.class == mapClass {
		first, end := b.visited.addRange(m.start(), m.start()+1)
		if first == end || (m.info.key.kinds|m.info.elem.kinds)&^reachesString == 0 {
			return
		}
	}
	if (isPaused || b.isStable) && !t.isBeingWritten() {
		t.copyEntries()
		b.stack = append(b.stack, t.keys, t.values)
	}
}

// visitClosure can safely read the captured state, which is immutable.
func (b *concurrentWalker) visitClosure(closure unsafe.Pointer) {
	if !goruntime.IsOnHeap(closure) {
		return
	}
	if state, ok := getCapturedState(closure); ok {
		b.pushObject(state)
	}
}
