package effects

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// calleeSelector selects the possible targets of a dynamic call: func values by signature, or
// methods by name, by the name of their receiver's type, or by both.
type calleeSelector struct {
	// signature is a key from computeSignatureKeys.
	signature string
	// method is a pattern for libmodel.MatchesMethod. If it is empty, receiver selects the exported methods.
	method, receiver string
}

var (
	// anyCallee selects every stored closure and method.
	anyCallee = calleeSelector{}
	// escapedCallees selects those that a library may have retained.
	escapedCallees = calleeSelector{method: "_"}
)

// dynamicCall is a call whose target is known only at run time.
type dynamicCall struct {
	target calleeSelector
	// redefined replaces target for a call from old code to the new version of a function.
	redefined *check.Def
	// isReadOnly is true if the caller itself only reads the receiver.
	isReadOnly bool
	isAsync    bool
}

// callee is a possible target of a dynamic call. A function or method has def; a closure or method value has summary.
type callee struct {
	def     *check.Declaration
	summary *summary
	// value is the expression of summary.
	value ast.Expr
}

// calleeSet holds the callees that one cell may have stored in values.
type calleeSet struct {
	// key is equal for two runs of a cell whose names have the same meaning.
	key   string
	scope *check.IsolatedScope
	// vars are the variables that the cell declares.
	vars       []*check.Storage
	bySelector map[calleeSelector][]callee
	// escaped selects the callees, of any cell, that this cell passed to a library that may retain them.
	escaped map[calleeSelector]bool
}

// calleeIndex finds the callees of many cells in time proportional to the number of matches.
type calleeIndex struct {
	sets       map[string]*calleeSet
	bySelector map[calleeSelector]map[*calleeSet][]callee
	// escaped counts the sets whose escaped field has each selector.
	escaped map[calleeSelector]int
}

func newCalleeIndex() calleeIndex {
	return calleeIndex{map[string]*calleeSet{}, map[calleeSelector]map[*calleeSet][]callee{}, map[calleeSelector]int{}}
}

// add inserts set, and replaces the set of an earlier run of the same cell.
func (x calleeIndex) add(set *calleeSet) {
	if len(set.bySelector)+len(set.escaped) == 0 {
		return
	}
	if previous := x.sets[set.key]; previous != nil {
		set.scope = previous.scope
		x.remove(previous)
	}
	x.sets[set.key] = set
	for selector, callees := range set.bySelector {
		if x.bySelector[selector] == nil {
			x.bySelector[selector] = map[*calleeSet][]callee{}
		}
		x.bySelector[selector][set] = callees
	}
	for selector := range set.escaped {
		x.escaped[selector]++
	}
}

func (x calleeIndex) remove(set *calleeSet) {
	delete(x.sets, set.key)
	for selector := range set.bySelector {
		delete(x.bySelector[selector], set)
	}
	for selector := range set.escaped {
		x.escaped[selector]--
		if x.escaped[selector] == 0 {
			delete(x.escaped, selector)
		}
	}
}

func (x calleeIndex) removeScope(scope *check.IsolatedScope) {
	for _, set := range x.sets {
		if set.scope == scope {
			x.remove(set)
		}
	}
}

// collectSummaries returns the summaries of cell, of its static callees, and of the functions that
// it declares, which older code may call from now on. It omits test code that cell does not call: the
// rollback of a test discards its closures.
func (a *Analyzer) collectSummaries(cell *check.Cell) []*summary {
	summaries := []*summary{a.summarizeCell(cell)}
	funcs := a.collectStaticCallees(summaries[0])
	for _, def := range cell.Declared {
		if hasBody(def) && !isTestCode(def) {
			funcs[def.Symbol] = def
			for _, callee := range a.summarizeFunc(def).funcs {
				if isTestCode(callee) {
					summaries = append(summaries, a.collectTestSummaries([]*check.Def{callee})...)
				}
			}
		}
	}
	for _, def := range funcs {
		summaries = append(summaries, a.summarizeFunc(def))
	}
	return summaries
}

// isTestCode reports whether def is a test, an example, or a function with a parameter from package testing.
func isTestCode(def *check.Def) bool {
	if def.Kind != check.Func || !hasBody(def) {
		return false
	}
	signature, _ := def.Object.Type().(*types.Signature)
	if signature.Params().Len()+signature.Results().Len() == 0 {
		return strings.HasSuffix(def.Name, "_test") || strings.HasPrefix(def.Name, "Example")
	}
	return def.HasTestingParam()
}

// collectTestSummaries returns the summaries of the test code among defs, and of that among its static callees.
func (a *Analyzer) collectTestSummaries(defs []*check.Def) (summaries []*summary) {
	listTestCode := func(candidates []*check.Def) []*check.Def {
		return slices.DeleteFunc(candidates, func(def *check.Def) bool { return !isTestCode(def) })
	}
	listCallees := func(def *check.Def) []*check.Def {
		return listTestCode(slices.Collect(maps.Values(a.summarizeFunc(def).funcs)))
	}
	for _, def := range graph.Reach(listTestCode(slices.Clone(defs)), listCallees) {
		summaries = append(summaries, a.summarizeFunc(def))
	}
	return summaries
}

func newCalleeSet(key string, scope *check.IsolatedScope) *calleeSet {
	return &calleeSet{key: key, scope: scope, bySelector: map[calleeSelector][]callee{}, escaped: map[calleeSelector]bool{}}
}

// collectCallees returns the methods that cell declares, and the func values that the code of summaries creates.
func (a *Analyzer) collectCallees(cell *check.Cell, summaries []*summary) *calleeSet {
	set := newCalleeSet(computeCellKey(cell), cell.Namespace.IsolatedScope())
	for _, def := range cell.Vars {
		set.vars = append(set.vars, def.Storage)
	}
	for _, def := range cell.Declared {
		if def.Kind == check.Method && hasBody(def) {
			set.addCallee(callee{def: def.GetDeclaration()}, listMethodSelectors(def))
		}
	}
	return a.addFuncValues(set, summaries)
}

// addFuncValues adds to set the func values that the code of summaries creates or lets escape, and returns set.
func (a *Analyzer) addFuncValues(set *calleeSet, summaries []*summary) *calleeSet {
	for _, sum := range summaries {
		maps.Copy(set.escaped, sum.escapedCallees)
		for _, value := range sum.funcValues {
			set.addFuncValue(a.summarizeFuncValue(sum.syntax, value), sum.syntax.Info.TypeOf(value))
		}
	}
	return set
}

// addFuncValue adds target, a func value of type typ, unless it has no effect beyond its arguments.
func (s *calleeSet) addFuncValue(target callee, typ types.Type) {
	if target.def != nil || !target.summary.isSelfContained() {
		signature, _ := getUnderlying(typ).(*types.Signature)
		s.addCallee(target, listValueSelectors(signature))
	}
}

func (s *calleeSet) addCallee(target callee, selectors []calleeSelector) {
	for _, selector := range append(selectors, anyCallee) {
		s.bySelector[selector] = append(s.bySelector[selector], target)
	}
}

func computeCellKey(cell *check.Cell) string {
	var key strings.Builder
	key.WriteString(cell.Syntax.Name)
	for _, def := range slices.Concat(cell.Deps, cell.Declared) {
		key.WriteString(def.Symbol)
	}
	if len(cell.Steps) > 0 {
		key.WriteString(cell.Syntax.Position(cell.Steps[0].Pos).String())
	}
	return key.String()
}

// summarizeFuncValue returns the callee that the expression value creates.
func (a *Analyzer) summarizeFuncValue(syntax *check.TypedSyntax, value ast.Expr) callee {
	if name, ok := value.(*ast.Ident); ok {
		if def := syntax.Uses[syntax.Info.Uses[name]]; def != nil && hasBody(def) {
			return callee{def: def.GetDeclaration()}
		}
	}
	s := a.newSolver(syntax)
	s.isolatedValue = value
	return callee{value: value, summary: s.solve(func() { s.store(s.results.asSet(), collectReachable(s.evalExpr(value))) })}
}

// listMethodSelectors returns the selectors that select the method def.
func listMethodSelectors(def *check.Def) []calleeSelector {
	if def.Receiver == nil {
		return nil
	}
	name := def.FuncDecl().Name
	var selectors []calleeSelector
	for _, pattern := range libmodel.ListMethodPatterns(name.Name) {
		selectors = append(selectors, calleeSelector{method: pattern}, calleeSelector{method: pattern, receiver: def.Receiver.Name})
	}
	if name.IsExported() {
		selectors = append(selectors, calleeSelector{receiver: def.Receiver.Name})
	}
	return selectors
}

// signatureKeys index a signature. One that refers to a type parameter matches every signature of equal arity.
type signatureKeys struct {
	// exact is the key of the signature's structure, or genericArity if it is generic.
	exact calleeSelector
	// arity and genericArity are the keys of all signatures of this arity, and of the generic ones.
	arity, genericArity calleeSelector
}

func computeSignatureKeys(signature *types.Signature) signatureKeys {
	arity := fmt.Sprint(signature.Params().Len(), signature.Results().Len())
	keys := signatureKeys{
		exact:        calleeSelector{signature: formatTypeKey(signature)},
		arity:        calleeSelector{signature: arity},
		genericArity: calleeSelector{signature: typeParamKey + arity},
	}
	if strings.Contains(keys.exact.signature, typeParamKey) {
		keys.exact = keys.genericArity
	}
	return keys
}

// listValueSelectors returns the selectors that select a func value with signature.
func listValueSelectors(signature *types.Signature) []calleeSelector {
	if signature == nil {
		return nil
	}
	keys := computeSignatureKeys(signature)
	return []calleeSelector{keys.exact, keys.arity}
}

// listCallSelectors returns the selectors of the func values that a call with signature can reach.
func listCallSelectors(signature *types.Signature) []calleeSelector {
	if signature == nil {
		return []calleeSelector{anyCallee}
	}
	keys := computeSignatureKeys(signature)
	if keys.exact == keys.genericArity {
		return []calleeSelector{keys.arity}
	}
	return []calleeSelector{keys.exact, keys.genericArity}
}
