package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/resources"
	"gotestcell/internal/worker/taskgroup"
)

// findGroup returns the cell's task group with this id, or nil if it cannot run notebook code.
func (m *groupMonitor) findGroup(id int) *taskgroup.Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	if monitored := m.groups[id]; monitored != nil {
		return monitored.group.Value()
	}
	return nil
}

// listGoroutines returns the goroutines of each task group, by group id. It omits connection pools.
func (m *groupMonitor) listGoroutines() map[int][]labeledGoroutine {
	byLabel := map[goruntime.Label][]labeledGoroutine{}
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		if !isPoolGoroutine(g) {
			byLabel[label] = append(byLabel[label], labeledGoroutine{g.GetID(), g.GetEntryName()})
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	byGroupID := map[int][]labeledGoroutine{}
	for id, monitored := range m.groups {
		byGroupID[id] = byLabel[monitored.label]
	}
	return byGroupID
}

type labeledGoroutine struct {
	id        uint64
	entryName string
}

// closeListeners closes the listeners that the task groups opened, and returns their addresses.
func (w *worker) closeListeners(groupIDs ...int) []string {
	return w.process.resources.Close(groupIDs, func(resource resources.Resource) bool { return resource.ListenAddress() != "" })
}

// stopBackgroundWork implements wire.StopGroups.
func (w *worker) stopBackgroundWork(_ context.Context, groupIDs []int) (reply wire.StopReply, _ error) {
	var groups []*taskgroup.Group
	for _, id := range groupIDs {
		if group := backgroundGroups.findGroup(id); group != nil && !group.IsStopped() {
			reply.GoroutineCount += group.CountMembers()
			group.Stop()
			groups = append(groups, group)
		}
	}
	// The groups are stopped first, so that no goroutine handles the error of its closed listener.
	reply.Addresses = w.closeListeners(groupIDs...)
	waitForServers(groups...)
	for _, group := range groups {
		reply.AbandonedCount += group.CountMembers()
	}
	return reply, nil
}

// maxDescribedBytes limits the tracebacks that describeBackgroundWork reads.
const maxDescribedBytes = 64 << 20

// describeBackgroundWork implements wire.DescribeGroups.
func (w *worker) describeBackgroundWork(context.Context, wire.None) (map[int]wire.BackgroundWork, error) {
	goroutinesByGroupID := backgroundGroups.listGoroutines()
	dump, _ := traceback.DumpGoroutines(maxDescribedBytes)
	positions := map[uint64]string{}
	for _, goroutine := range dump {
		frames := goroutine.ParseFrames()
		if index := slices.IndexFunc(frames, func(frame traceback.Frame) bool { return symbol.IsMangled(frame.File) }); index >= 0 {
			positions[goroutine.ID] = fmt.Sprintf("%s:%d", frames[index].File, frames[index].Line)
		}
	}
	described := map[int]wire.BackgroundWork{}
	for groupID, addresses := range w.process.resources.ListAddresses() {
		described[groupID] = wire.BackgroundWork{Addresses: addresses}
	}
	for groupID, goroutines := range goroutinesByGroupID {
		for _, goroutine := range goroutines {
			position := positions[goroutine.id]
			if position == "" && !strings.HasPrefix(goroutine.entryName, "gotestcell/") {
				position = goroutine.entryName
			}
			work := described[groupID]
			work.Positions = append(work.Positions, position)
			described[groupID] = work
		}
	}
	return described, nil
}
