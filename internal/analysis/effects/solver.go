package effects

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
)

// location is an abstract memory location: a variable, all that one expression allocates, or an origin.
type location struct {
	origin origin
	// isExternal is true if the memory may have aliases that the solver cannot see.
	isExternal bool
	// targets is the points-to set of the pointers that it contains.
	targets pointsToSet
	marks   marks
	// direct is the direct location of an indirect origin.
	direct *location
	// literal is set for a closure, whose targets are those of its results.
	literal *ast.FuncLit
	// mayHoldClosure is true if it can hold a closure, which runs asynchronously if a goroutine accesses it.
	mayHoldClosure bool

	// The remaining fields are read only by computeAliasGroups.

	// aliases are locations that escape together with this one, such as the captures of a closure.
	aliases pointsToSet
	labels  aliasLabels
	// isAliasRoot is true if its aliases and labels hold even if no variable points to it.
	isAliasRoot bool
}

type pointsToSet map[*location]bool

func (l *location) asSet() pointsToSet { return pointsToSet{l: true} }

// isLocal reports whether the analyzed code allocates the memory.
func (l *location) isLocal() bool { return l.origin == (origin{}) && !l.isExternal }

func union(sets ...pointsToSet) pointsToSet {
	result := pointsToSet{}
	for _, set := range sets {
		maps.Copy(result, set)
	}
	return result
}

// load returns the points-to set of the values that are stored at addresses.
func load(addresses pointsToSet) pointsToSet {
	loaded := pointsToSet{}
	for loc := range addresses {
		maps.Copy(loaded, loc.targets)
	}
	return loaded
}

// collectReachable returns roots and every location that is reachable from them.
func collectReachable(roots pointsToSet) pointsToSet {
	reached := union(roots)
	for queue := slices.Collect(maps.Keys(roots)); len(queue) > 0; queue = queue[1:] {
		for loc := range queue[0].targets {
			if !reached[loc] {
				reached[loc] = true
				queue = append(queue, loc)
			}
		}
	}
	return reached
}

// solver runs the points-to analysis of one function or cell. It assumes that every func literal is called.
type solver struct {
	analyzer *Analyzer
	info     *types.Info
	// defs maps each notebook object that the code refers to to its definition.
	defs    map[types.Object]*check.Def
	summary *summary

	// locationsByKey is keyed by object, storage, origin or syntax node.
	locationsByKey map[any]*location
	locations      []*location
	// results is the location that the innermost function returns to.
	results *location
	// closures is the stack of enclosing func literals.
	closures []*location
	// isAsync is true while visiting code that a goroutine runs.
	isAsync bool
	timing  timing
	// isSelfAssigning is true while a value is assigned for which isSelfAssignment is true.
	isSelfAssigning bool
	// syncCalleeSite is the last call whose callee was evaluated outside a goroutine.
	syncCalleeSite ast.Node
	// changed is true if the current pass found a fact that requires another.
	changed        bool
	seenFuncValues map[ast.Expr]bool
	// isolatedValue is set if the code is one func value, analyzed without its enclosing function.
	isolatedValue ast.Expr
	// omittedWrites are the assignment targets and the calls of delete that count as reads; see FindWritePaths.
	omittedWrites map[ast.Expr]bool
}

func (a *Analyzer) newSolver(syntax *check.TypedSyntax) *solver {
	s := &solver{
		analyzer: a, info: syntax.Info, defs: syntax.Uses, summary: newSummary(),
		locationsByKey: map[any]*location{}, seenFuncValues: map[ast.Expr]bool{},
	}
	s.summary.syntax = syntax
	s.results = s.getLocation(s)
	return s
}

// solve repeats runPass until it reaches a fixed point, and returns the summary.
func (s *solver) solve(runPass func()) *summary {
	for s.changed = true; s.changed; {
		s.changed = false
		runPass()
		s.applyCalleeMarks()
	}
	sum := s.summary
	resultTargets := s.results.targets
	resultContents := collectReachable(load(resultTargets))
	if sum.startsGoroutines {
		sum.resultAsync = collectAsyncAccess(resultTargets)
		if sum.returnsCallable { // a returned closure may share its captures with a goroutine
			sum.resultAsync |= written
		}
	}
	for _, loc := range s.locations {
		if loc.isLocal() {
			continue
		}
		if loc.origin.isIndirect && !loc.origin.isLibrary && sum.startsGoroutines {
			async := collectAsyncAccess(union(loc.asSet(), loc.direct.targets))
			loc.marks = loc.marks.union(marks{async, async})
		}
		sum.marks[loc.origin] = loc.marks
		if resultTargets[loc] {
			sum.resultTargets[loc.origin] = true
		}
		if resultContents[loc] {
			sum.resultContents[loc.origin] = true
		}
	}
	sum.aliasGroups = s.computeAliasGroups()
	return sum
}

// collectAsyncAccess returns the access of goroutines to the local memory that is reachable from roots.
func collectAsyncAccess(roots pointsToSet) Access {
	var access Access
	for loc := range collectReachable(roots) {
		if loc.isLocal() {
			access |= loc.marks.async
		}
	}
	return access
}

func (s *solver) getLocation(key any) *location {
	loc := s.locationsByKey[key]
	if loc == nil {
		loc = &location{targets: pointsToSet{}}
		s.locationsByKey[key] = loc
		s.locations = append(s.locations, loc)
	}
	return loc
}

// getExternalLocation returns the direct location of source, which points to the indirect one.
func (s *solver) getExternalLocation(key any, source origin) *location {
	if direct := s.locationsByKey[key]; direct != nil {
		return direct
	}
	direct := s.getLocation(key)
	indirect := s.getLocation(direct)
	for _, loc := range []*location{direct, indirect} {
		loc.origin = source
		loc.isExternal = true
		loc.targets[indirect] = true
	}
	indirect.origin.isIndirect = source != origin{}
	indirect.direct = direct
	return direct
}

// getUnknownMemory returns the memory that callees and callers supply without the solver seeing its
// source. The variables that point there are marked on account of that code.
func (s *solver) getUnknownMemory() pointsToSet {
	return s.getExternalLocation(origin{}, origin{}).asSet()
}

// getLibraryLocation returns the direct location of source, which is library memory.
func (s *solver) getLibraryLocation(source origin) *location {
	source.isLibrary = true
	source.isIndirect = false
	if !source.isLeaf {
		return s.getExternalLocation(source, source)
	}
	loc := s.getLocation(source)
	loc.origin = source
	loc.isExternal = true
	maps.Copy(loc.targets, s.getUnknownMemory())
	return loc
}

func (s *solver) getVariableLocation(def *check.Def) *location {
	s.summary.vars[def.Storage] = def
	if HasMutablePointers(def.Object.Type()) {
		return s.getExternalLocation(def.Storage, origin{variable: def.Storage})
	}
	loc := s.getLocation(def.Storage)
	loc.origin.variable = def.Storage
	return loc
}

// store makes addresses point to value. The solver cannot track a value in external memory, so that counts as written.
func (s *solver) store(addresses, value pointsToSet) {
	if len(value) == 0 {
		return
	}
	isExternal := false
	for loc := range addresses {
		if loc.origin.isLibrary {
			markEscaped(value, loc.origin.state)
		}
		previousCount := len(loc.targets)
		maps.Copy(loc.targets, value)
		s.changed = s.changed || len(loc.targets) > previousCount
		isExternal = isExternal || loc.isExternal
	}
	if isExternal {
		defer s.setTiming(s.delayIf(!s.isSelfAssigning))
		s.markReachable(value, written)
	}
}

// storeUnknown records that other code may have stored pointers at addresses.
func (s *solver) storeUnknown(addresses pointsToSet) {
	for loc := range addresses {
		if !loc.isExternal && loc.literal == nil {
			s.store(loc.asSet(), s.getUnknownMemory())
		}
	}
}

func (s *solver) markAccess(set pointsToSet, access Access) { s.addMarks(set, marks{all: access}) }

func (s *solver) markReachable(roots pointsToSet, access Access) {
	s.markAccess(collectReachable(roots), access)
}

func (s *solver) addMarks(set pointsToSet, access marks) {
	timed := s.timing.apply(access)
	for loc := range set {
		added := timed
		if loc.origin.isLibrary { // an access to the escape set is never skipped
			added = access
		}
		if s.isAsync {
			added.async = added.all
		}
		// Only the marks of a closure affect the next pass.
		s.changed = s.changed || (loc.mayHoldClosure && added.async&^loc.marks.async != 0)
		loc.marks = loc.marks.union(added)
	}
}

func (s *solver) addDynamicCall(call dynamicCall) {
	call.isAsync = call.isAsync || s.isAsync
	s.summary.dynamicCalls[call] = true
}

// visitAsyncIf calls visit, and treats the visited code as a goroutine's if isAsync is true.
func (s *solver) visitAsyncIf(isAsync bool, visit func()) {
	defer s.setTiming(s.delayIf(isAsync))
	wasAsync := s.isAsync
	s.isAsync = wasAsync || isAsync
	s.summary.startsGoroutines = s.summary.startsGoroutines || isAsync
	visit()
	s.isAsync = wasAsync
}
