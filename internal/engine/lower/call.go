package lower

import (
	"go/ast"
	"go/types"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/instrument"
)

var (
	pollStmt           = rt + ".Poll(); "
	checkAfterCallStmt = rt + ".CheckCancelAfterCall(); "
)

// callKind classifies a call by its callee.
type callKind int

const (
	// nonBlockingCall is a conversion, a built-in, or a library call that neither blocks nor invokes a callback.
	nonBlockingCall callKind = iota
	notebookCall
	libraryCall
	// dynamicCall is a call of a func value, or of a method of a notebook interface.
	dynamicCall
)

// IsIntercepted reports whether lowering replaces the library function fn, or wraps its callback
// arguments in rt.Guard.
func IsIntercepted(fn *types.Func) bool {
	return libmodel.Lookup(fn).Has(libmodel.Intercepted | libmodel.DetachesCallback)
}

func (e *emitter) classifyCall(call *ast.CallExpr) callKind {
	if typed := e.Info.Types[call.Fun]; typed.IsType() || typed.IsBuiltin() {
		return nonBlockingCall
	}
	if _, isLiteral := ast.Unparen(call.Fun).(*ast.FuncLit); isLiteral {
		return notebookCall
	}
	if e.yieldParams[check.FindCallee(e.Info, call)] {
		return nonBlockingCall // the body of the consuming loop checks for cancellation
	}
	switch fn, _ := check.FindCallee(e.Info, call).(*types.Func); {
	case fn == nil || fn.Pkg() == nil:
		return dynamicCall
	case e.Uses[fn] != nil:
		return notebookCall
	case fn.Pkg() == e.ns.Package():
		return dynamicCall
	case libmodel.Lookup(fn).Has(libmodel.NonBlocking) && !libmodel.Lookup(fn).Has(libmodel.DetachesCallback), libmodel.Searches.Contains(fn):
		return nonBlockingCall
	}
	return libraryCall
}

// mayCallBack reports whether body contains a library or dynamic call. Such a call can cause
// recursion that the static call graph omits, as in a String method that formats its receiver.
func (e *emitter) mayCallBack(body ast.Node) bool { return e.containsCall(body, libraryCall) }

// containsCall reports whether root has a call of minKind or a later kind, outside function literals.
// A range over a func is a dynamic call.
func (e *emitter) containsCall(root ast.Node, minKind callKind) (found bool) {
	ast.Inspect(root, func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		_, isLiteral := node.(*ast.FuncLit)
		found = found || (isCall && e.classifyCall(call) >= minKind) || e.isFuncRange(node)
		return !found && !isLiteral
	})
	return found
}

// mayBlock reports whether call may block without checking for cancellation.
func (e *emitter) mayBlock(call *ast.CallExpr) bool {
	kind := e.classifyCall(call)
	return kind == libraryCall || (kind == dynamicCall && ((e.isTopLevel && e.loopDepth == 0) || instrument.ReturnsError(e.Info, call)))
}

func (e *emitter) emitCall(call *ast.CallExpr) {
	callee := check.FindCallee(e.Info, call)
	if check.IsAssert(callee) && e.emitAssertion(call) {
		return
	}
	if def := e.Uses[callee]; def != nil && def.FuncDecl() != nil {
		if e.isInTracedCopy && e.isInstrumenting() {
			e.bindTracedCallee(call, def)
			e.copyNode(call)
			return
		}
		if e.canGuardCall(call, def) {
			e.emitGuardedCall(call, def)
			return
		}
		e.bindCallee(call, def)
	}
	if literal, ok := ast.Unparen(call.Fun).(*ast.FuncLit); ok {
		e.noWrap[literal] = true // invoked immediately, so it cannot outlive its caller
	}
	if fn, ok := callee.(*types.Func); ok && e.classifyCall(call) == libraryCall {
		e.prepareCallbacks(call, fn)
	}
	e.shareInterner(call)
	e.wrapRetriedCall(call)
	if e.mayCallYield(call) {
		e.printf("%s.AfterYield(%s, ", rt, frameHeader)
		defer e.write(")")
	}
	if wrapper := e.chooseResultWrapper(call); wrapper != "" {
		e.write(rt + "." + wrapper + "(")
		defer e.write(")")
	}
	if !e.emitContextLookup(call) && !e.emitRouteRegistration(call) {
		e.copyNode(call)
	}
}

// bindCallee binds call to the body of def, or to its slot in late-bound code.
func (e *emitter) bindCallee(call *ast.CallExpr, def *check.Def) {
	name := check.FindCalleeIdent(e.Info, call.Fun)
	e.recordReference(def, name)
	delete(e.replacements, name) // a guarded call emits its operands twice
	lateBound := e.lateBound && def.Slot != ""
	switch v := e.selectVariant(call, def); {
	case v != (variant{}) && !lateBound:
		e.replacements[name] = e.requireVariant(def, v)
	case !lateBound:
		e.replacements[name] = e.requireCallee(call, def)
	case def.Kind == check.Func && !def.IsGeneric():
		// A forwarder would add a stack frame visible to t.Helper and runtime.Caller.
		e.replacements[name] = e.formatCurrentFunc(def, e.requireDef(def))
	}
}

// canGuardCall reports whether call is a late-bound call in a loop that emitGuardedCall can emit. That
// adds a stack frame, which neither the callee nor the operands may be able to observe.
func (e *emitter) canGuardCall(call *ast.CallExpr, def *check.Def) bool {
	if !e.lateBound || e.loopDepth == 0 || e.inGuardedCall || e.noWrap[call] || def.Slot == "" || def.Err != nil || def.IsGeneric() {
		return false
	}
	for node := range ast.Preorder(call) {
		if _, isLiteral := node.(*ast.FuncLit); isLiteral {
			return false
		}
	}
	return e.ns.IsGlobalType(def.Object.Type()) && !check.CallsRecover(call) && !e.mayCallBack(call) && !e.newEmitter(&def.TypedSyntax, def.Symbol).mayCallBack(def.Node)
}

// emitGuardedCall emits a direct call, which can be inlined, with a late-bound call as the fallback
// for when def has been redefined.
func (e *emitter) emitGuardedCall(call *ast.CallExpr, def *check.Def) {
	sig, _ := def.Object.Type().(*types.Signature)
	var results []string
	returnKeyword := ""
	for result := range sig.Results().Variables() {
		results = append(results, e.requireAlias(e.formatType(result.Type())))
		returnKeyword = "return "
	}
	name := check.FindCalleeIdent(e.Info, call.Fun)
	e.printf("func() (%s) { if %s { %s", strings.Join(results, ", "), e.formatVersionGuard(def), returnKeyword)
	e.setPosition(call.Pos())
	e.replacements[name] = e.requireDef(def)
	e.copyNode(call)
	e.printf(" } else { %s", returnKeyword)
	e.setPosition(call.Pos())
	e.bindCallee(call, def)
	e.inGuardedCall = true
	e.copyNode(call)
	e.inGuardedCall = false
	e.write(" } }()")
	e.setPosition(call.End())
}

func (e *emitter) prepareCallbacks(call *ast.CallExpr, fn *types.Func) {
	model := libmodel.Lookup(fn)
	waitGroup, groupPrefix, groupSuffix := instrument.FormatWaitGroup(e.Info, rt, call)
	if e.replacements[waitGroup] != "" { // a go statement has saved it
		waitGroup = nil
	}
	if waitGroup != nil {
		e.wrappers[waitGroup] = [2]string{groupPrefix, groupSuffix}
	}
	for _, arg := range call.Args {
		if literal, ok := ast.Unparen(arg).(*ast.FuncLit); ok && !e.mayCallBack(literal.Body) {
			e.prologues[literal.Body] += checkAfterCallStmt
		}
		if model.Has(libmodel.DetachesCallback) && model.Has(libmodel.StartsGoroutines) {
			e.goOperands[ast.Unparen(arg)] = goArgument
		}
		if prefix, suffix := instrument.FormatGuard(e.Info, rt, fn, arg, e.isLocalVar); prefix != "" && waitGroup == nil {
			e.wrappers[arg] = [2]string{prefix, suffix}
		}
	}
}

// isLocalVar reports whether variable, which is not a field, is declared in a function or a block of the notebook.
func (e *emitter) isLocalVar(variable *types.Var) bool {
	return variable.Pkg() == e.ns.Package() && e.Uses[variable] == nil
}

// isGenericName reports whether expr names a generic function, whose type arguments may be inferred.
func (e *emitter) isGenericName(expr ast.Expr) bool {
	_, ok := e.Info.Instances[check.FindCalleeIdent(e.Info, expr)]
	return ok
}

// chooseResultWrapper returns the name of the rt function that checks for cancellation before the
// results of call are used, or "" if call is not wrapped.
func (e *emitter) chooseResultWrapper(call *ast.CallExpr) string {
	if e.noWrap[call] || !e.mayBlock(call) {
		return ""
	}
	switch typ := e.Info.TypeOf(call).Underlying().(type) {
	case *types.Signature:
		return "" // a wrapper would prevent the inlining of an iterator
	case *types.Tuple:
		if typ.Len() < 2 || typ.Len() > 4 {
			return ""
		}
		return "After" + strconv.Itoa(typ.Len())
	}
	return "After"
}

// emitPackageMember emits the qualified name of object, or its replacement if it is intercepted.
func (e *emitter) emitPackageMember(object types.Object) {
	if e.isTopLevel && libmodel.StdoutPrinters.Contains(object) {
		e.write(rt + "." + object.Name()) // it compiles faster
		return
	}
	name := e.requireImport(object.Pkg().Path()) + "." + check.GetImportedName(object)
	if fn, ok := object.(*types.Func); ok && libmodel.Lookup(fn).Has(libmodel.Intercepted) {
		e.printf("%s.Intercept(%q, %s)", rt, fn.FullName(), name)
		return
	}
	e.write(name)
}

// emitFatalMethod emits a replacement if n selects a method such as logger.Fatal. Otherwise it
// emits nothing and returns false.
func (e *emitter) emitFatalMethod(n *ast.SelectorExpr) bool {
	selection := e.Info.Selections[n]
	if selection == nil || selection.Kind() != types.MethodVal {
		return false
	}
	if fn, _ := selection.Obj().(*types.Func); !libmodel.Lookup(fn).Has(libmodel.LogsAndExits) {
		return false
	}
	address := ""
	if check.TakesAddress(selection) && e.Info.Types[n.X].Addressable() {
		address = "&"
	}
	e.printf("%s.Host.WrapLogger(%s%s).%s", rt, address, e.formatNode(n.X), n.Sel.Name)
	e.restoreLine(n)
	return true
}

// emitRouteRegistration emits a replacement if call registers a pattern with a ServeMux, which may be from an
// earlier cell. Otherwise it emits nothing and returns false.
func (e *emitter) emitRouteRegistration(call *ast.CallExpr) bool {
	selector, isSelector := call.Fun.(*ast.SelectorExpr)
	fn, _ := check.FindCallee(e.Info, call).(*types.Func)
	if !isSelector || !libmodel.RouteRegistrars.Contains(fn) || len(call.Args) != 2 {
		return false
	}
	if !types.Identical(e.Info.TypeOf(selector.X), fn.Signature().Recv().Type()) {
		return false
	}
	e.printf("%s.Intercept(%q, (*%s.ServeMux).%s)(%s, ", rt, fn.FullName(), e.requireImport("net/http"), fn.Name(), e.formatNode(selector.X))
	e.setPosition(call.Lparen + 1)
	e.copyRange(call.Lparen+1, call.End(), listChildren(call)[1:])
	return true
}
