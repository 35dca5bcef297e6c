package session

import (
	"context"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
)

// analysisState is the effects analysis of one namespace, and the state that is derived from it.
type analysisState struct {
	// root is the namespace that the other fields describe.
	root     *check.Namespace
	analyzer *effects.Analyzer
	// pendingRollback are the storage ids of the variables in deferred rollbacks.
	pendingRollback []string
	private         privateDefs
	// observer may be nil.
	observer NamespaceObserver
	// liveCells are the cells that have or can start a goroutine, including a library's, by task group id.
	liveCells map[int]*check.Cell
}

// getAnalysis returns the analysis of s.root. It starts a new one after a reset.
func (s *Session) getAnalysis() *analysisState {
	if s.analysis.root != s.root {
		s.analysis = analysisState{root: s.root, analyzer: effects.New(s.Workspace())}
		s.analysis.private = privateDefs{capturedVars: map[*check.Storage]bool{}, usedScopeIDs: map[string]bool{}}
	}
	return &s.analysis
}

// Effects returns the effects analyzer, which has indexed every executed cell.
func (s *Session) Effects() *effects.Analyzer { return s.getAnalysis().analyzer }

// registerCell waits for the rollbacks that cell can observe, and adds it to the effects analysis.
func (s *Session) registerCell(ctx context.Context, cell *check.Cell) error {
	analysis := s.getAnalysis()
	if err := s.WaitForRollback(ctx, func() effects.Effects { return analysis.analyzer.AnalyzeCell(cell) }); err != nil {
		return err
	}
	analysis.analyzer.RecordCell(cell)
	analysis.private.pinResultIfUsed(cell)
	return nil
}
