package history

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
)

// Evidence is what a live session observed about the writes of an execution. The zero value means
// that every possible write is assumed to change its variable.
type Evidence struct {
	// Differs has an entry for each variable whose digests before and after were compared, by key.
	Differs map[string]bool
	// IsRepeat is true if the execution has the same source and inputs as its cell's previous one.
	// Its declarations are then assumed to produce the same values, unless Differs has an entry.
	IsRepeat bool
}

// Commit creates the versions for the pending writes of execution. namespace is the notebook's,
// after any isolated scope was closed. It returns the versions created since the last call,
// because an execution may add segments and be committed again.
func (l *Log) Commit(execution *Execution, namespace *check.Namespace, evidence Evidence) []*Version {
	writtenKeys := map[string]bool{}
	for _, segment := range execution.pending {
		for _, def := range segment.definitions {
			if isBound(namespace, def) {
				l.declare(execution, Definition, def)
			}
		}
		unreached := map[*check.Storage]bool{}
		for i, def := range slices.Backward(segment.cell.Vars) {
			unreached[def.Storage] = i >= segment.DeclaredCount
		}
		for _, target := range segment.Targets {
			if l.commitTarget(execution, segment, target, !unreached[target.Def.Storage], namespace, evidence) {
				writtenKeys[target.Def.Key] = true
			}
		}
		segment.cell = nil
		segment.definitions = nil
		segment.Targets = nil
	}
	execution.pending = nil
	execution.locals = nil

	// A digest also detects a write through an alias, and one that a rollback did not undo.
	for _, key := range slices.Sorted(maps.Keys(evidence.Differs)) {
		switch changed := l.variablesByKey[key]; {
		case !evidence.Differs[key]:
			if execution.Unchanged == nil {
				execution.Unchanged = map[string]bool{}
			}
			execution.Unchanged[key] = true
		case changed != nil && !writtenKeys[key]:
			delete(execution.Unchanged, key)
			l.recordChange(l.updateVariable(execution, key, changed))
		default:
			delete(execution.Unchanged, key)
		}
	}
	if execution.CellID != "" && execution.IsPersistent() {
		l.lastPersistentByCell[execution.CellID] = execution
	}
	committed := execution.Writes[execution.committedCount:]
	execution.committedCount = len(execution.Writes)
	return committed
}

// commitTarget reports whether it created a version of the target's variable. wasReached is false
// if the segment ended before the target's declaration.
func (l *Log) commitTarget(execution *Execution, segment *Segment, target Target, wasReached bool, namespace *check.Namespace, evidence Evidence) bool {
	def := target.Def
	isPersistent := segment.Persistence == Persistent
	differs, wasCompared := evidence.Differs[def.Key]

	// Only a closure can refer to a private variable that has no key after its scope is closed.
	outlivesCell := !segment.isIsolated || isBound(namespace, def) || (def.IsPrivate() && segment.Persistence != RolledBack)
	isDeclared := target.after != nil && wasReached && outlivesCell
	isUpdated := target.updatesBefore && isPersistent
	if target.IsIndirect && (isPersistent || (isDeclared && segment.Persistence == OutputsOnly)) {
		if isUpdated {
			l.recordChange(l.updateHeap(execution, target.before))
		}
		if isDeclared {
			l.recordChange(l.updateHeap(execution, target.after))
		}
	}

	var version *Version
	switch {
	case isDeclared:
		version = l.declare(execution, Variable, def)
		l.origins[version] = versionOrigin{variable: target.after, storageID: def.Storage.ID}
		target.after.version = version
		l.variablesByStorage[def.Storage.ID] = target.after
		l.variablesByKey[def.Key] = target.after
		differs = differs || (!wasCompared && !evidence.IsRepeat)
	case isUpdated:
		version = l.updateVariable(execution, def.Key, target.before)
		differs = differs || !wasCompared
	default:
		return false
	}
	if differs {
		l.recordChange(version)
	}
	return true
}

// isBound reports whether namespace binds the key of def to the same declaration.
func isBound(namespace *check.Namespace, def *check.Def) bool {
	current := namespace.Get(def.Key)
	return current != nil && current.Syntax == def.Syntax
}

func (l *Log) declare(execution *Execution, kind Kind, def *check.Def) *Version {
	version := &Version{Resource: Resource{kind, def.Key}, Writer: execution, IsDeclaration: true}
	l.declarations[declarationID{def.Syntax, def.Key}] = version
	execution.Writes = append(execution.Writes, version)
	return version
}

// updateVariable creates a version of writtenVariable, and returns it.
func (l *Log) updateVariable(execution *Execution, key string, writtenVariable *variable) *Version {
	writtenVariable.version = &Version{Resource: Resource{Variable, key}, Writer: execution, Previous: writtenVariable.version}
	l.origins[writtenVariable.version] = versionOrigin{variable: writtenVariable}
	execution.Writes = append(execution.Writes, writtenVariable.version)
	return writtenVariable.version
}

// updateHeap returns the version that execution creates of the heap of writtenVariable, or nil if that
// has no alias.
func (l *Log) updateHeap(execution *Execution, writtenVariable *variable) *Version {
	class := writtenVariable.findRoot()
	if class == nil {
		return nil
	}
	if class.version == nil || class.version.Writer != execution {
		class.version = &Version{Resource: class.heap, Writer: execution, Previous: class.version, class: class}
		execution.Writes = append(execution.Writes, class.version)
	}
	return class.version
}

// recordChange records that version, which may be nil, can differ from the value that it replaces.
func (l *Log) recordChange(version *Version) {
	if version == nil {
		return
	}
	l.isChange[version] = true
	writer := version.Writer
	if version.Kind == Variable {
		l.lastChanges[version.Resource] = writer.Index
	}
	if writer.CellID == "" {
		return
	}
	if l.changesByCell[writer.CellID] == nil {
		l.changesByCell[writer.CellID] = map[Resource]*Execution{}
	}
	l.changesByCell[writer.CellID][version.Resource] = writer
}
