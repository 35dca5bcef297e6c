package effects

import (
	"go/ast"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/region"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// FindUnused repeats the analysis of a cell's goroutines for an interval in which they skipped some regions. The data
// flow stays that of the whole code, since those regions may have run earlier. Only the accesses that end with
// their statement become skippedRead and skippedWrite.
//
// The solver attributes an access through a pointer that it cannot track to the code that stores the pointer, and that
// of a closure to the code that creates it. Those accesses happen later, so they are never skipped.

// observation is the input of FindUnused, and what its analysis has visited.
type observation struct {
	ns               *check.Namespace
	unenteredRegions map[uint32]bool
	// callSites maps the frames that existed when the interval began to whether their function has been visited.
	callSites map[wire.CallSite]bool

	visitedBodies map[*ast.BlockStmt]bool
	// skippedStmts are the statements of skippedRegions.
	skippedStmts   map[ast.Node]bool
	skippedRegions []uint32
	// closures has the summaries that replace those of the calleeIndex.
	closures map[*summary]*summary
	// writtenFields has the indexes of the fields that goroutines write by markFieldWrite.
	writtenFields map[*check.Storage][]int
	// fieldRoots are the names through which only a field without pointers is accessed. They read no map of another field.
	fieldRoots map[*ast.Ident]bool
	// usesMutex is true if code that is not skipped does. That mutex may guard all fields of a struct together.
	usesMutex bool
}

// An UnusedVar is a variable of which goroutines have written at most the fields with the indexes WrittenFields.
type UnusedVar struct {
	Var           *check.Def
	WrittenFields []int
}

// FindUnused returns the variables of AsyncAccess.Exclusive that the goroutines of cell have at most read during an
// interval. They had the frames callSites when it began, and entered none of unenteredRegions. The result depends
// only on the subset skippedRegions.
func (a *Analyzer) FindUnused(ns *check.Namespace, cell *check.Cell, unenteredRegions map[uint32]bool, callSites []wire.CallSite) (unused []UnusedVar, skippedRegions []uint32) {
	exclusive := a.computeAsyncAccess(ns, a.summarizeCell(cell)).Exclusive
	o := &observation{
		ns: ns, unenteredRegions: unenteredRegions, callSites: map[wire.CallSite]bool{},
		visitedBodies: map[*ast.BlockStmt]bool{}, skippedStmts: map[ast.Node]bool{}, closures: map[*summary]*summary{},
		writtenFields: map[*check.Storage][]int{}, fieldRoots: map[*ast.Ident]bool{},
	}
	for _, site := range callSites {
		o.callSites[site] = slices.ContainsFunc(cell.Syntax.Stmts, func(stmt ast.Stmt) bool { return region.SpansFrame(&cell.TypedSyntax, stmt, site) })
	}
	leavePart := a.enterPart(&backgroundPart{summaries: map[string]*summary{}})
	a.observation = o
	used := a.computeAsyncAccess(ns, a.newSolver(&cell.TypedSyntax).solveCell(cell)).Exclusive
	a.observation = nil
	leavePart()

	// A goroutine can be inside a version of a function that is neither the cell's nor the current one.
	if slices.Contains(slices.Collect(maps.Values(o.callSites)), false) {
		return nil, nil
	}
	isUsed := map[*check.Storage]bool{}
	for _, def := range used {
		isUsed[def.Storage] = true
	}
	for _, def := range exclusive {
		fields := o.writtenFields[def.Storage]
		if !isUsed[def.Storage] && (fields == nil || !o.usesMutex) {
			unused = append(unused, UnusedVar{def, fields})
		}
	}
	return unused, o.skippedRegions
}

// hasMarks reports whether syntax is the notebook's, and not a local package's.
func hasMarks(syntax *check.TypedSyntax) bool {
	return syntax.Syntax != nil && strings.HasPrefix(syntax.Syntax.Name, symbol.CellFilePrefix)
}

// addFunc adds the skipped regions of the function with this type and body. o may be nil.
func (o *observation) addFunc(syntax *check.TypedSyntax, funcType *ast.FuncType, body *ast.BlockStmt) {
	if o == nil || o.visitedBodies[body] || !hasMarks(syntax) {
		return
	}
	o.visitedBodies[body] = true
	var frames []wire.CallSite
	for site := range o.callSites {
		if region.SpansFrame(syntax, &ast.FuncLit{Type: funcType, Body: body}, site) {
			o.callSites[site] = true
			frames = append(frames, site)
		}
	}
	for _, candidate := range region.List(syntax, body) {
		if !o.unenteredRegions[candidate.ID] || candidate.MayResume(syntax, frames) {
			continue
		}
		o.skippedRegions = append(o.skippedRegions, candidate.ID)
		for _, stmt := range candidate.Stmts {
			o.skippedStmts[stmt] = true
		}
	}
}

// summarizeClosure returns the summary of target, a closure or a method value, in the current analysis.
func (a *Analyzer) summarizeClosure(target callee) *summary {
	o := a.observation
	if o == nil || target.value == nil || !hasMarks(target.summary.syntax) {
		return target.summary
	}
	if o.closures[target.summary] == nil {
		o.closures[target.summary] = a.summarizeFuncValue(target.summary.syntax, target.value).summary
	}
	return o.closures[target.summary]
}

// timing describes when the accesses of the code that the solver visits can happen. It is zero outside FindUnused.
type timing struct {
	// isSkipped is true in a skipped region.
	isSkipped bool
	// isDelayed is true if they can happen after the enclosing call has returned.
	isDelayed bool
}

// visitIfSkipped visits node, and returns true, if that is a statement of an outermost skipped region.
func (s *solver) visitIfSkipped(node ast.Node) bool {
	if o := s.analyzer.observation; o == nil || s.timing.isSkipped || !o.skippedStmts[node] {
		return false
	}
	stmt, _ := node.(ast.Stmt)
	s.timing.isSkipped = true
	s.visitStmt(stmt)
	s.timing.isSkipped = false
	return true
}

// isSkippedAccessor reports whether a call of def adds no access to a variable, because a skipped region makes it
// and def has no mark of its own; see region.IsAccessor.
func (s *solver) isSkippedAccessor(def *check.Def) bool {
	if !s.timing.isSkipped || !region.IsAccessor(def) {
		return false
	}
	funcs := s.analyzer.collectStaticCallees(s.analyzer.summarizeFunc(def))
	funcs[def.Symbol] = def
	for _, fn := range funcs {
		if current := s.analyzer.observation.ns.Get(fn.Key); current == nil || current.Symbol != fn.Symbol {
			return false
		}
		for source, access := range s.analyzer.summarizeFunc(fn).marks {
			if source.variable != nil && access.all&delayed != 0 {
				return false
			}
		}
	}
	return true
}

// delayIf, if condition is true, treats accesses as delayed until s.setTiming is called with its result.
func (s *solver) delayIf(condition bool) (previous timing) {
	previous = s.timing
	if condition && s.analyzer.observation != nil {
		s.timing = timing{isDelayed: true}
	}
	return previous
}

func (s *solver) setTiming(t timing) { s.timing = t }

// apply returns the marks that code with timing t adds, for an access that it or its callee makes.
func (t timing) apply(access marks) marks {
	switch {
	case access.all == 0:
	case t.isSkipped && access.all&delayed == 0 && access.async == 0:
		skipped := access.filter(Read | formatted).replace(skippedRead).union(access.filter(written).replace(skippedWrite))
		return access.filter(^(Read | formatted | written)).union(skipped)
	case t.isDelayed:
		access.all |= delayed
	}
	return access
}

// isSelfAssignment reports whether source is target, resliced or appended to. Assigning it gives no
// other memory a pointer to the target's.
func (s *solver) isSelfAssignment(target, source ast.Expr) bool {
	var operand ast.Expr
	switch e := source.(type) {
	case *ast.SliceExpr:
		operand = e.X
	case *ast.CallExpr:
		if name, isName := e.Fun.(*ast.Ident); isName && name.Name == "append" && s.info.Types[name].IsBuiltin() {
			operand = e.Args[0]
		}
	}
	if operand == nil || s.analyzer.observation == nil || !hasMarks(s.summary.syntax) {
		return false
	}
	for node := range ast.Preorder(target) {
		switch n := node.(type) {
		case *ast.CallExpr, *ast.UnaryExpr: // two evaluations may differ
			return false
		case *ast.Ident:
			if s.info.Defs[n] != nil { // it shadows the operand
				return false
			}
		}
	}
	return s.summary.syntax.Syntax.GetText(target) == s.summary.syntax.Syntax.GetText(operand)
}
