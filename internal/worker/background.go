package worker

import (
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"weak"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// backgroundGroups are the task groups of the cells that have run.
var backgroundGroups = groupMonitor{groups: map[int]*monitoredGroup{}}

// groupMonitor observes whether the goroutines of a task group run, including those that libraries
// started in it. It reads the scheduler's state, so notebook code needs no instrumentation.
type groupMonitor struct {
	mu     sync.Mutex
	groups map[int]*monitoredGroup // by id; guarded by mu
}

type monitoredGroup struct {
	group    weak.Pointer[taskgroup.Group] // its members and callbacks keep it alive
	label    goruntime.Label
	activity *taskgroup.Activity
	// isBusy is true if the last observation timed out waiting for its goroutines to block.
	isBusy bool
}

// groupState is an observation of one task group.
type groupState struct {
	activity   *taskgroup.Activity
	epoch      uint64
	goroutines []goroutineState
	servers    serverState
	isRunning  bool // a goroutine is not blocked, so its memory may be inconsistent
}

// goroutineState is an observation of one goroutine.
type goroutineState struct {
	entry, creator uintptr
	wait           goruntime.WaitMark
	isBlocked      bool
}

// getOrigin returns the wire.GroupAccess origin of the goroutine, or "" if the worker has started it.
func (g goroutineState) getOrigin() string {
	pc := g.entry
	if strings.Contains(runtime.FuncForPC(pc).Name(), "/worker/taskgroup.") { // it wraps the function of the go statement
		pc = g.creator
	}
	fn := runtime.FuncForPC(pc)
	file, line := fn.FileLine(pc)
	switch {
	case strings.HasSuffix(fn.Name(), ".GoInWaitGroup"): // it replaces a method of package sync
	case strings.HasPrefix(path.Base(file), symbol.CellFilePrefix):
		return path.Base(file) + ":" + strconv.Itoa(line)
	case strings.HasPrefix(fn.Name(), "gotestcell/") || strings.HasPrefix(fn.Name(), "github.com/traefik/yaegi/"):
		return ""
	}
	return wire.LibraryOrigin
}

// omitOrigins returns s without the goroutines of origins.
func (s groupState) omitOrigins(origins []string) groupState {
	if len(origins) == 0 {
		return s
	}
	s.goroutines = slices.DeleteFunc(slices.Clone(s.goroutines), func(g goroutineState) bool { return slices.Contains(origins, g.getOrigin()) })
	s.isRunning = slices.ContainsFunc(s.goroutines, func(g goroutineState) bool { return !g.isBlocked })
	if slices.Contains(origins, wire.LibraryOrigin) {
		s.servers = serverState{}
	}
	return s
}

// hasRunSince reports whether a goroutine of the group may have run between earlier and s. A zero
// state is that of a group without goroutines.
func (s groupState) hasRunSince(earlier groupState) bool {
	hasStarted := earlier.activity != nil && earlier.activity.HasStartedSince(earlier.epoch)
	return s.isRunning || earlier.isRunning || hasStarted || !slices.Equal(s.goroutines, earlier.goroutines) || s.servers.hasServedOthersSince(earlier.servers)
}

func (m *groupMonitor) addGroup(id int, group *taskgroup.Group) {
	if packageGroupIDLimit <= id && id <= 0 { // neither a cell nor an initGroup
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.groups[id] = &monitoredGroup{group: weak.Make(group), label: group.GetLabel(), activity: group.GetActivity()}
}

func (m *groupMonitor) findGroupID(label goruntime.Label) (id int, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, monitored := range m.groups {
		if monitored.label == label {
			return id, true
		}
	}
	return 0, false
}

// isPoolGoroutine reports whether g belongs to a client's connection pool. Such a goroutine acts for
// the pool's current caller, not for the cell that started it.
func isPoolGoroutine(g goruntime.Goroutine) bool {
	name := g.GetEntryName()
	return strings.HasPrefix(name, "net/http.(*Transport).") || strings.HasPrefix(name, "database/sql.")
}

// listLiveGroups returns the ids of the groups that have a goroutine or can start one, and deletes
// the other groups. The result is not nil.
func (m *groupMonitor) listLiveGroups() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	labels := map[goruntime.Label]bool{}
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		labels[label] = labels[label] || !isPoolGoroutine(g)
	})
	maps.DeleteFunc(m.groups, func(_ int, monitored *monitoredGroup) bool {
		group := monitored.group.Value()
		canRun := group != nil && (group.IsRunning() || (monitored.activity.HasCallbacks.Load() && !group.IsStopped()))
		return !canRun && !labels[monitored.label]
	})
	snapshot.HasBackgroundGoroutines.Store(len(m.groups) > 0)
	return slices.AppendSeq([]int{}, maps.Keys(m.groups))
}

// A goroutine that is runnable usually blocks soon, so pauseWithRetries lets it run.
const (
	maxPauseRetries    = 40
	pauseRetryInterval = 500 * time.Microsecond
)

// pauseWithRetries calls attempt during snapshot.Pause until it reports success. The last attempt must succeed.
func pauseWithRetries(attempt func(isLast bool) (isDone bool)) {
	isDone := false
	for retryCount := 0; !isDone; retryCount++ {
		if retryCount > 0 {
			time.Sleep(pauseRetryInterval)
		}
		snapshot.Pause(func() { isDone = attempt(retryCount == maxPauseRetries) })
	}
}

// observe calls fn with the states of the groups with these ids. If there are any, no other goroutine
// runs during fn, which is subject to the restrictions of snapshot.Pause.
func (m *groupMonitor) observe(ids []int, fn func(map[int]groupState)) {
	if len(ids) == 0 {
		fn(nil)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	pauseWithRetries(func(isLast bool) bool {
		states := m.readStates(ids)
		if !isLast && slices.ContainsFunc(ids, func(id int) bool { return states[id].isRunning && !m.groups[id].isBusy }) {
			return false
		}
		for id, state := range states {
			m.groups[id].isBusy = state.isRunning
		}
		fn(states)
		return true
	})
}

// readStates omits the ids of deleted groups. The world must be stopped.
func (m *groupMonitor) readStates(ids []int) map[int]groupState {
	states := map[int]groupState{}
	idsByLabel := map[goruntime.Label]int{}
	for _, id := range ids {
		if monitored := m.groups[id]; monitored != nil {
			idsByLabel[monitored.label] = id
			states[id] = groupState{activity: monitored.activity, epoch: monitored.activity.ObserveEpoch()}
		}
	}
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		id, ok := idsByLabel[label]
		if !ok || isPoolGoroutine(g) {
			return
		}
		state := states[id]
		mark, isBlocked := g.MarkWait()
		observed := goroutineState{g.GetEntry(), g.GetCreator(), mark, isBlocked}
		isServing := state.servers.addGoroutine(g, mark)
		if isServing {
			observed.wait = goruntime.WaitMark{}
		}
		// The goroutine of a go statement that calls Serve resumes when that returns.
		if !isServing || observed.getOrigin() != wire.LibraryOrigin {
			state.goroutines = append(state.goroutines, observed)
		}
		state.isRunning = state.isRunning || !isBlocked
		states[id] = state
	})
	return states
}
