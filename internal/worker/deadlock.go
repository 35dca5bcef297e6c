package worker

import (
	"runtime"
	"strings"
	"time"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/debughost"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
)

// The runtime never detects a deadlock in the worker, because a goroutine always reads the connection.
// So the worker polls the goroutines of a cell that no external event can wake.

const (
	// The interval between two polls starts at one tick, and doubles up to maxPollTickCount.
	deadlockTickInterval, maxPollTickCount = 100 * time.Millisecond, 20
	// maxDumpedGoroutines bounds the duration of a goroutine dump, which stops the world.
	maxDumpedGoroutines = 1000
)

// watchForDeadlock records a fault once all notebook goroutines are blocked on each other.
func (r *execution) watchForDeadlock() {
	// Require two consecutive dumps: one may show a goroutine blocked on a worker or runtime lock.
	blockedCount := 0
	ticker := goruntime.StartTicker(deadlockTickInterval)
	defer ticker.Stop()
	for tickCount := 1; ; tickCount = min(2*tickCount, maxPollTickCount) {
		for range tickCount {
			select {
			case <-r.Done():
				return
			case <-ticker.C:
			}
		}
		blockedCount++
		if runtime.NumGoroutine() > maxDumpedGoroutines || debughost.IsStopped() || !areAllBlocked() {
			blockedCount = 0
		} else if blockedCount == 2 {
			r.recordFault(&wire.Fault{Kind: wire.Overflow, Message: "all goroutines are asleep - deadlock!"})
			return
		}
	}
}

// areAllBlocked reports whether there are notebook goroutines, and all wait for another goroutine.
func areAllBlocked() bool {
	goroutines, complete := traceback.DumpGoroutines(4 << 20)
	found := false
	for _, goroutine := range goroutines {
		inNotebook := strings.Contains(goroutine.Stack, symbol.CellFilePrefix)
		// A callback's goroutine that has just been started has no notebook frame yet.
		isMember := inNotebook || strings.Contains(goroutine.Stack, "taskgroup.(*Group).Go")
		if isMember && (!goroutine.IsBlocked() || strings.Contains(goroutine.Stack, "worker.sleep(")) {
			return false
		}
		found = found || inNotebook
	}
	return found && complete
}
