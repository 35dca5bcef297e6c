package goruntime

import (
	"reflect"
	"runtime"
	"unsafe"
)

// Itab mirrors internal/abi.ITab, the method table for one interface type and one concrete type.
type Itab struct {
	inter Type
	typ   Type
	hash  uint32
	fun   [1]uintptr // one entry for each method of inter
}

//go:linkname getitab runtime.getitab
func getitab(inter, typ Type, canFail bool) *Itab

// GetMethods returns the table's code addresses. Change one with WriteReadOnly.
func (t *Itab) GetMethods() []uintptr {
	count := reflect.TypeOf(makeInterface(t.inter, nil)).NumMethod()
	return unsafe.Slice(&t.fun[0], count)
}

// ListItabs returns the runtime's itabs whose concrete type implements their interface. It omits those that other
// goroutines are adding.
func ListItabs() (itabs []*Itab) {
	forEachItab(func(t *Itab) {
		if t.fun[0] != 0 {
			itabs = append(itabs, t)
		}
	})
	return itabs
}

// GetInterfaceType returns the interface type of t.
func (t *Itab) GetInterfaceType() reflect.Type { return ToReflectType(unsafe.Pointer(t.inter)) }

// GetReceiverType returns the type of the first parameter of the methods of t: its concrete type if an interface
// holds that directly, and otherwise a pointer to it.
func (t *Itab) GetReceiverType() reflect.Type {
	typ := ToReflectType(unsafe.Pointer(t.typ))
	if typ.Size() == wordSize && GetInterfaceData(reflect.Zero(typ).Interface()) == nil {
		return typ
	}
	return reflect.PointerTo(typ)
}

// FollowTrampoline returns the function that code jumps to if it is a trampoline of the built-in linker, and
// otherwise code. code is the address of a function.
func FollowTrampoline(code uintptr) uintptr {
	const opcode, opcodeSize, size = "\xff\x25", 2, 6 // JMP *offset(IP)
	start := *(*unsafe.Pointer)(unsafe.Pointer(&code))
	if runtime.GOARCH != "amd64" || unsafe.String((*byte)(start), opcodeSize) != opcode {
		return code
	}
	offset := *(*int32)(unsafe.Add(start, opcodeSize))
	return *(*uintptr)(unsafe.Add(start, size+offset))
}
