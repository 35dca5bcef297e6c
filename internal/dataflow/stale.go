package dataflow

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/history"
)

// StaleCell is a cell whose inputs changed after its last execution.
type StaleCell struct {
	CellID string `json:"cell_id"`
	// Label and Code are the prompt and the source of that execution.
	Label  string `json:"label"`
	Code   string `json:"-"`
	Reason string `json:"reason"`
}

// StaleCells returns the cells that must run again, in order, for the tests to see current values.
// The last one may be the tested cell.
func (w *Watch) StaleCells() []StaleCell { return w.findStaleCells(w.root.Index) }

func (w *Watch) findStaleCells(baseline int) []StaleCell {
	isLatest := map[*history.Execution]bool{}
	for execution := range w.slice.members {
		isLatest[w.tracker.log.LatestOf(execution)] = true
	}
	return w.tracker.FindStaleCells(sortByIndex(slices.Collect(maps.Keys(isLatest))), baseline)
}

// FindStaleCells returns those of executions, which must be in order, that read something that has
// changed since, and their dependents.
//
// A notebook that runs from top to bottom may overwrite what an earlier cell read. Therefore a
// change by an execution with an Index up to baseline counts only if it is a new execution of a cell
// that produced the value read. Later changes and changes of external inputs always count.
func (t *Tracker) FindStaleCells(executions []*history.Execution, baseline int) []StaleCell {
	query := t.newStalenessQuery(baseline)
	reasons := map[*history.Execution]string{}
	for _, execution := range executions {
		if reason := query.findReason(execution); reason != "" {
			reasons[execution] = reason
		}
	}
	for _, dependent := range findDependents(executions, slices.Collect(maps.Keys(reasons)), isValueRead) {
		reasons[dependent.Execution] = dependent.Via.Name + " became out of date"
	}
	var stale []StaleCell
	for _, execution := range executions {
		if reason := reasons[execution]; reason != "" {
			stale = append(stale, StaleCell{CellID: execution.CellID, Label: execution.Label(), Code: execution.Code, Reason: reason})
		}
	}
	return stale
}

// stalenessQuery decides whether executions are stale. It is valid until the log changes.
type stalenessQuery struct {
	tracker  *Tracker
	baseline int
	// revisions gives the two latest revisions, by different cells, of the versions in a chain. See
	// history.Log.FindRevision.
	revisions chainFold[[2]*history.Execution]
}

func (t *Tracker) newStalenessQuery(baseline int) stalenessQuery {
	keepLatestTwo := func(version *history.Version, latest [2]*history.Execution) [2]*history.Execution {
		revision := t.log.FindRevision(version)
		switch {
		case revision == nil || revision == latest[0]:
		case latest[0] == nil || revision.Index > latest[0].Index:
			return [2]*history.Execution{revision, latest[0]}
		case latest[1] == nil || revision.Index > latest[1].Index:
			return [2]*history.Execution{latest[0], revision}
		}
		return latest
	}
	return stalenessQuery{tracker: t, baseline: baseline, revisions: newChainFold(keepLatestTwo)}
}

// findReason returns what changed among the direct dependencies of execution, or "".
func (q stalenessQuery) findReason(execution *history.Execution) string {
	for _, read := range execution.Reads {
		current, declarer := q.tracker.findRedefinition(read)
		if declarer != nil && (declarer.Index > q.baseline || (declarer.CellID != "" && declarer.CellID == read.Def.Syntax.Source.ID)) {
			return current.Name + " changed"
		}
	}
	for _, read := range execution.Reads {
		if isValueRead(read) && (q.hasChangedAfter(read.Name, max(q.baseline, execution.Index)) || q.wasRevised(read, execution)) {
			return read.Name + " changed"
		}
	}
	return q.tracker.findChangedInput(execution)
}

// hasChangedAfter reports whether an execution with an Index above index changed the variable key.
func (q stalenessQuery) hasChangedAfter(key string, index int) bool {
	log := q.tracker.log
	return log.LastChange(key) > index || slices.ContainsFunc(log.VariableVersions(key), func(version *history.Version) bool {
		if version.Kind != history.Heap || version.Writer.Index <= index {
			return false
		}
		version = skipUnchanged(version, key)
		return version != nil && version.Writer.Index > index
	})
}

// wasRevised reports whether another cell that produced the value of read ran again after reader,
// and changed that value.
func (q stalenessQuery) wasRevised(read history.Read, reader *history.Execution) bool {
	isLater := func(revision *history.Execution) bool { return revision != nil && revision.Index > reader.Index }
	isRelevant := func(revision *history.Execution) bool {
		return isLater(revision) && revision.CellID != reader.CellID && !revision.Unchanged[read.Name]
	}
	latest := q.revisions.evaluate(read.Version)
	if isRelevant(latest[0]) || isRelevant(latest[1]) {
		return true
	}
	// An earlier revision can be relevant only if both of the latest are irrelevant but later.
	for version := read.Version; version != nil && isLater(latest[1]); version = version.Previous {
		if isRelevant(q.tracker.log.FindRevision(version)) {
			return true
		}
	}
	return false
}

// findRedefinition returns the current definition and its declarer if read executed a definition
// that has since been replaced by different code. Otherwise it returns nil, nil.
func (t *Tracker) findRedefinition(read history.Read) (*check.Def, *history.Execution) {
	if read.Def == nil || read.Mode != history.Executed {
		return nil, nil
	}
	current := t.namespace.Get(read.Name)
	if current == nil || current.Syntax == read.Def.Syntax {
		return nil, nil
	}
	declaration := t.log.FindDeclaration(current)
	if declaration == nil || declaration == read.Version || identifyCode(current) == identifyCode(read.Def.Def) {
		return nil, nil
	}
	return current, declaration.Writer
}

// findChangedInput describes an external input of execution that has changed, or returns "".
func (t *Tracker) findChangedInput(execution *history.Execution) string {
	for _, input := range slices.Concat(execution.Inputs, execution.DeclaredInputs) {
		if t.hasChanged(input, nil) {
			return t.describeInput(input) + " changed"
		}
	}
	return ""
}
