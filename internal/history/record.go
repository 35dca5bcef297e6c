package history

import (
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/graph"
)

// AddSegment records the reads of cell, which is about to run as part of execution with the effects
// cellEffects. Its writes stay pending until Commit.
func (l *Log) AddSegment(execution *Execution, cell *check.Cell, cellEffects effects.Effects, persistence Persistence) *Segment {
	segment := &Segment{
		Persistence:     persistence,
		StepCount:       len(cell.Steps),
		DeclaredCount:   len(cell.Vars),
		isIsolated:      cell.Namespace.IsolatedScope() != nil,
		importsPackages: len(cell.Imports) > 0,
		cell:            cell,
	}
	for _, change := range cell.Namespace.ListChanges() {
		if change.New != nil && change.New.Kind != check.Var && change.New.Syntax == cell.Syntax {
			segment.definitions = append(segment.definitions, change.New)
		}
	}
	execution.Segments = append(execution.Segments, segment)
	execution.pending = append(execution.pending, segment)

	for _, def := range findAddressedVariables(cell) {
		l.hasInteriorPointer[def.Storage.ID] = true
	}
	for _, use := range cellEffects.Uses {
		if use.Async != 0 && persistence != RolledBack {
			execution.AsyncKeys = append(execution.AsyncKeys, use.Var.Key)
		}
	}
	uncalled := findUncalledReferences(cell)
	l.addNameReads(execution, cell, cellEffects, uncalled)
	instances := l.addVariableAccesses(execution, segment, cellEffects, uncalled)
	if persistence == RolledBack {
		l.unifyResult(execution, cell)
	} else {
		l.unifySteps(execution, cell, cellEffects.Uses, instances)
	}
	runnable := append(listFunctionCode(cellEffects.Funcs), code{&cell.TypedSyntax, StatementBlock(cell)})
	l.addFileNames(execution, segment, cellEffects.Files, runnable)
	l.addStateAccesses(execution, cellEffects, runnable, cell.Namespace.IsolatedScope())
	return segment
}

// addNameReads records the definitions that the statements of cell depend on, and the variables
// that its stored closures can read later.
func (l *Log) addNameReads(execution *Execution, cell *check.Cell, cellEffects effects.Effects, uncalled map[*check.Def]bool) {
	roots := slices.Clone(cell.Deps)
	for _, step := range cell.Steps {
		if step.Call != nil {
			roots = append(roots, step.Call)
		}
	}
	callable := map[*check.Def]bool{}
	for _, def := range cellEffects.Funcs {
		callable[def] = !uncalled[def]
	}
	for _, def := range graph.Reach(roots, (*check.Def).Dependencies) {
		switch {
		case def.Kind == check.Var:
		case def.Kind == check.Const || def.Kind == check.Type || callable[def]:
			l.addNameRead(execution, def, Executed)
		default:
			l.addNameRead(execution, def, Referenced)
		}
	}
	for _, def := range findStoredClosureReferences(cell) {
		l.addNameRead(execution, def, Referenced)
	}
}

func (l *Log) addNameRead(execution *Execution, def *check.Def, mode ReadMode) {
	resource := Resource{Definition, def.Key}
	if def.Kind == check.Var {
		resource.Kind = Variable
	}
	execution.Reads = append(execution.Reads, Read{Resource: resource, Version: l.FindDeclaration(def), Mode: mode, Def: def.GetDeclaration()})
}

// addVariableAccesses records the variable reads and the targets of segment. It returns, by
// storage ID, the variables that the segment accesses: the existing one, the new one, or both.
func (l *Log) addVariableAccesses(execution *Execution, segment *Segment, cellEffects effects.Effects, uncalled map[*check.Def]bool) map[string][]*variable {
	cell := segment.cell
	declared := map[*check.Storage]*check.Def{}
	isOwn := map[*check.Def]bool{}
	for _, def := range cell.Vars {
		declared[def.Storage] = def
		isOwn[def] = true
	}
	namesOldValue := map[*check.Storage]bool{}
	for _, def := range cell.Deps {
		if !isOwn[def] {
			namesOldValue[def.Storage] = true
		}
	}

	instances := map[string][]*variable{}
	targets := map[*check.Storage]Target{}
	for _, use := range cellEffects.Uses {
		storage := use.Var.Storage
		before := l.findVariable(execution, storage.ID)
		// A redeclaration uses the old value only if the source or a called function refers to it.
		isReadByFunction := storage.Captured && use.Access&effects.Read != 0 && len(cellEffects.Funcs) > 0
		usesBefore := before != nil && (declared[storage] == nil || namesOldValue[storage] || isReadByFunction)
		if usesBefore {
			mode := Executed
			if use.ViaDynamicCall || uncalled[use.Var] || use.Access&(effects.Read|effects.IndirectWrite) == 0 {
				mode = Possible
			}
			addValueReads(execution, use, before, mode)
			instances[storage.ID] = []*variable{before}
		}
		if use.Access&effects.Write == 0 {
			continue
		}
		isIndirect := use.Access&effects.IndirectWrite != 0 || (declared[storage] == nil && l.mayBePointedTo(use.Var))
		target := Target{Def: use.Var, IsIndirect: isIndirect, before: before, updatesBefore: usesBefore}
		if declared[storage] == nil {
			segment.Targets = append(segment.Targets, target)
		} else {
			targets[storage] = target
		}
	}

	for _, def := range cell.Vars {
		if declared[def.Storage] != def {
			continue // the segment declares it again
		}
		target := targets[def.Storage]
		target.Def = def
		target.before = l.findVariable(execution, def.Storage.ID)
		target.after = &variable{}
		// A redeclaration reuses the storage, so existing pointers to it see the new value.
		if target.before.findRoot() != nil && def.Key != check.LastResult && l.mayBePointedTo(def) {
			target.IsIndirect = true
			if segment.Persistence != RolledBack {
				l.unify(execution, []*variable{target.before, target.after})
			}
		}
		if execution.locals == nil {
			execution.locals = map[string]*variable{}
		}
		execution.locals[def.Storage.ID] = target.after
		instances[def.Storage.ID] = append(instances[def.Storage.ID], target.after)
		segment.Targets = append(segment.Targets, target)
	}
	return instances
}

// findVariable returns the variable that a storage holds at this point of execution, or nil.
func (l *Log) findVariable(execution *Execution, storageID string) *variable {
	if local := execution.locals[storageID]; local != nil {
		return local
	}
	return l.variablesByStorage[storageID]
}

func addValueReads(execution *Execution, use effects.Use, source *variable, mode ReadMode) {
	for _, version := range source.listVersions() {
		if version.Writer != execution {
			execution.Reads = append(execution.Reads, Read{Resource: Resource{Variable, use.Var.Key}, Version: version, Mode: mode, ViaDynamicCall: use.ViaDynamicCall})
		}
	}
}

// AddReferences records that execution needs the declarations of defs and of all that they depend on.
func (l *Log) AddReferences(execution *Execution, defs []*check.Def) {
	for _, def := range graph.Reach(defs, (*check.Def).Dependencies) {
		l.addNameRead(execution, def, Referenced)
	}
}

// AddCalls records that code with the effects callEffects may run after the statements of
// execution, as its tests do.
func (l *Log) AddCalls(execution *Execution, callEffects effects.Effects) {
	for _, use := range callEffects.Uses {
		addValueReads(execution, use, l.findVariable(execution, use.Var.Storage.ID), Referenced)
	}
	l.AddReferences(execution, callEffects.Funcs)
	l.addStateReads(execution, callEffects, Referenced)
	for _, function := range listFunctionCode(callEffects.Funcs) {
		execution.Literals = append(execution.Literals, FindStrings(function.typed, function.root)...)
	}
}

// AddRemoval records that execution removes def from the namespace.
func (l *Log) AddRemoval(execution *Execution, def *check.Def) {
	l.AddReferences(execution, []*check.Def{def})
	if declaration := l.FindDeclaration(def); declaration != nil {
		execution.Removals = append(execution.Removals, declaration)
	}
}

// AddUnknownWrite records that execution may write the variable def and all memory reachable from it.
func (l *Log) AddUnknownWrite(execution *Execution, def *check.Def) {
	if writtenVariable := l.variablesByStorage[def.Storage.ID]; writtenVariable != nil {
		l.updateVariable(execution, def.Key, writtenVariable)
		l.updateHeap(execution, writtenVariable)
	}
}

// AddExternalRead records that execution read a file, an environment variable or a package's state.
func (l *Log) AddExternalRead(execution *Execution, resource Resource, mode ReadMode) {
	if version := l.externalVersions[resource]; version != nil && version.Writer != execution {
		execution.Reads = append(execution.Reads, Read{Resource: resource, Version: version, Mode: mode})
	}
}

// AddExternalWrite records that execution wrote a file, an environment variable or a package's
// state. If replaces is true, the new value does not depend on the old one. It returns
// the version that execution created.
func (l *Log) AddExternalWrite(execution *Execution, resource Resource, replaces bool) *Version {
	previous := l.externalVersions[resource]
	if previous != nil && previous.Writer == execution {
		return previous
	}
	version := &Version{Resource: resource, Writer: execution}
	if !replaces {
		version.Previous = previous
	}
	l.externalVersions[resource] = version
	execution.Writes = append(execution.Writes, version)
	return version
}
