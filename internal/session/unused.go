package session

import (
	"maps"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// AddLiveCells adds to cells those that have or can start a goroutine, by task group id.
func (s *Session) AddLiveCells(cells map[int]*check.Cell) {
	maps.Copy(cells, s.getAnalysis().liveCells)
}

// HasCompleteMarks reports whether each loaded copy of a region has its execution mark.
func (s *Session) HasCompleteMarks() bool { return !s.worker.lowerer.HasUnmarkedCode }

// ServeFindUnused lets the worker refine the access of cells, by task group id, until stop is called. The session
// must only wait for the worker meanwhile.
func (s *Session) ServeFindUnused(cells map[int]*check.Cell) (stop func()) {
	return s.Worker().SetUnusedHandler(func(activity wire.RegionActivity) (reply wire.UnusedVariables) {
		unenteredRegions := map[uint32]bool{}
		for _, id := range activity.UnenteredRegions {
			unenteredRegions[id] = true
		}
		reply.ByGroupID = map[int][]wire.UnusedVariable{}
		for groupID, callSites := range activity.CallSites {
			if cell := cells[groupID]; cell != nil {
				unused, skippedRegions := s.Effects().FindUnused(s.root, cell, unenteredRegions, callSites)
				for _, variable := range unused {
					encoded := wire.UnusedVariable{Variable: Variable(variable.Var), WrittenFields: variable.WrittenFields}
					reply.ByGroupID[groupID] = append(reply.ByGroupID[groupID], encoded)
				}
				reply.AssumedRegions = append(reply.AssumedRegions, skippedRegions...)
			}
		}
		return reply
	})
}
