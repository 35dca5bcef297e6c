//go:build race && linkname

package goruntime

// The race detector reports two accesses that no chain of synchronization orders. So the worker can cause
// a report with an access of its own, such as a snapshot's, and can hide a race with synchronization of its
// own, such as a lock that each goroutine takes when it starts and exits. The functions of this file make
// the detector ignore both.

import (
	"runtime"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime/tsan"
)

// IsRaceEnabled is true in a worker that is built with the race detector.
const IsRaceEnabled = true

//go:linkname racecall runtime.racecall
func racecall(fn *byte, arg0, arg1, arg2, arg3 uintptr)

//go:linkname mapShadowMemory runtime.racemapshadow
func mapShadowMemory(address, size uint64) // the race detector requires a 64-bit platform

// CountRaces returns the number of races that have been reported.
func CountRaces() int { return runtime.RaceErrors() }

// BeginIgnoreAccesses makes the detector ignore the calling goroutine's reads and writes until the
// matching EndIgnoreAccesses. A new goroutine does not inherit that.
//
//go:norace
func BeginIgnoreAccesses() {
	racecall(tsan.IgnoreBegin, GetCurrentGoroutine().state.raceContext, 0, 0, 0)
}

// EndIgnoreAccesses reverts one call of BeginIgnoreAccesses.
//
//go:norace
func EndIgnoreAccesses() { racecall(tsan.IgnoreEnd, GetCurrentGoroutine().state.raceContext, 0, 0, 0) }

// BeginUntracked makes the detector ignore the calling goroutine's accesses and synchronization until the
// matching EndUntracked. An allocation still counts as a write, so the code between the two must not fill
// a cache or a pool that notebook code uses, as package fmt does.
func BeginUntracked() {
	runtime.RaceDisable()
	BeginIgnoreAccesses()
}

// EndUntracked reverts one call of BeginUntracked.
func EndUntracked() {
	EndIgnoreAccesses()
	runtime.RaceEnable()
}

// enableRaceDetectorBefore returns a function that reverts one call of runtime.RaceDisable, and calls fn.
func enableRaceDetectorBefore(fn func()) func() {
	return func() {
		runtime.RaceEnable()
		fn()
	}
}

// ReleaseRaceEdge orders the caller's past accesses before those that follow a later AcquireRaceEdge of
// the same address.
func ReleaseRaceEdge(address unsafe.Pointer) { runtime.RaceReleaseMerge(address) }

// AcquireRaceEdge is the counterpart of ReleaseRaceEdge.
func AcquireRaceEdge(address unsafe.Pointer) { runtime.RaceAcquire(address) }

// An UntrackedMutex is a sync.Mutex whose critical sections are untracked; see BeginUntracked. The
// goroutine that locks it must unlock it.
type UntrackedMutex struct{ mu sync.Mutex }

// Lock is sync.Mutex.Lock.
func (m *UntrackedMutex) Lock() {
	BeginUntracked()
	m.mu.Lock()
}

// TryLock is sync.Mutex.TryLock.
func (m *UntrackedMutex) TryLock() bool {
	BeginUntracked()
	isLocked := m.mu.TryLock()
	if !isLocked {
		EndUntracked()
	}
	return isLocked
}

// Unlock is sync.Mutex.Unlock.
func (m *UntrackedMutex) Unlock() {
	m.mu.Unlock()
	EndUntracked()
}
