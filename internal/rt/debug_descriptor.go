//go:build linux && amd64 && !race

package rt

import "unsafe"

// IsTopInDescriptor is true if the innermost frame of a shadow stack is in a word of its goroutine's descriptor. An access of it then
// does not depend on another load.
const IsTopInDescriptor = true

// Package linker redirects each reference to these variables to a word in the descriptor of the calling goroutine.
var (
	//go:linkname goroutineIDMarker
	goroutineIDMarker uint64
	//go:linkname topMarker
	topMarker FrameAddress
	//go:linkname panicMarker
	panicMarker uintptr
)

// HasShadowStack reports whether ShadowStacks has that of the calling goroutine. Otherwise topMarker may be that of a goroutine
// that has exited.
func HasShadowStack() bool {
	return ShadowStacks[uint8(goroutineIDMarker)].GoroutineID == goroutineIDMarker
}

// GetTop returns the innermost frame of the calling goroutine, if HasShadowStack.
func GetTop() *Frame { return *(**Frame)(unsafe.Pointer(&topMarker)) }

func storeTop(_ *Frame, top FrameAddress) { topMarker = top }

// isInnermostWithoutPanic reports whether f is known to be the innermost frame, while no panic or Goexit is in progress.
func isInnermostWithoutPanic(f *Frame) bool { return GetTop() == f && panicMarker == 0 }
