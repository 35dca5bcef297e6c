package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/wire"
)

// A CellRun identifies one execution of a cell.
type CellRun struct {
	// Index is unique. Count is the n of In[n].
	Index, Count int
	// CellKey is equal in all runs of one cell.
	CellKey string
}

// A groupOwner records which run created a task group.
type groupOwner struct {
	groupID   int
	run       CellRun
	isStopped bool
}

// SetGroupOwner records that run created the task group groupID.
func (s *Session) SetGroupOwner(groupID int, run CellRun) {
	s.worker.groupOwners = append(s.worker.groupOwners, groupOwner{groupID: groupID, run: run})
}

// StopBackgroundWork stops the goroutines and closes the listeners of the runs for which isSelected is
// true. It returns a notice in which owner names those runs, or "" if they had none.
func (s *Session) StopBackgroundWork(ctx context.Context, owner string, isSelected func(CellRun) bool) (string, error) {
	var groupIDs []int
	for index, group := range s.worker.groupOwners {
		if !group.isStopped && isSelected(group.run) {
			groupIDs = append(groupIDs, group.groupID)
			s.worker.groupOwners[index].isStopped = true
		}
	}
	if len(groupIDs) == 0 {
		return "", nil
	}
	reply, err := s.Worker().StopGroups(ctx, groupIDs)
	var stopped []string
	if reply.GoroutineCount > 0 {
		stopped = append(stopped, FormatGoroutineCount(reply.GoroutineCount))
	}
	for _, address := range reply.Addresses {
		stopped = append(stopped, "the listener on "+address)
	}
	if len(stopped) == 0 {
		return "", err
	}
	notice := fmt.Sprintf("Stopped the background work of %s: %s.", owner, strings.Join(stopped, ", "))
	if reply.AbandonedCount > 0 {
		notice += fmt.Sprintf(" %s will exit when a library call returns.", FormatGoroutineCount(reply.AbandonedCount))
	}
	return notice + "\n", err
}

// FormatGoroutineCount returns count followed by "goroutine" or "goroutines".
func FormatGoroutineCount(count int) string {
	if count == 1 {
		return "1 goroutine"
	}
	return fmt.Sprintf("%d goroutines", count)
}

// ListBackgroundWork returns the goroutines and listeners of each cell that has any, by execution
// count. Their positions and addresses are sorted.
func (s *Session) ListBackgroundWork(ctx context.Context) (map[int]wire.BackgroundWork, error) {
	byGroupID, err := s.Worker().DescribeGroups(ctx)
	byCount := map[int]wire.BackgroundWork{}
	for _, group := range s.worker.groupOwners {
		if added, found := byGroupID[group.groupID]; found {
			work := byCount[group.run.Count]
			work.Positions = slices.Sorted(slices.Values(append(work.Positions, added.Positions...)))
			work.Addresses = slices.Compact(slices.Sorted(slices.Values(append(work.Addresses, added.Addresses...))))
			byCount[group.run.Count] = work
		}
	}
	return byCount, err
}
