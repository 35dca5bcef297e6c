package goruntime

import (
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// The runtime marks these five functions as available to packages outside the standard library.

//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOffset uintptr) (base uintptr, span unsafe.Pointer, index uintptr)

//go:linkname newarray runtime.newarray
func newarray(typ Type, count int) unsafe.Pointer

//go:linkname mallocgc runtime.mallocgc
func mallocgc(size uintptr, typ Type, zeroed bool) unsafe.Pointer

//go:linkname typedslicecopy runtime.typedslicecopy
func typedslicecopy(typ Type, dst unsafe.Pointer, dstLen int, src unsafe.Pointer, srcLen int) int

//go:linkname mapaccess2 runtime.mapaccess2
func mapaccess2(typ Type, m, key unsafe.Pointer) (unsafe.Pointer, bool)

// AllocateArray returns count zero values of typ.
func AllocateArray(typ Type, count int) unsafe.Pointer { return newarray(typ, count) }

// AllocateUninitialized returns size bytes that are not zeroed and must not hold pointers.
func AllocateUninitialized(size uintptr) unsafe.Pointer { return mallocgc(size, nil, false) }

// typeSizes mirrors the first fields of internal/abi.Type.
type typeSizes struct {
	size         uintptr
	pointerBytes uintptr
}

// CopyArray copies count values of typ, with the garbage collector's write barriers.
func CopyArray(typ Type, destination, source unsafe.Pointer, count int) {
	sizes := (*typeSizes)(typ)
	if sizes.pointerBytes > 0 {
		typedslicecopy(typ, destination, count, source, count)
		return
	}
	// During a collection, typedslicecopy throws on a value that is not word-aligned.
	byteCount := sizes.size * uintptr(count)
	copy(unsafe.Slice((*byte)(destination), byteCount), unsafe.Slice((*byte)(source), byteCount))
}

// LookupMapElement returns the address of the element for *key in the map m of type typ.
func LookupMapElement(typ Type, m, key unsafe.Pointer) (element unsafe.Pointer, found bool) {
	return mapaccess2(typ, m, key)
}

// IsOnHeap is false for the variables and constants of packages, and for C or mapped memory.
func IsOnHeap(address unsafe.Pointer) bool {
	base, _, _ := findObject(uintptr(address), 0, 0)
	return base != 0
}

// CountBytesToEnd returns the number of bytes from address to the end of its heap object, or 0 if
// that is unknown.
func CountBytesToEnd(address unsafe.Pointer) uintptr {
	base, span, _ := findObject(uintptr(address), 0, 0)
	if base == 0 || findElemsizeOffset() == 0 {
		return 0
	}
	return base + *(*uintptr)(unsafe.Add(span, findElemsizeOffset())) - uintptr(address)
}

// findElemsizeOffset returns the offset of runtime.mspan.elemsize, or 0. It probes the spans of
// objects of known sizes, since the offset varies with GOEXPERIMENT.
var findElemsizeOffset = sync.OnceValue(func() uintptr {
	containsSize := func(offset, size uintptr) bool {
		sample := newarray(GetType(reflect.TypeFor[byte]()), int(size))
		defer runtime.KeepAlive(sample)
		_, span, _ := findObject(uintptr(sample), 0, 0)
		return *(*uintptr)(unsafe.Add(span, offset)) == size
	}
	for offset := wordSize; offset < 128; offset += wordSize {
		if containsSize(offset, 48) && containsSize(offset, 1024) && containsSize(offset, 1<<16) {
			return offset
		}
	}
	return 0
})

// pointerIterator mirrors runtime.typePointers.
//
//nolint:unused // the runtime reads the fields
type pointerIterator struct {
	element, address, mask uintptr
	typ                    Type
}

// ListPointerOffsets returns the offsets of the words that the garbage collector scans in the size bytes
// at address, which must be within one heap object.
func ListPointerOffsets(address unsafe.Pointer, size uintptr) (offsets []uintptr) {
	_, span, _ := findObject(uintptr(address), 0, 0)
	start := uintptr(address)
	iterator, word := findNextPointer(iteratePointers(span, start, size), start+size)
	for ; word != 0; iterator, word = findNextPointer(iterator, start+size) {
		offsets = append(offsets, word-start)
	}
	return offsets
}

// FindObjectStart returns the address of the heap object that contains address.
func FindObjectStart(address unsafe.Pointer) unsafe.Pointer {
	base, _, _ := findObject(uintptr(address), 0, 0)
	return unsafe.Add(address, base-uintptr(address))
}

// FindHeaderType returns the type that the allocator has recorded for the heap object at start, and the address
// of its first value. Only a large object with pointers has one.
func FindHeaderType(start unsafe.Pointer) (typ reflect.Type, first unsafe.Pointer) {
	_, span, _ := findObject(uintptr(start), 0, 0)
	iterator := iterateObject(span, uintptr(start))
	if iterator.typ == nil {
		return nil, nil
	}
	return ToReflectType(unsafe.Pointer(iterator.typ)), unsafe.Add(start, iterator.element-uintptr(start))
}

// IsPointerFree reports whether the garbage collector scans no word of the heap object at start.
func IsPointerFree(start unsafe.Pointer) bool {
	_, span, _ := findObject(uintptr(start), 0, 0)
	_, word := findNextPointer(iterateObject(span, uintptr(start)), uintptr(start)+CountBytesToEnd(start))
	return word == 0 && hasPointerBitmaps
}
