package resources

import (
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"gotestcell/internal/wire"
)

// SQLLog counts the SQL statements that may write. The zero value is ready for use.
type SQLLog struct {
	// IsComplete is true if Add receives every statement of the process.
	IsComplete bool
	// watchCount is the number of open watches. Without one, no statement is classified.
	watchCount, writeCount atomic.Int64
}

// Add records a statement that is about to run.
func (l *SQLLog) Add(query string) {
	if l.watchCount.Load() > 0 && !wire.IsReadQuery(query) {
		l.writeCount.Add(1)
	}
}

// descriptorState is what code can change through the descriptor of a file or a listener.
type descriptorState struct {
	offset, size int64
	mode         fs.FileMode
	modTime      time.Time
}

// timestampGranularity bounds the time during which two writes can give a file the same modification time.
const timestampGranularity = 10 * time.Millisecond

// A Watch detects the changes outside the process's memory that code makes to some resources.
type Watch struct {
	descriptors []int
	states      []descriptorState // parallel to descriptors
	// log is nil if the resources include no database.
	log        *SQLLog
	writeCount int64
}

// StartWatch watches descriptors, and the databases of log unless that is nil. It returns nil if it cannot
// observe one of them, such as a pipe or a connection. A listener has a backlog and a deadline, so it counts
// as observed only if hasServer is true: its server is then its only user.
func StartWatch(descriptors []int, hasServer bool, log *SQLLog) *Watch {
	if log != nil && !log.IsComplete {
		return nil
	}
	watch := &Watch{descriptors: descriptors, log: log}
	for _, descriptor := range descriptors {
		state, ok := readDescriptorState(descriptor, hasServer)
		if !ok {
			return nil
		}
		if age := time.Since(state.modTime); age > -timestampGranularity {
			time.Sleep(timestampGranularity - age)
		}
		watch.states = append(watch.states, state)
	}
	if log != nil {
		log.watchCount.Add(1)
		watch.writeCount = log.writeCount.Load()
	}
	return watch
}

// End ends w, and reports whether its resources may have changed.
func (w *Watch) End() (mayHaveChanged bool) {
	if w.log != nil {
		w.log.watchCount.Add(-1)
		mayHaveChanged = w.log.writeCount.Load() != w.writeCount
	}
	return mayHaveChanged || !slices.EqualFunc(w.descriptors, w.states, func(descriptor int, before descriptorState) bool {
		state, ok := readDescriptorState(descriptor, true)
		return ok && state == before
	})
}
