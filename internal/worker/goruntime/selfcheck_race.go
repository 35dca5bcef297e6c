package goruntime

import "sync"

// checkUntracked runs two goroutines that write one variable under an UntrackedMutex, which must not be
// reported, and another after it, which must be.
func checkUntracked() error {
	if !IsRaceEnabled {
		return nil
	}
	var mu UntrackedMutex
	countRaces := func(writeInside bool) int {
		before := CountRaces()
		shared := new(int)
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				if !writeInside {
					*shared++
				}
				mu.Lock()
				defer mu.Unlock()
				if writeInside {
					*shared++
				}
			})
		}
		group.Wait()
		return CountRaces() - before
	}
	if err := expectEqual("the number of races inside the critical section", countRaces(true), 0); err != nil {
		return err
	}
	// The detector can miss two accesses that are simultaneous.
	const maxAttempts = 100
	isReported := false
	for attempt := 0; attempt < maxAttempts && !isReported; attempt++ {
		isReported = countRaces(false) > 0
	}
	return expectEqual("the report of a race outside the critical section", isReported, true)
}
