//go:build race

package rt

import "runtime"

// The race detector ignores the synchronization between these calls, which would otherwise order the
// notebook's goroutines and hide their races.
func disableRaceSync() { runtime.RaceDisable() }
func enableRaceSync()  { runtime.RaceEnable() }
