package wire

import (
	"path/filepath"
	"strings"
)

// RaceVariable is the environment variable that configures the race detector.
const RaceVariable = "GORACE"

// RaceLogName is the name of the file that has a worker's race reports, without the suffix ".PID".
const RaceLogName = "race"

// raceOptions keep the worker alive, and make it report a race again when a test runs again.
const raceOptions = ` halt_on_error=0 exitcode=0 atexit_sleep_ms=0 suppress_equal_stacks=0 suppress_equal_addresses=0 log_path="`

// FormatRaceOptions returns the value of RaceVariable for a worker that writes its reports in logDir.
func FormatRaceOptions(userOptions, logDir string) string {
	return userOptions + raceOptions + filepath.Join(logDir, RaceLogName) + `"`
}

// ParseRaceOptions is the inverse of FormatRaceOptions.
func ParseRaceOptions(options string) (userOptions, logDir string) {
	userOptions, logPath, _ := strings.Cut(options, raceOptions)
	return userOptions, filepath.Dir(logPath)
}
