package goruntime

// A new goroutine doubles its stack several times, and each time the runtime looks up the pointer map of
// every frame. One large frame instead grows it in one step, which is cheap while there are few frames.

// GrowStack grows the caller's stack to at least 16 KiB, the largest size that the runtime caches for
// each processor.
func GrowStack() { reserveFrame[[10 << 10]byte](-1) }

// GrowStackForRecursion grows the caller's stack to at least 32 KiB.
func GrowStackForRecursion() { reserveFrame[[24 << 10]byte](-1) }

// reserveFrame has a local of type Buffer, which it does not touch if index is negative.
//
//go:noinline
func reserveFrame[Buffer [10 << 10]byte | [24 << 10]byte](index int) byte {
	if index < 0 {
		return 0
	}
	var buffer Buffer
	return buffer[index]
}
