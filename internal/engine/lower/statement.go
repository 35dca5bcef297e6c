package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/instrument"
)

func (e *emitter) emitStatement(stmt ast.Stmt) {
	switch n := stmt.(type) {
	case *ast.BlockStmt:
		e.write("{" + e.prologues[n])
		e.copyRange(n.Lbrace+1, n.End(), listChildren(n))
	case *ast.CaseClause:
		e.emitClause(n, n.Colon, n.Body)
	case *ast.CommClause:
		e.prepareHeader(n, n.Comm)
		e.emitClause(n, n.Colon, n.Body)
	case *ast.IfStmt:
		e.prepareHeader(n.Body, n.Init)
		e.copyNode(n)
	case *ast.SwitchStmt:
		e.prepareSwitchHeader(n.Body, n.Init)
		e.copyNode(n)
	case *ast.TypeSwitchStmt:
		e.prepareSwitchHeader(n.Body, n.Init, n.Assign)
		e.copyNode(n)
	case *ast.ForStmt, *ast.RangeStmt:
		e.emitLoop(n)
	case *ast.GoStmt:
		e.emitGoStmt(n)
	case *ast.DeferStmt:
		e.noWrap[n.Call] = true
		e.deferredCall = n.Call
		e.copyNode(n)
	case *ast.LabeledStmt:
		if e.Unused[n.Label.Pos()] {
			e.replacements[n.Label] = "_"
		}
		e.copyNode(n)
	case *ast.BranchStmt:
		e.emitBranch(n)
	case *ast.ExprStmt:
		e.emitExprStmt(n)
	case *ast.ReturnStmt:
		if e.isTopLevel && len(n.Results) > 0 {
			e.printf("{ %s.Host.ReturnError(%s); return }", rt, e.formatNode(n.Results[0]))
		} else {
			e.copyNode(n)
		}
	default:
		e.copyNode(n)
		if !e.inHeader[n] {
			e.write(e.formatWriteBacks(n) + e.formatBlankUses("; ", n, ""))
		}
	}
}

// prepareHeader marks stmts as header statements, and adds uses of their unused variables to the
// prologue of body.
func (e *emitter) prepareHeader(body ast.Node, stmts ...ast.Stmt) {
	for _, stmt := range stmts {
		if stmt != nil {
			e.inHeader[stmt] = true
			e.prologues[body] += e.formatBlankUses("", stmt, "; ")
		}
	}
}

func (e *emitter) prepareSwitchHeader(body *ast.BlockStmt, stmts ...ast.Stmt) {
	if len(body.List) > 0 {
		e.prepareHeader(body.List[0], stmts...)
		return
	}
	e.prepareHeader(body, stmts...)
	if e.prologues[body] != "" {
		e.prologues[body] = "default: " + e.prologues[body]
	}
}

func (e *emitter) emitClause(clause ast.Node, colon token.Pos, body []ast.Stmt) {
	children := listChildren(clause)
	headerCount := len(children) - len(body)
	e.copyRange(clause.Pos(), colon+1, children[:headerCount])
	e.write(e.prologues[clause])
	e.copyRange(colon+1, clause.End(), children[headerCount:])
}

// formatBlankUses returns a blank assignment for each unused variable that stmt declares.
func (e *emitter) formatBlankUses(before string, stmt ast.Stmt, after string) (uses string) {
	if len(e.Unused) == 0 {
		return ""
	}
	names := check.ListAssignTargets(stmt)
	if decl, ok := stmt.(*ast.DeclStmt); ok {
		for _, child := range listChildren(decl.Decl) {
			if spec, ok := child.(*ast.ValueSpec); ok {
				for _, name := range spec.Names {
					names = append(names, name)
				}
			}
		}
	}
	for _, name := range names {
		if ident, ok := name.(*ast.Ident); ok && e.Unused[ident.Pos()] && ident.Name != "_" {
			uses += before + "_ = " + ident.Name + after
		}
	}
	return uses
}

func (e *emitter) emitBranch(n *ast.BranchStmt) {
	if n.Tok == token.GOTO { // goto may form a loop
		e.write("{ " + pollStmt)
		defer e.write(" }")
	}
	e.copyNode(n)
}

func (e *emitter) emitExprStmt(n *ast.ExprStmt) {
	call, ok := ast.Unparen(n.X).(*ast.CallExpr)
	if !ok || e.inHeader[n] || !e.mayBlock(call) {
		e.copyNode(n)
		return
	}
	e.noWrap[call] = true
	e.copyNode(n)
	e.write(instrument.FormatCheckAfterCall(e.Info, rt, call, func(mutex ast.Expr) string { return e.formatNode(mutex) }))
	e.restoreLine(n)
}

// emitGoStmt emits code that evaluates the function and its arguments, then starts the call in the
// current task group.
func (e *emitter) emitGoStmt(n *ast.GoStmt) {
	e.measured.startsGoroutines = true
	call := n.Call
	tempCount := 0
	saveOperand := func(operator string, expr ast.Expr, valueCount int) {
		temporaries := make([]string, valueCount)
		for i := range temporaries {
			temporaries[i] = makeTempName("go", tempCount)
			tempCount++
		}
		names := strings.Join(temporaries, ", ")
		e.setPosition(expr.Pos())
		e.printf("%s := %s%s; ", names, operator, e.formatOperand(expr))
		e.replacements[expr] = names
	}
	e.goOperands[ast.Unparen(call.Fun)] = goCallee
	for _, arg := range call.Args {
		e.goOperands[ast.Unparen(arg)] = goArgument
	}
	opening := "{ "
	closing := " }"
	if e.isTransient && e.loopDepth > 0 { // in a loop over b.Loop, the compiler would keep the temporaries on the heap
		opening = "func() { "
		closing = " }()"
	}
	e.write(opening)
	if callee := instrument.FindGoCallee(e.Info, call); callee.Operand != nil {
		saveOperand(callee.Operator, callee.Operand, 1)
		e.write(callee.FormatNilCheck(e.replacements[callee.Operand]))
	}
	for _, arg := range call.Args {
		if tuple, ok := e.Info.TypeOf(arg).(*types.Tuple); ok {
			saveOperand("", arg, tuple.Len())
		} else if !instrument.IsInvariant(e.Info, arg) {
			saveOperand("", arg, 1)
		}
	}
	e.setPosition(n.Pos())
	e.noWrap[call] = true
	prefix, suffix, omitsArguments := instrument.FormatGoStmt(e.Info, rt, call)
	started := ast.Expr(call)
	if omitsArguments {
		started = call.Fun
	}
	e.write(prefix)
	e.setPosition(call.Pos())
	e.write(e.formatNode(started) + suffix + closing)
	e.setPosition(n.End())
}

// formatOperand is formatTypedExpr with explicit type arguments for a generic method, which the
// compiler cannot infer once expr is outside its call.
func (e *emitter) formatOperand(expr ast.Expr) string {
	selector := check.FindCalleeSelector(e.Info, expr)
	if selector == nil || !e.isGenericName(selector) {
		return e.formatTypedExpr(expr)
	}
	var typeArgs []string
	for arg := range e.Info.Instances[selector.Sel].TypeArgs.Types() {
		typeArgs = append(typeArgs, e.formatType(arg))
	}
	return e.formatNode(selector) + formatTypeArgs(typeArgs)
}
