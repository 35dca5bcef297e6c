package lower

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
)

// A unit repeats the declarations that it needs, which lets the compiler inline them and analyze what escapes. That
// takes time proportional to all reachable code. So a large unit reuses loaded code where that cannot slow a
// computation, and the linker binds the references.

const (
	// maxRepeatedCount is the largest number of reachable functions, or types, that are always compiled again.
	// The source of such a unit does not depend on what is loaded, so its second run finds it in the cache.
	maxRepeatedCount = 32
	// maxInlineDepth is a call depth beyond which a chain of calls exceeds the compiler's inlining budget.
	maxInlineDepth = 16
)

// loadedCode records what the units of a worker have loaded.
type loadedCode struct {
	// types is the set of the symbols of the loaded types, and of the names of the loaded method tables.
	types map[string]bool
	// origins maps the slot of a method, with any type arguments, to the name of the first table that had a forwarder for it.
	origins map[string]string
	// unreusableTypes is the set of the names of the generic types whose instances a unit has failed to list.
	unreusableTypes map[string]bool
	// versions maps a slot to the version that it holds.
	versions map[string]uint64
	// bodies maps the code hash of a function to the linker's name of its code.
	bodies map[string]string
}

func newLoadedCode() loadedCode {
	return loadedCode{
		types: map[string]bool{}, origins: map[string]string{}, unreusableTypes: map[string]bool{},
		versions: map[string]uint64{}, bodies: map[string]string{},
	}
}

func (c loadedCode) clone() loadedCode {
	return loadedCode{
		types: maps.Clone(c.types), origins: maps.Clone(c.origins), unreusableTypes: maps.Clone(c.unreusableTypes),
		versions: maps.Clone(c.versions), bodies: maps.Clone(c.bodies),
	}
}

// RecordUnit records that the worker has loaded unit.
func (l *Lowerer) RecordUnit(unit *Unit) {
	for _, def := range unit.Defs {
		if def.Slot != "" && !def.IsGeneric() && l.Debug == nil && l.loaded.bodies[def.CodeHash] == "" {
			l.loaded.bodies[def.CodeHash] = formatLinkerName(def)
		}
		if def.Kind == check.Type && !isGenericType(def) {
			l.loaded.addTable(methodTable{def: def})
		}
	}
	for _, table := range unit.reusedTables {
		l.loaded.addTable(table)
	}
}

func (c loadedCode) addTable(table methodTable) {
	if c.types[table.getName()] {
		return
	}
	c.types[table.getName()] = true
	for _, method := range table.def.Methods {
		if key := table.getOriginKey(method); c.origins[key] == "" {
			c.origins[key] = table.getName()
		}
	}
}

// formatLinkerName returns the name of the body of the function def in an object file.
func formatLinkerName(def *check.Def) string {
	if def.Kind == check.Func {
		return "main." + def.Symbol
	}
	fn, _ := def.Object.(*types.Func)
	return symbol.FormatMethod(def.Receiver.Symbol, check.HasPointerReceiver(fn), def.Symbol)
}

// RecordVersion records that the worker has stored version in slot.
func (l *Lowerer) RecordVersion(slot string, version uint64) { l.loaded.versions[slot] = version }

// IsPublished reports whether the slot of the function def holds code that is equivalent to def.
func (l *Lowerer) IsPublished(def *check.Def) bool {
	return l.loaded.versions[def.Slot] == l.GetVersion(def)
}

// unitReuse is the loaded code that one unit reuses.
type unitReuse struct {
	isEnabled bool
	// isLarge is true if the unit reaches more than maxRepeatedCount functions.
	isLarge bool
	// hasManyTypes is true if it reaches more than maxRepeatedCount types.
	hasManyTypes bool
	types        []*reusedType
	// tables are the method tables of types.
	tables []methodTable
	// opaqueTypes has the element types of opaqueFields, by symbol. The unit declares one in full if it needs that after all.
	opaqueTypes  map[string]*check.Def
	opaqueFields map[*ast.Field]bool
	// funcs has the declarations without a body, by symbol. The unit omits one if it needs the body after all.
	funcs map[string]fragment
	// callDepths maps the symbol of a function to the length of the chain of calls that added it to the unit.
	callDepths map[string]int
	// result is the description for the linker.
	result symbol.Reuse
}

// planReuse sets u.reuse for job.
func (u *unitBuilder) planReuse(job Job) {
	if u.DisablesReuse || u.Debug != nil || u.Counters != nil {
		return
	}
	roots := slices.Concat(job.Defs, job.Replacements, job.Fuzzed)
	if job.Cell != nil {
		roots = append(roots, job.Cell.Deps...)
	}
	for _, version := range job.Lifted {
		roots = append(roots, version.Deps...)
	}
	// A repeated testcell allocates its variables again, and only a unit that declares one rebinds it.
	isPrivateVar := func(def *check.Def) bool { return def.Kind == check.Var && def.IsPrivate() }
	funcCount := 0
	typeCount := 0
	for _, def := range graph.Reach(roots, func(def *check.Def) []*check.Def { return u.ns.FindLatestDef(def).Dependencies() }) {
		if def.Kind == check.Type {
			typeCount++
		}
		if def.FuncDecl() == nil {
			continue
		}
		if slices.ContainsFunc(def.Deps, isPrivateVar) {
			return
		}
		funcCount++
	}
	u.reuse = unitReuse{
		isEnabled: true, isLarge: funcCount > maxRepeatedCount, hasManyTypes: typeCount > maxRepeatedCount,
		funcs: map[string]fragment{}, callDepths: map[string]int{}, opaqueTypes: map[string]*check.Def{}, opaqueFields: map[*ast.Field]bool{},
	}
}

// requireCallee returns the name by which call refers to def directly. It adds def to the unit, unless
// call can use the loaded code.
func (e *emitter) requireCallee(call *ast.CallExpr, def *check.Def) string {
	if !e.reuse.isLarge || e.defs[def.Symbol] != nil {
		return e.requireBodyName(def)
	}
	depth := e.reuse.callDepths[e.ownerSymbol] + 1
	loadedName := e.loaded.bodies[def.CodeHash]
	// A call of loaded code is not inlined, and its arguments escape.
	isOverheadNegligible := (depth > maxInlineDepth && hasScalarParams(def)) || e.runsOnce(call)
	if loadedName == "" || !isOverheadNegligible || !hasManyCallees(def) {
		e.reuse.callDepths[def.Symbol] = depth
		return e.requireBodyName(def)
	}
	// The source is the unit's cache key, so it includes loadedName.
	e.reuse.funcs[def.Symbol] = fragment{def: def, text: e.formatForwarderHeader(def, def.Symbol).text + " // " + loadedName}
	return def.Symbol
}

func (e *emitter) requireBodyName(def *check.Def) string {
	if def.Kind == check.Method {
		return e.requireMethodName(def)
	}
	return e.requireDef(def)
}

// runsOnce reports whether call is in the statements of a cell or a test, outside their loops and function literals.
func (e *emitter) runsOnce(call *ast.CallExpr) bool {
	if e.loopDepth > 0 || e.mayContainGoto() {
		return false
	}
	if e.isTopLevel {
		return !e.isTransient // timed code is repeated
	}
	fn, isFunc := e.findEnclosingItem(call).(*ast.FuncDecl)
	if !isFunc || !e.isTransient || !strings.HasPrefix(fn.Name.Name, "Test") {
		return false
	}
	for node := range ast.Preorder(fn.Body) {
		if _, isLiteral := node.(*ast.FuncLit); isLiteral && containsPos(call.Pos(), node) {
			return false
		}
	}
	return true
}

// hasScalarParams reports whether no parameter of the function def, its receiver included, contains a pointer.
func hasScalarParams(def *check.Def) bool {
	sig, _ := def.Object.Type().(*types.Signature)
	return !hasPointers(sig.Params()) && (sig.Recv() == nil || !hasPointers(sig.Recv().Type()))
}

func hasPointers(typ types.Type) bool {
	anyHasPointers := func(variables []*types.Var) bool {
		return slices.ContainsFunc(variables, func(variable *types.Var) bool { return hasPointers(variable.Type()) })
	}
	switch t := typ.Underlying().(type) {
	case *types.Array:
		return hasPointers(t.Elem())
	case *types.Struct:
		return anyHasPointers(slices.Collect(t.Fields()))
	case *types.Tuple:
		return anyHasPointers(slices.Collect(t.Variables()))
	}
	return !isNumeric(typ)
}

// hasManyCallees reports whether def reaches more than maxRepeatedCount functions.
func hasManyCallees(def *check.Def) bool {
	funcCount := 0
	graph.Reach([]*check.Def{def}, func(def *check.Def) []*check.Def {
		if def.FuncDecl() == nil || funcCount > maxRepeatedCount {
			return nil
		}
		funcCount++
		return def.Deps
	})
	return funcCount > maxRepeatedCount
}

// declareUsedCode returns the declarations of the reusable methods and types that the unit needs, and of what they refer to.
func (u *unitBuilder) declareUsedCode(job Job) (fragments []fragment) {
	if len(u.reuse.types)+len(u.reuse.opaqueTypes) == 0 {
		return nil
	}
	uses := newCodeUses(u)
	uses.addJob(job)
	isTableVisited := map[string]bool{}
	// A method can add a type to the unit, and with it more code.
	countFacts := func() int { return len(u.defs) + len(uses.visitedTypes) + uses.instanceCount }
	for factCount := 0; factCount < countFacts(); {
		factCount = countFacts()
		uses.addDefs()
		for _, reused := range u.reuse.types {
			fragments = append(fragments, u.declareUsedMethods(reused, uses)...)
			for _, table := range listMethodTables(reused.def, uses) {
				if !isTableVisited[table.getName()] {
					isTableVisited[table.getName()] = true
					u.registerInstance(table)
					u.requireSignatures(reused, table, uses)
				}
			}
		}
		u.requireUsedTypes(uses)
		fragments = append(fragments, u.drainWorklist()...)
	}
	for _, reused := range u.reuse.types {
		fragments = append(fragments, u.describeReusedType(reused, listMethodTables(reused.def, uses))...)
	}
	return fragments
}

// declareReusedCode returns the declarations that the reused code needs. It follows the emission of all other code of job.
func (u *unitBuilder) declareReusedCode(job Job) []fragment {
	fragments := slices.Concat(u.declareUsedCode(job), u.declareOpaqueTypes())
	for _, name := range slices.Sorted(maps.Keys(u.reuse.funcs)) {
		if declaration := u.reuse.funcs[name]; u.defs[name] == nil {
			fragments = append(fragments, declaration)
			reused := symbol.ReusedFunc{Name: formatLinkerName(declaration.def), LoadedName: u.loaded.bodies[declaration.def.CodeHash]}
			u.reuse.result.Funcs = append(u.reuse.result.Funcs, reused)
		}
	}
	return fragments
}
