package dataflow

import (
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
)

// PlanTestReplay returns the plan for rebuilding, in a second session, the state that the tests in code can
// observe. Running it does not change the log. current is the execution in progress. It must be committed,
// unless it is isolated: then it is a part of the tests.
func (t *Tracker) PlanTestReplay(current *history.Execution, code []*check.Def) *Replay {
	replay := &Replay{tracker: t, Executions: t.log.Executions(), isCopy: true}
	if len(current.Segments)+len(current.ReplayedLines) > 0 {
		replay.Executions = append(slices.Clip(replay.Executions), current)
	}
	slice := newClosure(isReplayedRead)
	if current.IsIsolated() {
		t.compareFiles(current)
		slice.addExecution(current)
	}

	// The variables that the tests refer to or can reach, and the package state that they can read.
	testEffects := t.session.Effects().AnalyzeFuncs(t.namespace, code)
	used := graph.Reach(code, (*check.Def).Dependencies)
	for _, use := range testEffects.Uses {
		used = append(used, use.Var)
	}
	isUsed := map[string]bool{} // by key
	for _, def := range used {
		if def.Kind == check.Var && def.Storage != nil {
			isUsed[def.Key] = true
			for _, version := range t.log.StorageVersions(def.Storage.ID) {
				slice.addVersion(version)
			}
		}
	}
	for _, state := range testEffects.StateReads {
		slice.addVersion(t.log.CurrentVersion(history.Resource{Kind: history.PackageState, Name: string(state)}))
	}

	// The implicit dependencies: the state of the process, and the goroutines that the tests can race with.
	for _, execution := range replay.Executions {
		sharesVariable := slices.ContainsFunc(execution.AsyncKeys, func(key string) bool { return isUsed[key] })
		if execution.ChangesProcess || changesEnvironment(execution) || (sharesVariable && t.log.LatestOf(execution) == execution) {
			slice.addExecution(execution)
		}
	}
	replay.completePlan(slice)
	return replay
}
