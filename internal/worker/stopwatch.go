package worker

import (
	"time"

	"gotestcell/internal/wire"
)

// startStopwatch returns a function that reads the wall time and CPU time since the call.
func startStopwatch() (readElapsed func() wire.Elapsed) {
	before, _ := getCPUTime() // it cannot fail for the current process
	start := time.Now()
	return func() wire.Elapsed {
		wall := time.Since(start)
		after, _ := getCPUTime()
		return wire.Elapsed{Wall: wall, User: after.User - before.User, System: after.System - before.System}
	}
}
