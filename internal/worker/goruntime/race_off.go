//go:build !race || !linkname

package goruntime

// Without the race detector, the functions of race.go do nothing.

import (
	"sync"
	"unsafe"
)

// IsRaceEnabled is false in this build.
const IsRaceEnabled = false

// UntrackedMutex is an ordinary mutex in this build.
type UntrackedMutex = sync.Mutex

func mapShadowMemory(_, _ uint64) {}

func enableRaceDetectorBefore(fn func()) func() { return fn }

// CountRaces returns 0.
func CountRaces() int { return 0 }

// BeginIgnoreAccesses does nothing.
func BeginIgnoreAccesses() {}

// EndIgnoreAccesses does nothing.
func EndIgnoreAccesses() {}

// BeginUntracked does nothing.
func BeginUntracked() {}

// EndUntracked does nothing.
func EndUntracked() {}

// ReleaseRaceEdge does nothing.
func ReleaseRaceEdge(unsafe.Pointer) {}

// AcquireRaceEdge does nothing.
func AcquireRaceEdge(unsafe.Pointer) {}
