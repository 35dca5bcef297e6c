//go:build !amd64 && !arm64

package goruntime

// CanExitWithoutDefers reports whether this architecture has the assembly stubs.
const CanExitWithoutDefers = false

var sharedGoroutine goroutine

func getg() *goroutine { return &sharedGoroutine }

func callAddress(uintptr) {
	panic("goruntime: ExitWithoutDefers is not implemented on this architecture")
}
