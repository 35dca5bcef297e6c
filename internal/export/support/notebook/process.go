package notebook

import (
	"log"
	"log/slog"
	"maps"
	"os"
	"reflect"

	"gotestcell/internal/worker/procstate/settings"
)

// SaveProcess saves the settings of the process, its arguments, and the libraries' variables at
// pointers with what their exported fields point to. restore can be called repeatedly.
func SaveProcess(pointers ...any) (restore func()) {
	saved := saveProcessState(pointers)
	return func() {
		saved.memory.restore()
		for i, table := range processTables {
			if !maps.EqualFunc(saved.tables[i], table.Load(), isEqual) {
				table.Store(saved.tables[i])
			}
		}
	}
}

var processTables = append(settings.ListTables(),
	settings.NewTable("the log level", getLogLevel, func(level slog.Level) { slog.SetLogLoggerLevel(level) }),
	settings.NewTable("the log output", log.Writer, log.SetOutput),
)

type processState struct {
	memory *snapshot
	// tables has the entries of each of processTables.
	tables []settings.Entries
}

func saveProcessState(pointers []any) processState {
	state := processState{memory: &snapshot{seen: map[region]bool{}, skipsUnexported: true}}
	for _, pointer := range append(pointers, &os.Args) {
		state.memory.saveReachable(reflect.ValueOf(pointer))
	}
	for _, table := range processTables {
		state.tables = append(state.tables, table.Load())
	}
	return state
}

func getLogLevel() slog.Level {
	level := slog.SetLogLoggerLevel(slog.LevelInfo)
	slog.SetLogLoggerLevel(level)
	return level
}

// isEqual is ==, and false for values that are not comparable.
func isEqual(a, b any) bool { return (a == nil || reflect.ValueOf(a).Comparable()) && a == b }
