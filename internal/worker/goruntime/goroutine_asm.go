//go:build amd64 || arm64

package goruntime

// CanExitWithoutDefers reports whether this architecture has the assembly stubs.
const CanExitWithoutDefers = true

// getg returns the runtime's descriptor of the calling goroutine.
func getg() *goroutine

// callAddress calls the assembly function at address, which has no arguments.
func callAddress(address uintptr)
