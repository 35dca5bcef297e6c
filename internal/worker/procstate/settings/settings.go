// Package settings reads and writes the state of the process that has getters and setters in the
// standard library: the environment, the working directory, the default logger and the runtime's limits.
package settings

import (
	"log"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// Entries is the content of a Table.
type Entries = map[any]any

// A Table is one part of the process state.
type Table struct {
	// Name describes the table to users.
	Name string
	// Package names the state that the table belongs to: an import path, os.Environ or os.Getwd.
	Package string
	// IsOnDemand marks a table that is expensive to load. It is saved only for code that can write Package.
	IsOnDemand bool
	// Load returns a copy of the content, which callers must not modify. Store replaces the content.
	Load  func() Entries
	Store func(Entries)
}

// ListTables returns the tables in the order in which they must be restored. A table for the output of
// package log must follow them.
func ListTables() []*Table {
	return slices.Concat(
		AssignPackage("os.Environ", &Table{Name: "the environment", Load: loadEnvironment, Store: storeEnvironment}),
		AssignPackage("os.Getwd", NewTable("the working directory", getDirectory, setDirectory)),
		AssignPackage("log",
			// slog.SetDefault also redirects package log, so it is restored first.
			NewTable("the default logger", slog.Default, slog.SetDefault),
			NewTable("the default logger", log.Flags, log.SetFlags),
			NewTable("the default logger", log.Prefix, log.SetPrefix)),
		SaveOnDemand("runtime",
			NewTable("GOMAXPROCS", func() int { return runtime.GOMAXPROCS(0) }, func(count int) { runtime.GOMAXPROCS(count) }),
			NewTable("the mutex profile", func() int { return runtime.SetMutexProfileFraction(-1) }, func(rate int) { runtime.SetMutexProfileFraction(rate) })),
		SaveOnDemand("runtime/debug",
			newMetricSetting("GOGC", "/gc/gogc:percent", func(percent int64) { debug.SetGCPercent(int(percent)) }),
			newMetricSetting("GOMEMLIMIT", "/gc/gomemlimit:bytes", func(limit int64) { debug.SetMemoryLimit(limit) }),
			newSwappedSetting("the maximum stack size", debug.SetMaxStack),
			newSwappedSetting("the maximum thread count", debug.SetMaxThreads)),
	)
}

// AssignPackage sets the Package of tables to state, and returns them.
func AssignPackage(state string, tables ...*Table) []*Table {
	for _, table := range tables {
		table.Package = state
	}
	return tables
}

// SaveOnDemand is AssignPackage, and also sets IsOnDemand.
func SaveOnDemand(state string, tables ...*Table) []*Table {
	for _, table := range tables {
		table.IsOnDemand = true
	}
	return AssignPackage(state, tables...)
}

// NewTable returns the table of one value that has a getter and a setter.
func NewTable[T any](name string, get func() T, set func(T)) *Table {
	return &Table{
		Name: name,
		Load: func() Entries { return Entries{nil: get()} },
		Store: func(entries Entries) {
			value, _ := entries[nil].(T) // a nil interface fails the assertion
			set(value)
		},
	}
}

// newMetricSetting reads a setting of the runtime from metric, because its setter stops the world.
func newMetricSetting(name, metric string, set func(int64)) *Table {
	return NewTable(name, func() int64 {
		samples := []metrics.Sample{{Name: metric}}
		metrics.Read(samples)
		return int64(samples[0].Value.Uint64())
	}, set)
}

// newSwappedSetting returns the table of a limit of runtime/debug, which only its setter returns.
func newSwappedSetting(name string, swap func(limit int) (previous int)) *Table {
	return NewTable(name, func() int {
		limit := swap(math.MaxInt32)
		swap(limit)
		return limit
	}, func(limit int) { swap(limit) })
}

// lastEnvironment caches the result of loadEnvironment, since most cells leave the environment unchanged.
var lastEnvironment atomic.Pointer[parsedEnvironment]

type parsedEnvironment struct {
	environ []string
	entries Entries
}

func loadEnvironment() Entries {
	environ := os.Environ()
	if last := lastEnvironment.Load(); last != nil && slices.Equal(last.environ, environ) {
		return last.entries
	}
	entries := make(Entries, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		entries[name] = value
	}
	lastEnvironment.Store(&parsedEnvironment{environ, entries})
	return entries
}

// storeEnvironment writes only the variables that differ, because other goroutines may read the rest.
func storeEnvironment(entries Entries) {
	current := loadEnvironment()
	for name := range current {
		if entries[name] == nil {
			_ = os.Unsetenv(name.(string)) // the name is valid
		}
	}
	for name, value := range entries {
		if current[name] != value {
			_ = os.Setenv(name.(string), value.(string)) // the entry was valid before
		}
	}
}

// getDirectory returns "" if the working directory was removed.
func getDirectory() string {
	dir, _ := syscall.Getwd()
	return dir
}

func setDirectory(dir string) {
	if err := syscall.Chdir(dir); err != nil && dir != "" {
		_, _ = os.Stderr.WriteString("Not rolled back: the working directory, " + dir + ": " + err.Error() + ".\n")
	}
}
