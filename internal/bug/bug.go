// Package bug reports violated invariants from which the program can recover.
//
// A fallback keeps the user's notebook working, but it would also hide the defect from the tests.
// Code that recovers from a panic of its own therefore reports it here before it falls back. In a
// test binary the report panics. Otherwise it is logged, once for each call site.
package bug

import (
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
)

var (
	panicOnReport = testing.Testing()
	// loggedSites is the set of call sites that have been logged, keyed by "file:line".
	loggedSites sync.Map
)

// Reportf reports a bug. When a deferred function calls it, the logged stack includes the frames
// of the panic that is being recovered.
func Reportf(format string, args ...any) {
	description := fmt.Sprintf(format, args...)
	if panicOnReport {
		// On a goroutine of its own, no recover of a caller can hide the failure.
		report := fmt.Sprintf("bug: %s\n%s", description, debug.Stack())
		go func() { panic(report) }()
		select {}
	}
	_, file, line, _ := runtime.Caller(1)
	if _, logged := loggedSites.LoadOrStore(fmt.Sprintf("%s:%d", file, line), true); !logged {
		slog.Error("gotestcell recovered from an internal error; please report it", "description", description, "stack", string(debug.Stack()))
	}
}
