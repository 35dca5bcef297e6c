//go:build !linux || !amd64 || race

package rt

// IsTopInDescriptor is true if the innermost frame of a shadow stack is in a word of its goroutine's descriptor.
const IsTopInDescriptor = false

// HasShadowStack reports whether GetTop can be called. It cannot on this platform, so each push calls Debugger.Enter.
func HasShadowStack() bool { return false }

// GetTop is never called.
func GetTop() *Frame { return nil }

func storeTop(f *Frame, top FrameAddress) { *f.Top = top }

func isInnermostWithoutPanic(*Frame) bool { return false }
