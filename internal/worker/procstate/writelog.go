package procstate

import (
	"cmp"
	"slices"

	"gotestcell/internal/worker/goruntime"
)

// The write log attributes the writes of the environment and the working directory to their writers, so
// that a restore can keep those from outside its transaction, key by key.

// These are the Package fields of the tables that the log covers.
const (
	Environment      = "os.Environ"
	WorkingDirectory = "os.Getwd"
)

type writeKey struct {
	owner    string
	key      any
	writerID int
}

type loggedWrite struct {
	writeKey
	value any // nil for a deletion
	// sequence is the number of earlier writes.
	sequence uint64
}

// writeLog has the last write of each key by each writer. Its lock is not mu, under which a restore
// writes the environment.
var writeLog struct {
	mu         goruntime.UntrackedMutex
	writes     map[writeKey]loggedWrite
	writeCount uint64
}

// LogWrite records that writerID has stored value under key in the table of owner, or has deleted key
// if value is nil.
func LogWrite(owner string, key, value any, writerID int) {
	writeLog.mu.Lock()
	defer writeLog.mu.Unlock()
	if writeLog.writes == nil {
		writeLog.writes = map[writeKey]loggedWrite{}
	}
	write := loggedWrite{writeKey{owner, key, writerID}, value, writeLog.writeCount}
	writeLog.writes[write.writeKey] = write
	writeLog.writeCount++
}

func countLoggedWrites() uint64 {
	writeLog.mu.Lock()
	defer writeLog.mu.Unlock()
	return writeLog.writeCount
}

// listLoggedWrites returns the writes from firstSequence on by the writers that isSelected accepts, oldest first.
func listLoggedWrites(firstSequence uint64, isSelected func(writerID int) bool) (writes []loggedWrite) {
	writeLog.mu.Lock()
	defer writeLog.mu.Unlock()
	for _, write := range writeLog.writes {
		if write.sequence >= firstSequence && isSelected(write.writerID) {
			writes = append(writes, write)
		}
	}
	slices.SortFunc(writes, func(a, b loggedWrite) int { return cmp.Compare(a.sequence, b.sequence) })
	return writes
}

// KeepWrites adds to s the later writes by the writers that isOutside accepts, so that no restore of s
// reverts them. It returns the tables that this changes, without their Revert.
func (s *State) KeepWrites(isOutside func(writerID int) bool) (changes []Change) {
	mu.Lock()
	defer mu.Unlock()
	s.applyKeptChanges()
	for _, write := range listLoggedWrites(s.writeCount, isOutside) {
		table := tables[slices.IndexFunc(tables, func(table *Table) bool { return table.Package == write.owner })]
		if s.entries[table][write.key] != write.value {
			changes = append(changes, Change{Name: table.Name, owner: table.Package})
			s.applyChange(keptChange{table, write.key, write.value, write.value == nil})
		}
	}
	return changes
}
