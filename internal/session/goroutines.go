package session

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
)

// RunningCells returns the cells that had goroutines at the worker's last report, by task group id.
func (s *Session) RunningCells() map[int]*check.Cell { return s.worker.runningCells }

// pruneRunningCells removes the cells whose task group is not in groupIDs.
func (s *Session) pruneRunningCells(groupIDs []int) {
	for groupID := range s.worker.runningCells {
		if !slices.Contains(groupIDs, groupID) {
			delete(s.worker.runningCells, groupID)
		}
	}
}

// updateLiveCells records that cell ran in the task group groupID, and removes the cells whose group
// is not in liveGroupIDs. A nil list changes nothing.
func (s *Session) updateLiveCells(groupID int, cell *check.Cell, liveGroupIDs []int) {
	if liveGroupIDs == nil {
		return
	}
	analysis := s.getAnalysis()
	cells := map[int]*check.Cell{groupID: cell}
	maps.Copy(cells, analysis.liveCells)
	maps.DeleteFunc(cells, func(id int, _ *check.Cell) bool { return !slices.Contains(liveGroupIDs, id) })
	analysis.liveCells = cells
}

// BackgroundUses returns the variable uses of the cells that still have goroutines. The Async field of
// each has the accesses of those goroutines.
func (s *Session) BackgroundUses() []effects.Use {
	var uses []effects.Use
	for _, groupID := range slices.Sorted(maps.Keys(s.worker.runningCells)) {
		uses = append(uses, s.Effects().AnalyzeCellIn(s.root, s.worker.runningCells[groupID]).Uses...)
	}
	return uses
}

// ConcurrentVariables returns the variables that running goroutines may write, or whose maps they may read.
func (s *Session) ConcurrentVariables() []wire.Variable {
	return listVariables(effects.Effects{Uses: s.BackgroundUses()}.ListConcurrentlyAccessed())
}

// ListBackgroundAccess returns the variables that each task group can access, if it has or can start
// a goroutine. It omits the groups that have exclusive access to none.
func (s *Session) ListBackgroundAccess() (groups []wire.GroupAccess) {
	accesses := s.Effects().ListAsyncAccess(s.root, s.getAnalysis().liveCells)
	for _, groupID := range slices.Sorted(maps.Keys(accesses)) {
		for _, access := range accesses[groupID] {
			if len(access.Exclusive)+len(access.StoredValues) > 0 {
				groups = append(groups, wire.GroupAccess{
					GroupID: groupID, Exclusive: listVariables(access.Exclusive), Read: listVariables(access.Read),
					StoredValues: libmodel.FormatStates(access.StoredValues), OtherOrigins: access.OtherOrigins,
				})
			}
		}
	}
	return groups
}

func listVariables(defs []*check.Def) (variables []wire.Variable) {
	for _, def := range defs {
		variables = append(variables, Variable(def))
	}
	return variables
}
