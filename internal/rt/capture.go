package rt

import (
	"unsafe"
)

// captureMagic is an arbitrary number that is not a possible address.
const captureMagic = 0xc10507e5_9d3b71a4

// Captures exposes the captured variables of a closure to snapshots; reflection cannot. Generated
// code makes it the first variable that the closure captures:
//
//	captures := rt.Capture1(&n)
//	return func() int { _ = captures; n++; return n }
//
// The compiler copies it into the closure, right after the code pointer, as long as it has at most
// 128 bytes and is never assigned to. So it allocates nothing, and is freed with the closure.
type Captures[T any] struct {
	magic uint64
	// typ is a nil *T.
	typ  any
	Vars T
}

// Capture1 takes a variable's address, or its value if that never changes and has at most three words.
func Capture1[A any](a A) Captures[A] { return Captures[A]{captureMagic, (*A)(nil), a} }

type (
	pair[A, B any] = struct {
		A A
		B B
	}
	quad[A, B, C, D any] = struct {
		A A
		B B
		C C
		D D
	}
)

// Capture2 is Capture1 for two variables.
func Capture2[A, B any](a A, b B) Captures[pair[A, B]] {
	return Captures[pair[A, B]]{captureMagic, (*pair[A, B])(nil), pair[A, B]{a, b}}
}

// Capture4 is Capture1 for four variables.
func Capture4[A, B, C, D any](a A, b B, c C, d D) Captures[quad[A, B, C, D]] {
	return Captures[quad[A, B, C, D]]{captureMagic, (*quad[A, B, C, D])(nil), quad[A, B, C, D]{a, b, c, d}}
}

// CaptureRest packs vars into one argument.
func CaptureRest(vars ...any) []any { return vars }

// GetCaptures takes the address of the first captured variable of a closure on the heap. It returns
// the closure's list of variables, and a nil pointer to the type of that list. Both are nil if it
// has no list.
func GetCaptures(first unsafe.Pointer) (list unsafe.Pointer, typ any) {
	if *(*uint64)(first) != captureMagic {
		return nil, nil
	}
	captures := (*Captures[uintptr])(first)
	return unsafe.Pointer(&captures.Vars), captures.typ
}
