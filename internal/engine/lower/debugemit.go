package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
)

// emitDebugStatement emits stmt with its hook. It returns false, and emits nothing, if stmt has none.
func (e *emitter) emitDebugStatement(stmt ast.Stmt) bool {
	var hook debugHook
	var iteratorGuard copyGuard
	if e.isInstrumenting() {
		body, _ := stmt.(*ast.BlockStmt)
		if block, ok := e.debug.blocks[body]; ok {
			e.emitDebugBlock(body, block)
			return true
		}
		hook = e.debug.hooks[stmt]
		iteratorGuard = e.debug.iteratorGuards[stmt]
		if loop, ok := stmt.(*ast.ForStmt); ok && e.debug.blocks[loop.Body].condition.expr != nil {
			e.replacements[loop.Cond] = fmt.Sprintf("/*line :%d:1*/", e.Syntax.Position(loop.Cond.End()).Line)
		}
	}
	returnStmt, isReturn := stmt.(*ast.ReturnStmt)
	isReturn = isReturn && e.popped != nil                           // also in the plain copy of a loop's body
	if hook.layout == nil && !isReturn && iteratorGuard.name == "" { // instrumentSteps has the hook of a cell's loop
		return false
	}
	if hook.isElseIf {
		e.write("{ ")
		defer e.write(" }")
	}
	e.write(e.formatHook(hook))
	defer e.setCurrentFrame(hook)()
	e.setPosition(stmt.Pos())
	e.declareCaptures(stmt)
	switch {
	case iteratorGuard.name != "" && !e.lateBound:
		e.emitGuardedLoop(stmt.(*ast.RangeStmt), iteratorGuard)
	case !isReturn:
		e.emitStatement(stmt)
	case hook.isLazy && len(hook.precondition.terms) == 0: // the compiler can then still inline a closure that it returns
		e.write("{ " + e.popped.formatPop(""))
		e.setPosition(stmt.Pos())
		e.emitStatement(stmt)
		e.write(" }")
	default:
		e.emitHookedReturn(returnStmt)
	}
	return true
}

// setCurrentFrame sets hasCurrentFrame for the code that hook precedes, until restore is called.
func (e *emitter) setCurrentFrame(hook debugHook) (restore func()) {
	hadCurrentFrame := e.hasCurrentFrame
	e.hasCurrentFrame = hook.layout != nil && !hook.isLazy
	return func() { e.hasCurrentFrame = hadCurrentFrame }
}

// emitDebugBlock emits the copies of body, and the test that selects one.
func (e *emitter) emitDebugBlock(body *ast.BlockStmt, block debugBlock) {
	e.write("{" + e.prologues[body])
	if !block.condition.isGuarded {
		e.emitCondition(block.condition)
		block.condition = debugCondition{}
	}
	guard := block.guard
	isNested := guard.name != "" || block.trailer.layout != nil
	switch {
	case guard.name == "" || (e.isInTracedCopy && guard.mayPanic):
	case e.isInTracedCopy:
		e.write("{")
		e.emitPlainCopy(body, block)
		e.write("}; " + e.formatHook(block.trailer))
		e.setPosition(body.Rbrace)
		e.write("}")
		return
	default:
		e.emitGuardedCopies(body, block)
	}
	if isNested {
		e.write("{")
	}
	e.emitHookedStatements(body, block)
	if isNested {
		e.write("}; " + e.formatHook(block.trailer))
	}
	e.setPosition(body.Rbrace)
	e.write("}")
}

// emitGuardedCopies emits the branches of an if statement that run the copies of body. It ends with the keyword else.
func (e *emitter) emitGuardedCopies(body *ast.BlockStmt, block debugBlock) {
	e.printf("if !%s.NeedsFrames.IsSet {", block.guard.name)
	e.emitPlainCopy(body, block)
	if block.guard.mayPanic && block.isLoop {
		e.printf("} else if !%s.NeedsHooks.IsSet {", block.guard.name)
		traced := e.fork()
		traced.isInTracedCopy = true
		traced.emitHookedStatements(body, block)
	}
	e.write("} else ")
}

func (e *emitter) emitHookedStatements(body *ast.BlockStmt, block debugBlock) {
	e.emitCondition(block.condition)
	e.write(block.prologue + e.formatHook(block.firstHook))
	e.emitBlockStatements(body)
	e.write(block.epilogue)
}

// emitCondition emits condition, if it is not zero, in the current copy.
func (e *emitter) emitCondition(condition debugCondition) {
	if condition.expr == nil {
		return
	}
	forked := e.fork()
	delete(forked.replacements, condition.expr)
	if e.isInstrumenting() {
		e.write(e.formatHook(condition.hook))
		forked.setCurrentFrame(condition.hook)
	}
	e.write("if !(")
	e.setPosition(condition.expr.Pos())
	forked.emit(condition.expr)
	e.write(") { break }; ")
}

func (e *emitter) emitBlockStatements(body *ast.BlockStmt) {
	e.setPosition(body.Lbrace + 1)
	e.copyRange(body.Lbrace+1, body.Rbrace, listChildren(body))
}

// mayCallYield reports whether call, in instrumented code, calls a func value that can be the body of a range loop.
func (e *emitter) mayCallYield(call *ast.CallExpr) bool {
	if !e.hasCurrentFrame || !e.isInstrumenting() || e.noWrap[call] || !e.Info.Types[call.Fun].IsValue() {
		return false
	}
	_, isDeclared := check.FindCallee(e.Info, call).(*types.Func)
	return !isDeclared && mayBeYield(e.Info.TypeOf(call.Fun))
}

// mayBeYield reports whether typ is the type of a func that can be the body of a range loop.
func mayBeYield(typ types.Type) bool {
	sig, ok := check.GetCoreType(typ).(*types.Signature)
	return ok && sig.Params().Len() <= 2 && sig.Results().Len() == 1 && types.Identical(sig.Results().At(0).Type(), types.Typ[types.Bool])
}

// formatResultType returns the type of a result of the enclosing function.
func (e *emitter) formatResultType(result *types.Var) string {
	if !e.ns.IsGlobalType(result.Type()) {
		return e.formatType(result.Type())
	}
	return e.requireAlias(e.formatType(result.Type()))
}

// formatResultVars declares the variables that emitHookedReturn assigns.
func (e *emitter) formatResultVars() (declarations string) {
	for i := range e.results.Len() {
		declarations += fmt.Sprintf("var %s %s; _ = %[1]s; ", makeTempName("returned", i), e.formatResultType(e.results.At(i)))
	}
	return declarations
}

// emitHookedReturn emits stmt with e.pop.
func (e *emitter) emitHookedReturn(stmt *ast.ReturnStmt) {
	var results []string
	e.write("{ ")
	if len(stmt.Results) > 0 {
		for i := range e.results.Len() {
			results = append(results, makeTempName("returned", i))
		}
		e.write(strings.Join(results, ", ") + " = ")
		e.emitExprList(stmt.Results)
		e.write("; ")
	}
	exit := "return " + strings.Join(results, ", ")
	e.write(e.popped.formatPop(exit) + exit + " }")
	e.setPosition(stmt.End())
}
