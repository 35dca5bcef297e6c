package isolate

import (
	"slices"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
)

// addDelegatedWrites adds to writes those of the goroutines that they can wake, as by a send on a
// channel. A rollback leaves such a write, and saving its variable lets the notice name it.
func addDelegatedWrites(s *session.Session, writes []effects.Use) []effects.Use {
	ownWrites := writes
	mayWake := func(use effects.Use) bool {
		return !use.WritesViaDynamicCall && effects.MayContainResource(use.Var.Object.Type())
	}
	if len(s.RunningCells()) == 0 || !slices.ContainsFunc(ownWrites, mayWake) {
		return writes
	}
	for _, group := range s.ListBackgroundAccess() {
		cell := s.RunningCells()[group.GroupID]
		canWake := func(use effects.Use) bool {
			return mayWake(use) && slices.Contains(group.Exclusive, session.Variable(use.Var))
		}
		if cell == nil || !slices.ContainsFunc(ownWrites, canWake) {
			continue
		}
		for _, use := range s.Effects().AnalyzeCellIn(s.Namespace(), cell).Uses {
			isListed := slices.ContainsFunc(writes, func(other effects.Use) bool { return other.Var.Storage == use.Var.Storage })
			if use.Async&effects.Write != 0 && !use.WritesViaDynamicCall && !isListed {
				writes = append(writes, effects.Use{Var: use.Var, Access: use.Async & effects.Write, ViaDynamicCall: true, WritesViaDynamicCall: true})
			}
		}
	}
	return writes
}
