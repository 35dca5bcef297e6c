package session

import (
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
)

// ListBackgroundWrites returns, by task group id, the variables that the goroutines, timers and
// handlers of an earlier cell may still write.
func (s *Session) ListBackgroundWrites() map[int][]*check.Def {
	writes := map[int][]*check.Def{}
	for groupID, cell := range s.getAnalysis().liveCells {
		for _, use := range s.Effects().AnalyzeCellIn(s.root, cell).Uses {
			mayRunLater := use.Var.Storage.Captured || use.ViaDynamicCall
			if use.Async&effects.Write != 0 || (mayRunLater && use.Access&effects.Write != 0) {
				writes[groupID] = append(writes[groupID], use.Var)
			}
		}
	}
	return writes
}

// ListAddedBackgroundWrites returns the writes that the goroutines, timers and handlers of earlier cells
// gain when they call the functions of ns, a fork that is not loaded yet.
func (s *Session) ListAddedBackgroundWrites(ns *check.Namespace) (added []effects.Use) {
	cells := s.getAnalysis().liveCells
	isRedefinition := func(change check.Change) bool { return change.Old != nil && change.Old.FuncDecl() != nil }
	if len(cells) == 0 || !slices.ContainsFunc(ns.ListChanges(), isRedefinition) {
		return nil
	}
	for _, cell := range cells {
		knownUses := slices.Concat(s.Effects().AnalyzeCellIn(s.root, cell).Uses, added)
		for _, use := range s.Effects().AnalyzeCellIn(ns, cell).Uses {
			access := use.Async & effects.Write
			isKnown := slices.ContainsFunc(knownUses, func(other effects.Use) bool { return other.Var.Storage == use.Var.Storage && access&^other.Async == 0 })
			if access != 0 && !isKnown {
				added = append(added, effects.Use{Var: use.Var, Access: access, Async: access, ViaDynamicCall: true, WritesViaDynamicCall: true})
			}
		}
	}
	return added
}

// ListStateWriters returns the ids of the task groups whose goroutines, timers and handlers may still
// write state.
func (s *Session) ListStateWriters(state libmodel.State) (groupIDs []int) {
	for groupID, cell := range s.getAnalysis().liveCells {
		if slices.Contains(s.Effects().AnalyzeCellIn(s.root, cell).StateWrites, state) {
			groupIDs = append(groupIDs, groupID)
		}
	}
	return groupIDs
}

// MayServe reports whether the goroutines of an earlier cell may accept network connections.
func (s *Session) MayServe() bool {
	for _, cell := range s.getAnalysis().liveCells {
		states := s.Effects().AnalyzeCellIn(s.root, cell).StateReads
		if libmodel.MayReachServer(states) {
			return true
		}
	}
	return false
}

// AddPackageAccess adds to groups, a result of ListBackgroundAccess, the package state that the
// goroutines of each cell can write.
func (s *Session) AddPackageAccess(groups []wire.GroupAccess) []wire.GroupAccess {
	for groupID, cell := range s.getAnalysis().liveCells {
		access := wire.GroupAccess{GroupID: groupID}
		cellEffects := s.Effects().AnalyzeCellIn(s.root, cell)
		for _, state := range cellEffects.AsyncStateWrites {
			if state.IsStandard() {
				access.StandardWrites = append(access.StandardWrites, string(state))
			}
		}
		// A non-standard package may write all that it imports, on goroutines that are not analyzed.
		access.Packages = access.StandardWrites
		if slices.ContainsFunc(cellEffects.StateWrites, func(state libmodel.State) bool { return !state.IsStandard() }) {
			access.Packages = libmodel.FormatStates(cellEffects.StateWrites)
		}
		if access.Packages != nil {
			groups = append(groups, access)
		}
	}
	return groups
}
