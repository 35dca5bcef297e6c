package goruntime

import (
	"context"
	"runtime"
	"runtime/pprof"
	"unsafe"
)

// goroutine mirrors the first field of runtime.g.
type goroutine struct{ stack stackBounds }

// stackBounds mirrors runtime.stack.
type stackBounds struct{ lo, hi uintptr }

// GetGoroutineAddress identifies the calling goroutine until it exits. Without the assembly stubs,
// all goroutines have the same address.
func GetGoroutineAddress() uintptr { return uintptr(unsafe.Pointer(getg())) }

// GetStackSize returns the size of the calling goroutine's stack, or 0 without the assembly stubs.
//
//go:norace
func GetStackSize() uintptr {
	stack := &getg().stack
	return stack.hi - stack.lo
}

// ExitWithoutDefers ends the calling goroutine as if its entry function had returned. It requires
// CanExitWithoutDefers.
func ExitWithoutDefers() { callAddress(goexitAddress) }

// goexitAddress is the entry of runtime.goexit. The linker rejects a reference to that symbol, so
// the address is read from a stack: it is the outermost frame of every goroutine.
var goexitAddress = findOutermostFunction()

func findOutermostFunction() uintptr {
	result := make(chan uintptr)
	go func() {
		var stack [8]uintptr
		depth := runtime.Callers(0, stack[:])
		result <- runtime.FuncForPC(stack[depth-1]).Entry()
	}()
	return <-result
}

// Label is the identity of a set of profiler labels. A new goroutine inherits its creator's.
type Label unsafe.Pointer

//go:linkname getProfLabel runtime/pprof.runtime_getProfLabel
func getProfLabel() unsafe.Pointer

//go:linkname setProfLabel runtime/pprof.runtime_setProfLabel
func setProfLabel(unsafe.Pointer)

// GetLabel returns the label of the calling goroutine, or nil.
func GetLabel() Label { return resolveLabel(getProfLabel()) }

// SetLabel sets the label of the calling goroutine.
func SetLabel(label Label) { setProfLabel(unsafe.Pointer(label)) }

// NewLabel returns a unique label. Its set is empty, because tracebacks print the set's contents.
func NewLabel() Label {
	defer SetLabel(GetLabel())
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels()))
	return GetLabel()
}
