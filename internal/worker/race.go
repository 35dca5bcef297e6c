package worker

import (
	"os"
	"strings"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// raceLogDir is a temporary directory of a race-built worker.
var raceLogDir string

// configureRaceDetector prepares a race-built worker, and does nothing in any other.
func (w *worker) configureRaceDetector() {
	if !goruntime.IsRaceEnabled {
		return
	}
	// A handler reads and restores notebook memory without the notebook's locks. It runs notebook code only
	// on other goroutines.
	w.conn.BeforeHandle = goruntime.BeginIgnoreAccesses
	w.conn.AfterHandle = goruntime.EndIgnoreAccesses

	// The runtime has read GORACE. A child process must not inherit the options that the kernel added.
	userOptions, logDir := wire.ParseRaceOptions(os.Getenv(wire.RaceVariable))
	raceLogDir = logDir
	_ = os.Setenv(wire.RaceVariable, userOptions) // the name is valid
	if strings.TrimSpace(userOptions) == "" {
		_ = os.Unsetenv(wire.RaceVariable)
	}
}
