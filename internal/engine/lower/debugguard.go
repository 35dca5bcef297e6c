package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/symbol"
)

// Hooks would dominate the cost of a tight loop or a small function. So a body that takes a short time
// is emitted twice, and a guard selects the plain copy unless a statement in it or in a callee may have
// to stop. The plain copy calls plain copies of functions, which the compiler can inline.
//
// A stop on a panic needs frames, which a plain copy lacks. So a loop's body that can panic also has a traced copy, whose
// hooks test no flag. It calls traced copies of the functions that can panic.
//
// Likewise, a loop over an iterator is emitted a second time with a traced copy of the iterator, and plain copies of its
// arguments. Both copies of the loop have the hooks of its body, so a pause stops there.

// maxCopiedCallees limits the transitive callees of a plain copy. Its guard is registered with each of them, so
// the size of a unit would otherwise be quadratic in the depth of its calls.
const maxCopiedCallees = 12

// copyGuard describes an rt.CopyGuard. It is zero for code that has no copy.
type copyGuard struct {
	name     string
	mayPanic bool
}

// requireGuard declares the guard of body.
func (e *emitter) requireGuard(body *ast.BlockStmt) copyGuard {
	var callees []*check.Def
	if len(body.List) == 0 || !e.collectCopiedCallees(body, &callees) {
		return copyGuard{}
	}
	return e.declareGuard(body, callees, e.mayPanic(body, nil))
}

// requireIteratorGuard declares the guard of the iterator of loop. It describes the panics of the plain copies only.
func (e *emitter) requireIteratorGuard(loop *ast.RangeStmt) copyGuard {
	var callees []*check.Def
	if !e.collectCopiedIterator(loop.X, &callees) || !e.collectCopiedCallees(loop.Body, &callees) {
		return copyGuard{}
	}
	mayPanic := slices.ContainsFunc(e.listPlainArguments(loop), func(arg ast.Expr) bool { return e.mayPanic(arg, nil) })
	return e.declareGuard(loop, callees, mayPanic)
}

// listPlainArguments returns the func values that loop passes to its iterator constructor.
func (e *emitter) listPlainArguments(loop *ast.RangeStmt) []ast.Expr {
	call, _ := ast.Unparen(loop.X).(*ast.CallExpr)
	return slices.DeleteFunc(slices.Clone(call.Args), func(arg ast.Expr) bool { return !e.isFuncTyped(arg) })
}

// declareGuard declares the guard of node and callees.
func (e *emitter) declareGuard(node ast.Node, callees []*check.Def, mayPanic bool) copyGuard {
	if e.lateBound && len(callees) > 0 { // a callee may be a version that the guard does not cover
		return copyGuard{}
	}
	parts := []string{e.Syntax.Name, strconv.Itoa(e.Syntax.Offset(node.Pos())), strconv.Itoa(e.Syntax.Offset(node.End()))}
	for _, def := range callees {
		parts = append(parts, def.Symbol)
	}
	name := symbol.Name("guard", parts...)

	registration := ""
	hasAssertion := false
	addCode := func(typed *check.TypedSyntax, node ast.Node) {
		syntax := typed.Syntax
		registration += fmt.Sprintf("%s.Debugger.RegisterGuard(&%s, %q, %d, %d)\n",
			rt, name, GetSourceID(syntax.Source.Text), syntax.Position(node.Pos()).Line, syntax.Position(node.End()).Line)
		hasAssertion = hasAssertion || containsAssertion(typed.Info, node)
	}
	addCode(e.TypedSyntax, node)
	for _, def := range callees {
		addCode(&def.TypedSyntax, def.Node)
	}
	declaration := fmt.Sprintf("%svar %s = %s.CopyGuard{MayPanic: %t, HasAssertion: %t}", generatedDirective, name, rt, mayPanic, hasAssertion)
	e.requireRegistration(node.Pos(), name, declaration, registration)
	return copyGuard{name, mayPanic}
}

func containsAssertion(info *types.Info, root ast.Node) bool {
	return containsNode(root, func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		return isCall && check.IsAssert(check.FindCallee(info, call))
	})
}

// collectCopiedIterator is collectCopiedCallees for expr, if that calls an iterator constructor. The iterator
// can have loops, and can call the func values that the call passes.
func (e *emitter) collectCopiedIterator(expr ast.Expr, callees *[]*check.Def) bool {
	call, isCall := ast.Unparen(expr).(*ast.CallExpr)
	if !isCall || !e.callsIteratorConstructor(call) {
		return false
	}
	if selector := check.FindCalleeSelector(e.Info, call.Fun); selector != nil && !e.collectCopiedCallees(selector.X, callees) {
		return false
	}
	for _, arg := range call.Args {
		if !e.collectCopiedArgument(arg, callees) {
			return false
		}
	}
	def := e.Uses[check.FindCallee(e.Info, call)]
	*callees = append(*callees, def)
	return e.newEmitter(&def.TypedSyntax, def.Symbol).collectStaticCallees(def.FuncDecl().Body, def, callees)
}

// collectCopiedArgument is collectCopiedCallees for an argument of an iterator constructor.
func (e *emitter) collectCopiedArgument(arg ast.Expr, callees *[]*check.Def) bool {
	if !e.isFuncTyped(arg) {
		return e.collectCopiedCallees(arg, callees)
	}
	switch n := arg.(type) {
	case *ast.FuncLit:
		return e.collectCopiedCallees(n.Body, callees)
	case *ast.Ident:
		def := e.Uses[e.Info.Uses[n]]
		return def != nil && def.Kind == check.Func && !def.IsGeneric() && e.collectCopiedFunc(def, callees)
	case *ast.CallExpr:
		if libmodel.ContainerFuncs.Contains(check.FindCallee(e.Info, n)) {
			return !slices.ContainsFunc(n.Args, func(arg ast.Expr) bool { return e.isFuncTyped(arg) || !e.collectCopiedCallees(arg, callees) })
		}
	}
	return e.collectCopiedIterator(arg, callees)
}

func (e *emitter) isFuncTyped(expr ast.Expr) bool {
	typ := e.Info.TypeOf(expr)
	if typ == nil {
		return false
	}
	_, isFunc := check.GetCoreType(typ).(*types.Signature)
	return isFunc
}

// collectCopiedFunc is collectCopiedCallees for a call of def.
func (e *emitter) collectCopiedFunc(def *check.Def, callees *[]*check.Def) bool {
	if !CanHaveVariants(def) || def.Recursive {
		return false
	}
	if slices.Contains(*callees, def) {
		return true
	}
	*callees = append(*callees, def)
	return len(*callees) <= maxCopiedCallees && e.newEmitter(&def.TypedSyntax, def.Symbol).collectCopiedCallees(def.FuncDecl().Body, callees)
}

// collectCopiedCallees reports whether root can have a plain copy, and adds its transitive callees to
// callees. Its loops must be too short to check for cancellation.
func (e *emitter) collectCopiedCallees(root ast.Node, callees *[]*check.Def) bool {
	for node := range ast.Preorder(root) {
		if body := getLoopBody(node); body != nil && !e.isBoundedTimeLoop(node.(ast.Stmt), body) {
			return false
		}
	}
	return e.collectStaticCallees(root, nil, callees)
}

// collectStaticCallees is collectCopiedCallees without the bound on the loops of root. The copy must not block,
// call or create a func value, or declare a label or a type. It can defer a call if it is a whole function that cannot panic.
// If constructor is not nil, root is its body. That can create the iterator, which can call its parameter and those of
// constructor, but not store them.
func (e *emitter) collectStaticCallees(root ast.Node, constructor *check.Def, callees *[]*check.Def) bool {
	var iterator *ast.FuncLit
	if constructor != nil {
		iterator = findReturnedLiteral(constructor)
	}
	isParam := func(expr ast.Expr) bool {
		object := e.findObject(expr)
		return iterator != nil && object != nil && (containsPos(object.Pos(), iterator.Type) || containsPos(object.Pos(), constructor.FuncDecl().Type.Params))
	}
	called := map[*ast.Ident]bool{}
	deferred := map[ast.Expr]bool{}
	for node := range ast.Preorder(root) {
		switch n := node.(type) {
		case *ast.LabeledStmt, *ast.TypeSpec, *ast.SelectStmt, *ast.SendStmt, *ast.GoStmt:
			return false
		case *ast.DeferStmt:
			fn, isFunc := e.findEnclosingItem(n).(*ast.FuncDecl)
			if constructor != nil || !isFunc || fn.Body != root || e.mayPanic(root, nil) {
				return false
			}
			deferred[n.Call.Fun] = true
		case *ast.FuncLit:
			if n != iterator && !deferred[n] {
				return false
			}
		case *ast.RangeStmt:
			if e.isChannel(n.X) || (e.isFuncRange(n) && !isParam(n.X)) {
				return false
			}
			if name, isName := n.X.(*ast.Ident); isName {
				called[name] = true
			}
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return false
			}
		case *ast.CallExpr:
			if !isParam(n.Fun) && (e.classifyCall(n) > notebookCall || e.yieldParams[check.FindCallee(e.Info, n)]) {
				return false
			}
			called[check.FindCalleeIdent(e.Info, n.Fun)] = true
		case *ast.Ident:
			def := e.Uses[e.Info.Uses[n]]
			isFunc := def != nil && def.FuncDecl() != nil
			isFuncParam := e.Info.Uses[n] != nil && isParam(n) && e.isFuncTyped(n)
			if ((isFunc || isFuncParam) && !called[n]) || (isFunc && !e.collectCopiedFunc(def, callees)) {
				return false
			}
		}
	}
	return true
}

// setPlainCopy turns the instrumentation of the code that is emitted off or on, until restore is called.
func (u *unitBuilder) setPlainCopy(isPlain bool) (restore func()) {
	wasPlain := u.debug.isInPlainCopy
	u.debug.isInPlainCopy = isPlain
	return func() { u.debug.isInPlainCopy = wasPlain }
}

// fork returns an emitter with the output of e, which leaves e able to emit the same nodes again.
func (e *emitter) fork() *emitter {
	forked := *e
	forked.replacements = maps.Clone(e.replacements)
	forked.prologues = maps.Clone(e.prologues)
	forked.wrappers = maps.Clone(e.wrappers)
	forked.noWrap = maps.Clone(e.noWrap)
	return &forked
}

// emitPlainCopy emits the statements of body without instrumentation.
func (e *emitter) emitPlainCopy(body *ast.BlockStmt, block debugBlock) {
	defer e.setPlainCopy(true)()
	e.emitCondition(block.condition)
	forked := e.fork()
	if !block.isLoop { // the function pushes no frame
		forked.debugContext = debugContext{}
	}
	forked.emitBlockStatements(body)
}

// emitGuardedLoop emits loop with a traced copy of its iterator, and again for when guard rules that out.
func (e *emitter) emitGuardedLoop(loop *ast.RangeStmt, guard copyGuard) {
	traced := e.fork()
	traced.isInTracedCopy = true
	restore := e.setPlainCopy(true)
	for _, arg := range e.listPlainArguments(loop) {
		traced.replacements[arg] = traced.formatNode(arg)
	}
	restore()
	forked := e.fork()
	forked.replacements[loop.X] = traced.formatNode(loop.X)
	e.printf("if !%s.NeedsFrames.IsSet {", guard.name)
	e.setPosition(loop.Pos())
	forked.emitStatement(loop)
	e.write("} else {")
	e.setPosition(loop.Pos())
	e.emitStatement(loop)
	e.write("}")
	e.setPosition(loop.End())
}

// requirePlainCopy adds the function def without instrumentation to the unit, and returns its name.
func (u *unitBuilder) requirePlainCopy(def *check.Def) string {
	u.addVariant(def, def.Symbol, func(e *emitter) { e.debug.isInPlainCopy = true })
	return def.Symbol
}

// bindTracedCallee binds call, which is in a traced copy, to a copy of def.
func (e *emitter) bindTracedCallee(call *ast.CallExpr, def *check.Def) {
	if !e.mayCalleePanic(call) {
		defer e.setPlainCopy(true)()
		e.bindCallee(call, def)
		return
	}
	e.requireDef(def)
	def = e.defs[def.Symbol]
	v := e.selectVariant(call, def)
	name := symbol.Name(symbol.Strip(def.Symbol), "traced", def.Symbol, fmt.Sprint(v))
	e.addVariant(def, name, func(traced *emitter) {
		traced.isInTracedCopy = true
		traced.variant = v
		traced.endsWithCell = v.endsWithCell
	})
	e.replacements[check.FindCalleeIdent(e.Info, call.Fun)] = name
}
