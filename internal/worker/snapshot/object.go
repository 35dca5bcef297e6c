package snapshot

import (
	"reflect"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// loadPointer and loadSlice are also used on memory that a goroutine is writing.
//
//go:norace
func loadPointer(address unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(address) }

//go:norace
func loadSlice(address unsafe.Pointer) goruntime.Slice { return *(*goruntime.Slice)(address) }

// object is an array of count values of one type.
type object struct {
	address unsafe.Pointer
	info    *typeInfo
	count   int
}

func (o object) size() uintptr  { return o.info.size * uintptr(o.count) }
func (o object) start() uintptr { return uintptr(o.address) }
func (o object) end() uintptr   { return o.start() + o.size() }
func (o object) bytes() []byte  { return unsafe.Slice((*byte)(o.address), o.size()) }

func (o object) getElementAddress(i int) unsafe.Pointer {
	return unsafe.Add(o.address, uintptr(i)*o.info.size)
}

func (o object) slice(from, to int) object {
	return object{o.getElementAddress(from), o.info, to - from}
}

func (o object) getValue(i int) reflect.Value {
	return reflect.NewAt(o.info.typ, o.getElementAddress(i)).Elem()
}

// copyFrom fills o, with the write barriers that the garbage collector needs.
func (o object) copyFrom(source unsafe.Pointer) {
	goruntime.CopyArray(o.info.descriptor, o.address, source, o.count)
}

func allocateObject(p *typeInfo, count int) object {
	return object{goruntime.AllocateArray(p.descriptor, count), p, count}
}

// maxScanCount is the number of an array's elements that are scanned before their targets.
const maxScanCount = 256

// popObject removes the last object of the non-empty stack, or the first maxScanCount of its elements.
func popObject(stack *[]object) object {
	last := len(*stack) - 1
	o := (*stack)[last]
	if o.count > maxScanCount {
		(*stack)[last] = o.slice(maxScanCount, o.count)
		return o.slice(0, maxScanCount)
	}
	*stack = (*stack)[:last]
	return o
}
