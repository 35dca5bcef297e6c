package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"gotestcell/internal/wire"
)

const (
	// A measurement has defaultRunCount runs of about targetRunDuration each, and stops early after
	// maxTotalDuration.
	defaultRunCount   = 7
	targetRunDuration = 100 * time.Millisecond
	maxTotalDuration  = 5 * time.Second
	maxLoops          = 1e9
)

func (w *worker) measureLoop(ctx context.Context, request wire.TimeRequest) (wire.Timing, error) {
	pointer, ok := w.lookupVariable(request.Loop)
	if !ok {
		return wire.Timing{}, fmt.Errorf("cannot time the code: loop variable %s is not loaded", request.Loop.Name)
	}
	loop, _ := pointer.Elem().Interface().(func(int))
	measured := make(chan wire.Timing, 1)
	outcome := w.runSupervised(ctx, timingGroupID, true, func(*execution) { measured <- timeRuns(loop, request) })
	if outcome.Fault != nil {
		return wire.Timing{Fault: outcome.Fault}, nil
	}
	if len(measured) == 0 {
		return wire.Timing{}, errors.New("the timed code exited before the measurement finished")
	}
	return <-measured, nil
}

func timeRuns(loop func(int), request wire.TimeRequest) wire.Timing {
	timing := wire.Timing{Loops: request.Loops}
	if timing.Loops == 0 {
		timing.Loops = calibrateLoopCount(loop)
	}
	var before, after runtime.MemStats
	for start := time.Now(); len(timing.Runs) < cmp.Or(request.Runs, defaultRunCount); {
		runtime.ReadMemStats(&before)
		elapsed := timeLoop(loop, timing.Loops)
		runtime.ReadMemStats(&after)
		timing.Runs = append(timing.Runs, elapsed)
		timing.Bytes += after.TotalAlloc - before.TotalAlloc
		timing.Allocations += after.Mallocs - before.Mallocs
		if request.Runs == 0 && time.Since(start) > maxTotalDuration {
			break
		}
	}
	return timing
}

// calibrateLoopCount returns an iteration count for which loop takes about targetRunDuration.
func calibrateLoopCount(loop func(int)) int {
	for loops := 1; ; loops *= 10 {
		if elapsed := timeLoop(loop, loops); elapsed >= targetRunDuration/5 || loops >= maxLoops {
			return int(min(max(float64(loops)*float64(targetRunDuration)/float64(elapsed+1), 1), maxLoops))
		}
	}
}

func timeLoop(loop func(int), loops int) time.Duration {
	start := time.Now()
	loop(loops)
	return time.Since(start)
}
