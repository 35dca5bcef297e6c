package snapshot

import (
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// The user's code reports each object that it converts to an unsafe.Pointer. For an object with pointers the
// set of these types suffices, since the heap's bitmap selects among them. The heap does not record the
// bounds of an object inside a tiny block, so those are kept by address.

var (
	// exposedTypes are pointer and slice types. The list is replaced, under exposedMu, and never modified.
	exposedTypes atomic.Pointer[[]reflect.Type]

	exposedMu goruntime.UntrackedMutex
	// tinyObjects has the exposed range of each byte of a tiny block, by the block's address. A stale entry is
	// overwritten before the user's code can have an unsafe.Pointer to that byte. Guarded by exposedMu.
	tinyObjects = map[uintptr][maxTinyBytes]tinyRange{}
	// exposedParts has the values with pointers that package reflect has exposed, by address. Their containers are
	// unknown. Entries become stale as those of tinyObjects do. Guarded by exposedMu.
	exposedParts = map[uintptr]exposedPart{}
)

// A tinyRange is a range of offsets in a tiny block.
type tinyRange struct{ from, to uint8 }

// An exposedPart is an array of count values.
type exposedPart struct {
	info  *typeInfo
	count int
}

// ExposeValue is Expose for the memory whose address value's methods UnsafePointer, Pointer and UnsafeAddr return.
func ExposeValue(value reflect.Value) {
	if value.CanAddr() {
		exposeReferent(value.Addr(), 1)
	}
	switch value.Kind() {
	case reflect.Pointer:
		exposeReferent(value, 1)
	case reflect.Slice:
		exposeReferent(value, value.Cap())
	}
}

// exposeReferent exposes the count values that the pointer or slice reference refers to.
func exposeReferent(reference reflect.Value, count int) {
	referent := object{reference.UnsafePointer(), getTypeInfo(reference.Type().Elem()), count}
	Expose(reference.Type(), referent.address, referent.size())
	remaining := goruntime.CountBytesToEnd(referent.address)
	if referent.size() == 0 || remaining == 0 || goruntime.IsPointerFree(goruntime.FindObjectStart(referent.address)) {
		return
	}
	exposedMu.Lock()
	defer exposedMu.Unlock()
	exposedParts[referent.start()] = exposedPart{referent.info, count}
}

// Expose records that the size bytes at address, which a value of the pointer or slice type typ refers to, may
// be the target of an unsafe.Pointer. It does not retain address. It returns false if typ can refer to a tiny
// object, whose address it needs.
func Expose(typ reflect.Type, address unsafe.Pointer, size uintptr) (isTypeComplete bool) {
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	if !getTypeInfo(typ.Elem()).hasPointers {
		if size > 0 && size <= maxTinyBytes {
			exposeTinyObject(address, size)
		}
		return typ.Kind() == reflect.Pointer && size > maxTinyBytes
	}
	exposedMu.Lock()
	defer exposedMu.Unlock()
	if known := listExposedTypes(); !slices.Contains(known, typ) {
		exposedTypes.Store(new(append(slices.Clip(known), typ)))
	}
	return true
}

func listExposedTypes() []reflect.Type {
	if types := exposedTypes.Load(); types != nil {
		return *types
	}
	return nil
}

func exposeTinyObject(address unsafe.Pointer, size uintptr) {
	remaining := goruntime.CountBytesToEnd(address)
	if remaining < size || remaining > maxTinyBytes {
		return
	}
	start := goruntime.FindObjectStart(address)
	if goruntime.CountBytesToEnd(start) > maxTinyBytes || !goruntime.IsPointerFree(start) {
		return
	}
	from := uintptr(address) - uintptr(start)
	exposedMu.Lock()
	defer exposedMu.Unlock()
	ranges := tinyObjects[uintptr(start)]
	for offset := from; offset < from+size; offset++ {
		ranges[offset] = tinyRange{uint8(from), uint8(from + size)}
	}
	tinyObjects[uintptr(start)] = ranges
}

// findTinyObject returns the exposed object that contains address, in the tiny block at start.
func findTinyObject(start, address unsafe.Pointer) (target object, ok bool) {
	if !tryLockExposed() {
		return object{}, false
	}
	defer exposedMu.Unlock()
	found := tinyObjects[uintptr(start)][uintptr(address)-uintptr(start)]
	return object{unsafe.Add(start, found.from), byteInfo, int(found.to - found.from)}, found.to > 0
}

// findExposedPart returns the memory that ExposeValue has recorded at address.
func findExposedPart(address unsafe.Pointer) (target object, ok bool) {
	if !tryLockExposed() {
		return object{}, false
	}
	defer exposedMu.Unlock()
	part, found := exposedParts[uintptr(address)]
	if !found {
		return object{}, false
	}
	target = object{address, part.info, part.count}
	remaining := goruntime.CountBytesToEnd(address)
	return target, target.size() <= remaining && matchesLayout(address, remaining, part.info)
}

// tryLockExposed locks exposedMu, unless its holder is paused.
func tryLockExposed() bool {
	if isPaused {
		return exposedMu.TryLock()
	}
	exposedMu.Lock()
	return true
}
