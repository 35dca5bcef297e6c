package rt

import (
	"sync/atomic"
	"unsafe"
)

// Process records what a rollback needs to know about the process. The worker sets it before any unit runs.
var Process ProcessTracker

// ProcessTracker is the type of Process.
type ProcessTracker interface {
	// RegisterPackageVariable registers pointer as the address of a variable of the package at
	// importPath. isStandard is true for a package of the standard library.
	RegisterPackageVariable(importPath, name string, isStandard bool, pointer any)
	// BeginPackageInit precedes the initializers of the local package at importPath. It has a result so
	// that a variable's initializer can call it.
	BeginPackageInit(importPath string) bool
	// TrackResource records that the caller's task group has opened value, or is about to assign
	// to the *time.Location value.
	TrackResource(value any)
	// TrackClosable records that a third-party function has returned a pointer to address, which has a Close method.
	// typ is a nil value of its type. TrackClosable must not retain address.
	TrackClosable(typ any, address unsafe.Pointer)
	// ExposeValue is Expose for the memory of the reflect.Value at address.
	ExposeValue(address unsafe.Pointer)
	// Expose records that code converts address to an unsafe.Pointer. It is the start of size bytes, and typ is a
	// nil value of the pointer or slice type that refers to them. Expose must not retain address. It reports
	// whether later calls with that type would record nothing more.
	Expose(typ any, address unsafe.Pointer, size uintptr) (isTypeComplete bool)
}

// Track1 passes the result of a call that opens a resource to Process.TrackResource, and returns it.
func Track1[A any](a A) A {
	Process.TrackResource(a)
	return a
}

// Track2 is Track1 for two results.
func Track2[A, B any](a A, b B) (A, B) { return Track1(a), Track1(b) }

// Track3 is Track1 for three results.
func Track3[A, B, C any](a A, b B, c C) (A, B, C) { return Track1(a), Track1(b), Track1(c) }

// TrackClosable1 passes the result of a call to Process.TrackClosable, and returns it.
func TrackClosable1[A any](a *A) *A {
	trackClosable((*A)(nil), unsafe.Pointer(a))
	return a
}

// TrackClosable2 is TrackClosable1 for the first of two results.
func TrackClosable2[A, B any](a *A, b B) (*A, B) { return TrackClosable1(a), b }

// TrackClosable3 is TrackClosable1 for the first of three results.
func TrackClosable3[A, B, C any](a *A, b B, c C) (*A, B, C) { return TrackClosable1(a), b, c }

//go:noinline
func trackClosable(typ any, address unsafe.Pointer) { Process.TrackClosable(typ, hideAddress(address)) }

// ExposeValue passes the reflect.Value value to Process.ExposeValue, and returns it.
func ExposeValue[V any](value V) V {
	exposeValue(unsafe.Pointer(&value))
	return value
}

//go:noinline
func exposeValue(address unsafe.Pointer) { Process.ExposeValue(hideAddress(address)) }

// ExposePointer passes the target of pointer to Process.Expose, and returns pointer.
func ExposePointer[T any](pointer *T) *T {
	expose((*T)(nil), unsafe.Pointer(pointer), unsafe.Sizeof(*pointer))
	return pointer
}

// ExposeSlice passes the elements of slice to Process.Expose, and returns slice.
func ExposeSlice[S ~[]E, E any](slice S) S {
	var element E
	expose([]E(nil), unsafe.Pointer(unsafe.SliceData(slice)), uintptr(cap(slice))*unsafe.Sizeof(element))
	return slice
}

// completeTypes is a direct-mapped cache of the descriptors of the types that need no further Process.Expose.
var completeTypes [64]atomic.Uintptr

// hideAddress hides address from escape analysis, so that its object can stay on the stack.
//
//go:nocheckptr
func hideAddress(address unsafe.Pointer) unsafe.Pointer {
	hidden := uintptr(address)
	return *(*unsafe.Pointer)(unsafe.Pointer(&hidden))
}

//go:noinline
func expose(typ any, address unsafe.Pointer, size uintptr) {
	descriptor := *(*uintptr)(unsafe.Pointer(&typ)) // the first word of an interface
	cached := &completeTypes[descriptor/32%uintptr(len(completeTypes))]
	if cached.Load() == descriptor {
		return
	}
	if Process.Expose(typ, hideAddress(address), size) {
		cached.Store(descriptor)
	}
}
