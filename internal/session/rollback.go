package session

import (
	"cmp"
	"context"
	"slices"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/wire"
)

// Restore sends request, and ignores the cancellation of ctx. If the worker defers the restore,
// WaitForRollback blocks code that uses request.Keep or the variables with the ids savedIDs.
func (s *Session) Restore(ctx context.Context, request wire.RestoreRequest, savedIDs []string) (wire.RestoreReply, error) {
	reply, err := s.Worker().RestoreSnapshots(context.WithoutCancel(ctx), request)
	for _, id := range request.StopGroups {
		delete(s.worker.runningCells, id)
	}
	if reply.Deferred {
		analysis := s.getAnalysis()
		analysis.pendingRollback = append(analysis.pendingRollback, savedIDs...)
		for _, variable := range request.Keep {
			analysis.pendingRollback = append(analysis.pendingRollback, variable.ID)
		}
	}
	return reply, err
}

// WaitForRollback blocks until deferred rollbacks have finished, unless code with the effects that
// getEffects returns cannot observe them.
func (s *Session) WaitForRollback(ctx context.Context, getEffects func() effects.Effects) error {
	analysis := s.getAnalysis()
	if len(analysis.pendingRollback) == 0 || !slices.ContainsFunc(getEffects().Uses, func(use effects.Use) bool {
		mayAlias := use.Access != effects.Assign && effects.HasMutablePointers(use.Var.Object.Type())
		return mayAlias || slices.Contains(analysis.pendingRollback, use.Var.Storage.ID)
	}) {
		return nil
	}
	if err := s.Worker().WaitForRestores(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	analysis.pendingRollback = nil
	return nil
}
