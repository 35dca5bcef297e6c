package history

import (
	"maps"
	"slices"
)

// A Mark is a state of the log, to which Revert can return until the log is reset.
type Mark struct{ executions []*Execution }

// versionOrigin is the variable that a version belongs to. storageID is set for a declaration.
type versionOrigin struct {
	variable  *variable
	storageID string
}

// Mark returns the state after the last End. It takes constant time.
func (l *Log) Mark() Mark { return Mark{slices.Clip(l.executions)} }

// Revert makes the executions of mark the current ones. It returns the executions that it removed
// or added. Alias classes stay merged, which is conservative, and files keep their last writers.
func (l *Log) Revert(mark Mark) (removed, added []*Execution) {
	commonCount := 0
	for commonCount < min(len(l.executions), len(mark.executions)) && l.executions[commonCount] == mark.executions[commonCount] {
		commonCount++
	}
	removed = l.executions[commonCount:]
	added = mark.executions[commonCount:]
	l.executions = mark.executions

	// Clear all that the removed executions wrote, and then apply every remaining write again.
	isAffected := map[string]bool{}
	for _, execution := range slices.Concat(removed, added) {
		isAffected[execution.CellID] = true
	}
	for _, execution := range removed {
		l.removeExecution(execution)
	}
	clear(l.variablesByKey)
	clear(l.variablesByStorage)
	for _, execution := range l.executions {
		for _, version := range execution.Writes {
			l.reapplyVersion(version)
		}
		if isAffected[execution.CellID] {
			l.reapplyExecution(execution)
		}
	}
	return removed, added
}

func (l *Log) removeExecution(execution *Execution) {
	for _, version := range execution.Writes {
		if version.class != nil {
			version.class.version = nil
		}
		if version.Kind != File {
			delete(l.externalVersions, version.Resource)
		}
		delete(l.lastChanges, version.Resource)
	}
	maps.DeleteFunc(l.changesByCell[execution.CellID], func(_ Resource, writer *Execution) bool { return writer == execution })
	if l.lastByHash[execution.Hash] == execution {
		delete(l.lastByHash, execution.Hash)
	}
	if l.lastPersistentByCell[execution.CellID] == execution {
		delete(l.lastPersistentByCell, execution.CellID)
	}
	if l.lastByCell[execution.CellID] == execution {
		delete(l.lastByCell, execution.CellID)
		l.cellIDs = slices.DeleteFunc(slices.Clone(l.cellIDs), func(cellID string) bool { return cellID == execution.CellID })
	}
}

func (l *Log) reapplyVersion(version *Version) {
	switch version.Kind {
	case Variable:
		origin, isKnown := l.origins[version]
		if !isKnown {
			return
		}
		origin.variable.version = version
		if version.IsDeclaration {
			l.variablesByKey[version.Name] = origin.variable
			l.variablesByStorage[origin.storageID] = origin.variable
		}
	case Heap:
		version.class.version = version
	case EnvironmentVariable, PackageState:
		l.externalVersions[version.Resource] = version
	}
	if l.isChange[version] {
		l.recordChange(version)
	}
}

// reapplyExecution makes execution the last one of its cell, unless the cell has a later one.
func (l *Log) reapplyExecution(execution *Execution) {
	isLaterThan := func(other *Execution) bool { return other == nil || other.Index < execution.Index }
	cellID := execution.CellID
	if !IsStableID(cellID) && isLaterThan(l.lastByHash[execution.Hash]) {
		l.lastByHash[execution.Hash] = execution
	}
	if cellID == "" {
		return
	}
	if execution.IsPersistent() && isLaterThan(l.lastPersistentByCell[cellID]) {
		l.lastPersistentByCell[cellID] = execution
	}
	if l.deletedAt[cellID].IsZero() && isLaterThan(l.lastByCell[cellID]) {
		l.registerCellID(cellID)
		l.lastByCell[cellID] = execution
	}
}
