package goruntime

import "unsafe"

// panicState mirrors runtime.g up to its innermost panic.
type panicState struct {
	stack  stackBounds
	_      [2]uintptr
	record uintptr
}

// GetPanicDepth identifies the innermost panic or Goexit of g, which must be the calling goroutine, by
// the offset of its record in the stack. It returns 0 if there is none, and without the assembly stubs.
//
//go:norace
func (g Goroutine) GetPanicDepth() uintptr {
	state := (*panicState)(unsafe.Pointer(g.state))
	if !CanExitWithoutDefers || state.record == 0 {
		return 0
	}
	return state.stack.hi - state.record
}
