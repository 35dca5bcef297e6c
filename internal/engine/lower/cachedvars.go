package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
)

// emitLoopWithCachedVars emits a top-level loop that caches notebook variables in locals, which the
// compiler can allocate to registers. The cache is write-through, so a panic loses no assignment. Of the
// other variables, it loads and checks the addresses once.
func (e *emitter) emitLoopWithCachedVars(loop ast.Stmt) {
	defs, uncached := e.listCacheableVars(loop)
	if len(defs)+len(uncached) == 0 || e.mayContainGoto() { // goto cannot jump into a block
		e.emit(loop)
		return
	}
	e.cachedVars = map[*check.Def]int{}
	e.varAddresses = map[*check.Def]string{}
	e.write("{ ")
	for i, def := range uncached {
		e.varAddresses[def] = makeTempName("address", i)
		e.printf("%s := &*%s; _ = %[1]s; ", e.varAddresses[def], e.requireDef(def))
	}
	for i, def := range defs {
		e.cachedVars[def] = i
		e.printf("%s, %s := *%s, %[3]s; _, _ = %[1]s, %[2]s; ", makeTempName("copy", i), makeTempName("home", i), e.requireDef(def))
	}
	e.emit(loop)
	e.write(" }")
	e.cachedVars = nil
	e.varAddresses = nil
}

// listCacheableVars returns the basic, slice, map and pointer variables in loop that only its own
// statements can modify, and the other notebook variables in loop.
func (e *emitter) listCacheableVars(loop ast.Stmt) (cacheable, remainingDefs []*check.Def) {
	var defs []*check.Def
	uncacheable := map[*check.Def]bool{}
	excludeTargets := func(stmts ...ast.Stmt) {
		for _, stmt := range stmts {
			for _, target := range check.ListAssignTargets(stmt) {
				uncacheable[e.findNotebookVar(target)] = true
			}
		}
	}
	for node := range ast.Preorder(loop) {
		switch n := node.(type) {
		case *ast.Ident:
			if def := e.findNotebookVar(n); def != nil && !slices.Contains(defs, def) {
				defs = append(defs, def)
			}
		case *ast.AssignStmt:
			if n.Tok == token.DEFINE { // a labeled := may assign to a variable of the cell
				excludeTargets(n)
			}
		case *ast.RangeStmt:
			excludeTargets(n)
		case *ast.ForStmt:
			excludeTargets(n.Init, n.Post)
		case *ast.IfStmt:
			excludeTargets(n.Init)
		case *ast.SwitchStmt:
			excludeTargets(n.Init)
		case *ast.TypeSwitchStmt:
			excludeTargets(n.Init)
		case *ast.CommClause:
			excludeTargets(n.Comm)
		}
	}
	for _, def := range defs {
		switch def.Object.Type().Underlying().(type) {
		case *types.Basic, *types.Slice, *types.Map, *types.Pointer:
			if !uncacheable[def] && !def.Storage.Escapes {
				cacheable = append(cacheable, def)
				continue
			}
		}
		remainingDefs = append(remainingDefs, def)
	}
	return cacheable, remainingDefs
}

// loadVarAddresses makes body load, at its entry, the addresses of the notebook variables that it uses in a loop, or
// assigns to and uses again. An access then takes one load, and the compiler can forward a store, as in a program.
func (e *emitter) loadVarAddresses(body *ast.BlockStmt) {
	var defs []*check.Def
	useCounts := map[*check.Def]int{}
	isAssigned := map[*check.Def]bool{}
	isInLoop := map[*check.Def]bool{}
	var loopEnd token.Pos
	ast.Inspect(body, func(node ast.Node) bool {
		for _, target := range check.ListAssignTargets(node) {
			isAssigned[e.findAssignedVar(target)] = true
		}
		switch n := node.(type) {
		case *ast.FuncLit:
			return false
		case *ast.ForStmt, *ast.RangeStmt:
			loopEnd = max(loopEnd, n.End())
		case *ast.Ident:
			if def := e.findNotebookVar(n); def != nil {
				if useCounts[def] == 0 {
					defs = append(defs, def)
				}
				useCounts[def]++
				isInLoop[def] = isInLoop[def] || n.Pos() < loopEnd
			}
		}
		return true
	})
	// A copy of a literal, which the compiler makes when it inlines the enclosing function, inlines no call.
	fn, isDeclared := e.findEnclosingItem(body).(*ast.FuncDecl)
	canInlineCalls := isDeclared && fn.Body == body
	e.varAddresses = map[*check.Def]string{}
	for _, def := range defs {
		if !isInLoop[def] && (!isAssigned[def] || useCounts[def] == 1) {
			continue
		}
		e.varAddresses[def] = makeTempName("address", len(e.varAddresses))
		e.prologues[body] += fmt.Sprintf("%s := %s; _ = %[1]s; ", e.varAddresses[def], e.requireDef(def))
		if canInlineCalls {
			e.prologues[body] += rt + ".OffsetAddressCost(); "
		}
	}
}

// findAssignedVar returns the notebook variable that target, or the operand of its selectors, names.
func (e *emitter) findAssignedVar(target ast.Expr) *check.Def {
	def := e.findNotebookVar(target)
	if selector, isSelector := target.(*ast.SelectorExpr); isSelector && def == nil {
		return e.findAssignedVar(selector.X)
	}
	return def
}

func (e *emitter) findNotebookVar(expr ast.Expr) *check.Def {
	if def := e.Uses[e.Info.Uses[check.FindCalleeIdent(e.Info, expr)]]; def != nil && def.Kind == check.Var {
		return def
	}
	return nil
}

// formatWriteBacks returns statements that store each cached variable that stmt assigns to.
func (e *emitter) formatWriteBacks(stmt ast.Stmt) (stores string) {
	for _, target := range check.ListAssignTargets(stmt) {
		if n, ok := e.cachedVars[e.findNotebookVar(target)]; ok {
			stores += fmt.Sprintf("; *%s = %s", makeTempName("home", n), makeTempName("copy", n))
		}
	}
	return stores
}
