package goruntime

import (
	"reflect"
	"runtime"
	"unsafe"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// Type is the address of a runtime type descriptor, an *abi.Type.
type Type unsafe.Pointer

// GetType returns the descriptor of typ.
func GetType(typ reflect.Type) Type { return Type(reflect.ValueOf(typ).UnsafePointer()) }

// ToReflectType is the inverse of GetType.
func ToReflectType(descriptor unsafe.Pointer) reflect.Type {
	return reflect.TypeOf(makeInterface(Type(descriptor), nil))
}

// Slice mirrors runtime.slice.
type Slice struct {
	Data     unsafe.Pointer
	Len, Cap int
}

// Interface mirrors runtime.eface and runtime.iface. Type is a descriptor in the first, and an
// itab in the second.
type Interface struct{ Type, Data unsafe.Pointer }

// GetInterfaceData returns the data word of value: the value itself if its type is pointer-shaped,
// as a func is, and otherwise its address.
func GetInterfaceData(value any) unsafe.Pointer { return (*Interface)(unsafe.Pointer(&value)).Data }

// SetDynamicType changes the dynamic type of the addressable interface value holder to typ, and
// keeps the data word. The old and the new type must have the same layout.
func SetDynamicType(holder reflect.Value, typ reflect.Type) {
	data := (*Interface)(holder.Addr().UnsafePointer()).Data
	holder.Set(reflect.ValueOf(makeInterface(GetType(typ), data)))
}

func makeInterface(typ Type, data unsafe.Pointer) any {
	return *(*any)(unsafe.Pointer(&Interface{unsafe.Pointer(typ), data}))
}

// closureHeader mirrors runtime.funcval, which a func value points to. The captured variables follow it.
type closureHeader struct{ code uintptr }

// GetClosureFunc returns the function that closure runs.
func GetClosureFunc(closure unsafe.Pointer) *runtime.Func {
	return runtime.FuncForPC((*closureHeader)(closure).code)
}

// GetClosureData returns the address of the first captured variable of closure, which must have one.
func GetClosureData(closure unsafe.Pointer) unsafe.Pointer {
	return unsafe.Add(closure, unsafe.Sizeof(closureHeader{}))
}

// channelHeader mirrors the first fields of runtime.hchan, which a channel value points to.
type channelHeader struct {
	qcount   uint
	dataqsiz uint
	buf      unsafe.Pointer
	elemsize uint16
	closed   uint32
	timer    unsafe.Pointer
	elemtype unsafe.Pointer
	sendx    uint
	recvx    uint
}

// GetChannelState returns the memory that holds the length, the closed flag and the buffer indexes
// of channel, or nil for a nil channel.
func GetChannelState(channel unsafe.Pointer) []byte {
	if channel == nil {
		return nil
	}
	return unsafe.Slice((*byte)(channel), unsafe.Sizeof(channelHeader{}))
}

// mapHeader mirrors internal/runtime/maps.Map, which a map value points to.
type mapHeader struct {
	used              uint64
	seed              uintptr
	dirPtr            unsafe.Pointer
	dirLen            int
	globalDepth       uint8
	globalShift       uint8
	writing           uint8
	tombstonePossible bool
	clearSeq          uint64
}

// ResetMap empties the non-nil map m in place, and replaces its storage by one for capacity
// entries. The built-in clear would keep the storage.
func ResetMap(m reflect.Value, capacity int) {
	*(*mapHeader)(m.UnsafePointer()) = *(*mapHeader)(reflect.MakeMapWithSize(m.Type(), capacity).UnsafePointer())
}
