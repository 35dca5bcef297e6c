package snapshot

import (
	"sync/atomic"

	"gotestcell/internal/worker/goruntime"
)

// HasBackgroundGoroutines is true while goroutines may write variables that are not listed as
// concurrent, as a server's handlers do.
var HasBackgroundGoroutines atomic.Bool

// runExclusively calls fn, during Pause if other goroutines may write the maps that it reads.
func runExclusively(fn func()) {
	if HasBackgroundGoroutines.Load() {
		Pause(fn)
		return
	}
	fn()
}

// isPaused is true during Pause, so no other goroutine can read that value.
var isPaused bool

// Pause calls fn while no other goroutine runs. fn may call this package, but must not block, make a
// system call or panic: the runtime then throws "releasep: invalid p state". Calls can nest.
func Pause(fn func()) {
	if isPaused {
		fn()
		return
	}
	typeInfoMu.Lock() // a paused goroutine could not release it
	defer typeInfoMu.Unlock()
	goruntime.RunWithWorldStopped(func() {
		isPaused = true
		fn()
		isPaused = false
	})
}
