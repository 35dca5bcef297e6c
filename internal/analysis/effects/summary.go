package effects

import (
	"go/ast"
	"go/types"
	"math/bits"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// An origin is an abstract location that exists on function entry. If isIndirect is false, it is a
// variable itself, or the direct referent of a parameter. If isIndirect is true, it is all memory
// reachable from there. The zero origin is all other memory; see solver.getUnknownMemory.
type origin struct {
	// variable is set for a notebook variable.
	variable *check.Storage
	// param is the 1-based index of a parameter, counting the receiver, or resultParam.
	param int
	// isLibrary is set for memory that a library owns. It belongs to state, or to no package if state is empty.
	isLibrary bool
	state     libmodel.State
	// isLeaf is set for library memory from which no escaped value is reachable.
	isLeaf     bool
	isIndirect bool
}

// resultParam identifies the memory that a function allocates and returns. It occurs only in an aliasGroup.
const resultParam = -1

// written marks a location. Its origin decides whether that means Assign or IndirectWrite.
const written = Assign

// everWritten marks a location in which the code may have stored pointers.
const everWritten = written | skippedWrite

// marks are the accesses to a location, and the subset that goroutines perform.
type marks struct{ all, async Access }

func (m marks) union(other marks) marks { return marks{m.all | other.all, m.async | other.async} }

func (m marks) filter(mask Access) marks { return marks{m.all & mask, m.async & mask} }

// replace substitutes access for each field of m that is not empty.
func (m marks) replace(access Access) marks {
	return marks{min(m.all, 1) * access, min(m.async, 1) * access}
}

// convertToVariable converts the marks of the location source to those of its variable.
func (m marks) convertToVariable(source origin) marks {
	if !source.isIndirect {
		return m
	}
	return m.filter(^written).union(m.filter(written).replace(IndirectWrite))
}

// summary describes the effects of a function or cell, including its static callees, to its callers.
// See includeCalleeVars for the exception.
type summary struct {
	marks map[origin]marks
	vars  map[*check.Storage]*check.Def
	// resultTargets are the origins that the results can point to. resultContents are those that
	// newly allocated memory in the results can point to.
	resultTargets, resultContents map[origin]bool
	aliasGroups                   []aliasGroup
	// funcs are the direct static callees, keyed by symbol; see collectStaticCallees.
	funcs map[string]*check.Def
	// asyncFuncs is the subset of funcs that a goroutine can run.
	asyncFuncs       map[string]bool
	dynamicCalls     map[dynamicCall]bool
	files            libmodel.FileAccess
	external         libmodel.Traits
	startsGoroutines bool
	// resultAsync is the access of its goroutines to the newly allocated memory in the results.
	resultAsync Access
	// returnsCallable is true if a result can hold a closure, which may then have any of these effects.
	returnsCallable bool

	// The remaining fields describe only the code itself, without its callees; see calleeSet.

	syntax *check.TypedSyntax
	// funcValues are the expressions that create a func value.
	funcValues []ast.Expr
	// escapedCallees select the closures and methods that the code passes to a library that may retain them.
	escapedCallees map[calleeSelector]bool
}

func newSummary() *summary {
	return &summary{
		marks: map[origin]marks{}, vars: map[*check.Storage]*check.Def{},
		resultTargets: map[origin]bool{}, resultContents: map[origin]bool{},
		funcs: map[string]*check.Def{}, asyncFuncs: map[string]bool{}, dynamicCalls: map[dynamicCall]bool{}, escapedCallees: map[calleeSelector]bool{},
	}
}

// countFacts returns a number that increases whenever a summary grows, which detects the fixed point of a recursive function.
func (s *summary) countFacts() int {
	count := len(s.resultTargets) + len(s.resultContents) + len(s.funcs) + len(s.asyncFuncs) + len(s.dynamicCalls)
	count += bits.OnesCount64(uint64(s.resultAsync)) + bits.OnesCount8(uint8(s.files)) + bits.OnesCount32(uint32(s.external))
	for _, access := range s.marks {
		count += bits.OnesCount64(uint64(access.all)) + bits.OnesCount64(uint64(access.async))
	}
	for _, group := range s.aliasGroups { // counts pairs, so that merging two groups is growth
		count += len(group.origins) * (len(group.origins) + group.labels.count())
	}
	if s.startsGoroutines {
		count++
	}
	return count
}

// isSelfContained reports whether the code can access only its arguments and its captured local variables.
func (s *summary) isSelfContained() bool {
	for source := range s.marks {
		if source.isLibrary {
			return false
		}
	}
	return len(s.vars)+len(s.funcs)+len(s.dynamicCalls) == 0 && s.files == 0 && !s.external.Has(libmodel.OpensFile)
}

func (s *summary) writesReceiver() bool {
	return (s.marks[origin{param: 1}].all|s.marks[origin{param: 1, isIndirect: true}].all)&written != 0
}

// hasEscapingParam reports whether the function lets an argument escape.
func (s *summary) hasEscapingParam() bool {
	return slices.ContainsFunc(s.aliasGroups, func(group aliasGroup) bool {
		return group.labels.isEscaped && slices.ContainsFunc(group.origins, func(source origin) bool { return source.param > 0 })
	})
}

func hasBody(def *check.Def) bool {
	return def.FuncDecl() != nil && def.FuncDecl().Body != nil && def.Err == nil && def.Object != nil
}

// summarizeFunc returns the summary of a function, after computing those of its callees.
func (a *Analyzer) summarizeFunc(def *check.Def) *summary {
	if cached := a.summaries[def.Symbol]; cached != nil {
		return cached
	}
	listUnsummarized := func(def *check.Def) []*check.Def {
		return slices.DeleteFunc(slices.Clone(def.Deps), func(dep *check.Def) bool { return !hasBody(dep) || a.summaries[dep.Symbol] != nil })
	}
	for _, component := range graph.Components(graph.Reach([]*check.Def{def}, listUnsummarized), listUnsummarized) {
		for _, member := range component {
			a.summaries[member.Symbol] = &summary{}
		}
		for changed := true; changed; {
			changed = false
			for _, member := range slices.Backward(component) { // facts flow from callees, which mostly come last
				sum := a.solveFunc(member)
				changed = changed || (member.Recursive && sum.countFacts() > a.summaries[member.Symbol].countFacts())
				a.summaries[member.Symbol] = sum
				for variable := range sum.vars {
					a.funcVars[variable] = true
				}
			}
		}
	}
	return a.summaries[def.Symbol]
}

// collectStaticCallees returns the transitive static callees of sum, keyed by symbol. Storing them in
// each summary would take quadratic space for a chain of functions.
func (a *Analyzer) collectStaticCallees(sum *summary) map[string]*check.Def {
	callees := map[string]*check.Def{}
	for _, callee := range a.listStaticCallees(summaryVisit{summary: sum}, func(summaryVisit) bool { return false }) {
		callees[callee.def.Symbol] = callee.def
	}
	return callees
}

func (a *Analyzer) solveFunc(def *check.Def) *summary {
	s := a.newSolver(&def.TypedSyntax)
	decl := def.FuncDecl()
	for i, name := range listFieldNames(decl.Recv, decl.Type.Params) {
		if name != nil && HasMutablePointers(s.info.TypeOf(name)) {
			s.getLocation(s.info.Defs[name]).targets[s.getExternalLocation(name, origin{param: i + 1})] = true
		}
	}
	if signature, ok := def.Object.Type().(*types.Signature); ok {
		s.summary.returnsCallable = mayContainFunc(signature.Results())
	}
	return s.solve(func() { s.visitBody(decl.Type, decl.Body) })
}

func (a *Analyzer) summarizeCell(cell *check.Cell) *summary {
	if background := a.backgroundCells[cell]; background != nil {
		return background.whole
	}
	if a.lastCell == nil || a.lastCell.syntax != &cell.TypedSyntax {
		a.lastCell = a.newSolver(&cell.TypedSyntax).solveCell(cell)
	}
	return a.lastCell
}

func (s *solver) solveCell(cell *check.Cell) *summary {
	for _, def := range cell.Vars {
		declared := s.getVariableLocation(def)
		declared.marks.all = written
		if isUnaliased(cell, def) {
			for loc := range collectReachable(declared.asSet()) {
				loc.isExternal = false
			}
		}
	}
	return s.solve(func() {
		for _, step := range cell.Steps {
			s.visitDeclaration(step.Targets, step.Values)
			if step.Call != nil {
				s.applySummary(step.Call, step.Call, nil)
			}
			if stmt, ok := step.Stmt.(*ast.ExprStmt); ok && cell.Result != nil && !cell.Result.IsByteCount && stmt.X == cell.Result.Expr {
				value := s.evalExpr(stmt.X)
				for _, typ := range cell.Result.Types {
					s.passToFormatter(typ, value, libmodel.DisplayMethods)
				}
			} else if step.Stmt != nil {
				s.visitStmt(step.Stmt)
			}
		}
	})
}

// isUnaliased reports whether only the statements of cell and their static callees can use def, a variable that it declares.
func isUnaliased(cell *check.Cell, def *check.Def) bool {
	sharesStorage := func(other *check.Def) bool { return other != nil && other.Storage == def.Storage }
	previous := cell.Namespace.Parent().Get(def.Key)
	if sharesStorage(previous) && !slices.Contains(cell.Vars, previous) && (def.Storage.Captured || slices.Contains(cell.Deps, previous)) {
		return false
	}
	if !def.Storage.Captured {
		return true
	}
	methods := slices.DeleteFunc(slices.Clone(cell.Declared), func(def *check.Def) bool { return def.Kind != check.Method })
	return !slices.ContainsFunc(graph.Reach(methods, func(def *check.Def) []*check.Def { return def.Deps }), sharesStorage)
}

// listFieldNames returns the names in lists, with nil for each unnamed field.
func listFieldNames(lists ...*ast.FieldList) []*ast.Ident {
	var names []*ast.Ident
	for _, list := range lists {
		if list == nil {
			continue
		}
		for _, field := range list.List {
			names = append(names, field.Names...)
			if len(field.Names) == 0 {
				names = append(names, nil)
			}
		}
	}
	return names
}
