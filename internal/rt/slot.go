package rt

import (
	"sync/atomic"
	"unsafe"
)

// Slot holds the current version of a function or method, for code that outlives its cell.
// Versions that share a slot have signatures of one layout, though not always of one type.
type Slot struct {
	// Version is accessed atomically. For a function literal it is 0 until that is redefined.
	Version uint64
	// current is a *Code. With an atomic.Pointer, every unit would compile the methods of that instance.
	current unsafe.Pointer
}

// Code is one version of a function: a func value, or one for each list of type arguments.
// Such a list is keyed by a nil pointer to a func type with those parameters.
type Code struct {
	Func      unsafe.Pointer
	Instances map[any]unsafe.Pointer
}

// findInstance returns the instance for typeArgs or for their current versions, or nil.
func (c *Code) findInstance(typeArgs any) unsafe.Pointer {
	if fn := c.Instances[typeArgs]; fn != nil || len(c.Instances) == 0 {
		return fn
	}
	return c.Instances[MigrateValue(typeArgs)]
}

// Set makes code the current version.
func (s *Slot) Set(version uint64, code *Code) {
	atomic.StorePointer(&s.current, unsafe.Pointer(code))
	atomic.StoreUint64(&s.Version, version)
}

func (s *Slot) loadCode() *Code { return (*Code)(atomic.LoadPointer(&s.current)) }

// Reset makes each closure of a function literal run its own code. The slot keeps its code for a
// concurrent call of GetLifted.
func (s *Slot) Reset() { atomic.StoreUint64(&s.Version, 0) }

// Is reports whether version is the current one, which the caller may then call directly.
func (s *Slot) Is(version uint64) bool { return atomic.LoadUint64(&s.Version) == version }

// GetLifted returns the current version of a function literal. s.Version must have been nonzero.
func GetLifted[F any](s *Slot) F { return *(*F)(unsafe.Pointer(&s.loadCode().Func)) }

// HideFromEscapeAnalysis returns value, which must be a pointer or a func, such that the compiler does
// not move its target to the heap. The receiver of the result must not retain it.
//
//go:nocheckptr
func HideFromEscapeAnalysis[T any](value T) T {
	address := *(*uintptr)(unsafe.Pointer(&value))
	return *(*T)(unsafe.Pointer(&address))
}

// HideAddress is HideFromEscapeAnalysis for a variable that holds pointers. Their targets escape, since the receiver
// may retain them.
func HideAddress[T any](address *T) *T {
	if escapeSink.isEnabled {
		escapeSink.value = *address
	}
	return HideFromEscapeAnalysis(address)
}

// ConvertPointer returns address with the type of its first argument, for types that source code cannot name.
func ConvertPointer[T any](_ *T, address unsafe.Pointer) *T { return (*T)(address) }

// escapeSink is never enabled, which the compiler cannot prove.
var escapeSink struct {
	isEnabled bool
	value     any
}

// Current returns the slot's function, or fallback if the slot is empty.
func Current[F any](s *Slot, fallback F) F {
	if code := s.loadCode(); code != nil {
		return *(*F)(unsafe.Pointer(&code.Func))
	}
	return fallback
}

// CurrentIfOutdated is Current if *flag is nonzero, and otherwise returns own.
func CurrentIfOutdated[F any](flag *uint64, s *Slot, own F) F {
	if atomic.LoadUint64(flag) == 0 {
		return own
	}
	return Current(s, own)
}

// Instance is Current for a generic function.
func Instance[F any](s *Slot, typeArgs any, fallback F) F {
	if code := s.loadCode(); code != nil {
		if fn := code.findInstance(typeArgs); fn != nil {
			return *(*F)(unsafe.Pointer(&fn))
		}
	}
	return fallback
}
