package history

import (
	"go/types"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/graph"
)

// variable is a notebook variable from one declaration to the next.
type variable struct {
	// version is nil until the declaration is committed.
	version *Version
	// class is nil until the variable may have an alias.
	class *aliasClass
}

// aliasClass is a node of a union-find forest with union by size. Paths are not compressed,
// because each node keeps the indirect writes from the time when it was a root.
type aliasClass struct {
	parent *aliasClass
	size   int
	// mergedAt is the Index of the execution that set parent. The members do not depend on a heap
	// version of the parent that is older.
	mergedAt int
	heap     Resource
	version  *Version
}

// findRoot returns the variable's alias class, or nil if it has no alias or v is nil.
func (v *variable) findRoot() *aliasClass {
	if v == nil || v.class == nil {
		return nil
	}
	root := v.class
	for root.parent != nil {
		root = root.parent
	}
	return root
}

// listVersions returns the versions that reach a read of v, which may be nil.
func (v *variable) listVersions() []*Version {
	if v == nil {
		return nil
	}
	var versions []*Version
	if v.version != nil {
		versions = append(versions, v.version)
	}
	visibleFrom := 0
	for class := v.class; class != nil; class = class.parent {
		if class.version != nil && class.version.Writer.Index >= visibleFrom {
			versions = append(versions, class.version)
		}
		visibleFrom = class.mergedAt
	}
	return versions
}

// unify merges the alias classes of variables during execution.
func (l *Log) unify(execution *Execution, variables []*variable) {
	for _, other := range variables {
		if other == variables[0] {
			continue
		}
		larger := l.ensureClass(variables[0])
		smaller := l.ensureClass(other)
		if larger == smaller {
			continue
		}
		if larger.size < smaller.size {
			larger, smaller = smaller, larger
		}
		smaller.parent = larger
		smaller.mergedAt = execution.Index
		larger.size += smaller.size
	}
}

func (l *Log) ensureClass(v *variable) *aliasClass {
	if v.class == nil {
		l.heapCount++
		v.class = &aliasClass{size: 1, heap: Resource{Heap, strconv.Itoa(l.heapCount)}}
	}
	return v.findRoot()
}

// unifySteps merges the variables of each step of cell that can store a pointer. instances maps a
// storage ID to the variables that it holds during the segment.
func (l *Log) unifySteps(execution *Execution, cell *check.Cell, uses []effects.Use, instances map[string][]*variable) {
	storesPointer := map[*check.Storage]bool{}
	for _, def := range cell.Vars {
		storesPointer[def.Storage] = effects.HasMutablePointers(def.Object.Type())
	}
	named := map[*check.Storage]bool{}
	for _, def := range slices.Concat(graph.Reach(cell.Deps, (*check.Def).Dependencies), cell.Vars) {
		named[def.Storage] = true
	}
	// A variable that the source does not name is used by a stored closure, which any step may call.
	var used, unnamed []*check.Def
	for _, use := range uses {
		if use.Access&effects.Write != 0 && effects.HasMutablePointers(use.Var.Object.Type()) {
			storesPointer[use.Var.Storage] = true
		}
		used = append(used, use.Var)
		if !named[use.Var.Storage] {
			unnamed = append(unnamed, use.Var)
		}
	}

	declaredCount := 0
	for i, step := range cell.Steps {
		reached := max(declaredCount, step.DeclaredVarCount)
		roots := slices.Concat(cell.Vars[declaredCount:reached], findStepReferences(cell, step))
		declaredCount = reached
		if i == len(cell.Steps)-1 && cell.Result != nil && cell.Result.Var != nil {
			roots = append(roots, cell.Result.Var)
		}
		defs := graph.Reach(roots, (*check.Def).Dependencies)
		if slices.ContainsFunc(defs, isFuncVariable) {
			defs = append(defs, used...)
		} else {
			defs = append(defs, unnamed...)
		}

		var group []*variable
		canStore := false
		for _, def := range defs {
			if l.mayAlias(def) {
				group = append(group, instances[def.Storage.ID]...)
				canStore = canStore || storesPointer[def.Storage]
			}
		}
		if canStore {
			l.unify(execution, group)
		}
	}
}

// unifyResult merges the result of a segment that is rolled back with every variable that the
// execution has read. The rollback removes all other aliases that the execution creates.
func (l *Log) unifyResult(execution *Execution, cell *check.Cell) {
	if cell.Result == nil || cell.Result.Var == nil || !effects.HasMutablePointers(cell.Result.Var.Object.Type()) {
		return
	}
	group := []*variable{execution.locals[cell.Result.Var.Storage.ID]}
	for _, read := range execution.Reads {
		if read.Kind != Variable || read.Def != nil {
			continue
		}
		def := cell.Namespace.Get(read.Name)
		if source := l.variablesByKey[read.Name]; source != nil && def != nil && l.mayAlias(def) {
			group = append(group, source)
		}
	}
	l.unify(execution, group)
}

// AliasSet is a set of alias classes. It is valid until the next call of AddSegment.
type AliasSet struct {
	log   *Log
	roots map[*aliasClass]bool
}

// FindAliases returns the alias classes of the variables that have the given keys.
func (l *Log) FindAliases(keys []string) AliasSet {
	set := AliasSet{l, map[*aliasClass]bool{}}
	for _, key := range keys {
		set.add(l.variablesByKey[key])
	}
	return set
}

// FindTargetAliases returns the alias classes of targets, both before and after a redeclaration.
func (l *Log) FindTargetAliases(targets []Target) AliasSet {
	set := AliasSet{l, map[*aliasClass]bool{}}
	for _, target := range targets {
		set.add(target.before)
		set.add(target.after)
		set.add(l.variablesByKey[target.Def.Key])
	}
	return set
}

func (s AliasSet) add(v *variable) {
	if root := v.findRoot(); root != nil {
		s.roots[root] = true
	}
}

// IsEmpty reports whether the set has no class.
func (s AliasSet) IsEmpty() bool { return len(s.roots) == 0 }

// Contains reports whether the variable key belongs to a class in the set.
func (s AliasSet) Contains(key string) bool { return s.roots[s.log.variablesByKey[key].findRoot()] }

// mayAlias reports whether def is a variable that can hold a pointer or be pointed to.
func (l *Log) mayAlias(def *check.Def) bool {
	return def.Kind == check.Var && def.Object != nil && (effects.HasMutablePointers(def.Object.Type()) || l.mayBePointedTo(def))
}

// mayBePointedTo reports whether a pointer may refer to the storage of the variable def.
// Storage.Escapes does not cover the address of a field or an array element.
func (l *Log) mayBePointedTo(def *check.Def) bool {
	switch def.Object.Type().Underlying().(type) {
	case *types.Struct, *types.Array:
		return def.Storage.Escapes || def.Storage.Captured || l.hasInteriorPointer[def.Storage.ID]
	}
	return def.Storage.Escapes
}

func isFuncVariable(def *check.Def) bool {
	if def.Kind != check.Var || def.Object == nil {
		return false
	}
	_, isFunc := def.Object.Type().Underlying().(*types.Signature)
	return isFunc
}
