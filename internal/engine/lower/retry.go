package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// A library's registry panics when a cell that has filled it runs again. In such a run, each call of a package outside the
// standard library defers rt.Host.RetryCall, in the cell's statements and in a variant of each function that they call.

// wrapRetriedCall makes call retry after a panic, if it may be a registration.
func (e *emitter) wrapRetriedCall(call *ast.CallExpr) {
	// A deferred function may call recover, so it must have no wrapper.
	if !e.canRetryAt(call) || !e.mayRegister(call) || call == e.deferredCall || e.wrappers[call.Fun] != [2]string{} {
		return
	}
	sig, _ := e.Info.TypeOf(call.Fun).(*types.Signature)
	var params, args, results, resultNames []string
	for param := range sig.Params().Variables() {
		name := makeTempName("arg", len(args))
		if slice, isSlice := param.Type().(*types.Slice); isSlice && sig.Variadic() && len(args) == sig.Params().Len()-1 {
			params = append(params, name+" ..."+e.requireAlias(e.formatType(slice.Elem())))
			args = append(args, name+"...")
		} else {
			params = append(params, name+" "+e.requireAlias(e.formatType(param.Type())))
			args = append(args, name)
		}
	}
	for result := range sig.Results().Variables() {
		name := makeTempName("result", len(results))
		results = append(results, name+" "+e.requireAlias(e.formatType(result.Type())))
		resultNames = append(resultNames, name)
	}
	statement := fmt.Sprintf("callee(%s)", strings.Join(args, ", "))
	if len(results) > 0 {
		statement = strings.Join(resultNames, ", ") + " = " + statement
	}
	isBatch := sig.Variadic() && (call.Ellipsis.IsValid() || len(call.Args) > sig.Params().Len())
	body := fmt.Sprintf("defer %s.Host.RetryCall(%t, func() { %s }); %[3]s; return", rt, isBatch, statement)
	if isBatch {
		body = rt + ".Host.BeginBatchCall(); " + body
	}
	prefix := fmt.Sprintf("func(callee %s) %[1]s { return func(%s) (%s) { %s } }(",
		e.requireAlias(e.formatType(sig)), strings.Join(params, ", "), strings.Join(results, ", "), body)
	e.wrappers[call.Fun] = [2]string{prefix, ")"}
}

// mayRegister reports whether call calls a package outside the standard library, with a signature that a unit can name.
func (e *emitter) mayRegister(call *ast.CallExpr) bool {
	fn, _ := check.FindCallee(e.Info, call).(*types.Func)
	if fn == nil || !libmodel.IsLibrary(fn) || !isEditablePackage(fn.Pkg().Path()) {
		return false
	}
	_, isGlobal := e.makeInstanceKey([]types.Type{e.Info.TypeOf(call.Fun)})
	return isGlobal
}

// canRetryAt reports whether call is part of a run that retries. A call in a loop that has only numeric arguments is not,
// which keeps a computation fast.
func (e *emitter) canRetryAt(call *ast.CallExpr) bool {
	if !e.variant.retriesCalls || e.inStoredLiteral || e.isTransient {
		return false
	}
	return e.loopDepth == 0 || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !isNumeric(e.Info.TypeOf(arg)) })
}

// requireEntryFunc adds def, the func init or main of the cell, to the unit, and returns the name by which the cell calls it.
func (e *emitter) requireEntryFunc(def *check.Def) string {
	if e.variant.retriesCalls && e.reachesRegistration(def, map[*check.Def]bool{}) {
		return e.requireVariant(def, e.variant)
	}
	return e.requireDef(def)
}

// reachesRegistration reports whether def, or a function outside visited that it calls, has a call for which mayRegister is true.
func (u *unitBuilder) reachesRegistration(def *check.Def, visited map[*check.Def]bool) bool {
	if !CanHaveVariants(def) || visited[def] {
		return false
	}
	visited[def] = true
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	for node := range ast.Preorder(def.FuncDecl().Body) {
		if call, isCall := node.(*ast.CallExpr); isCall && (e.mayRegister(call) || u.reachesRegistration(e.Uses[check.FindCallee(e.Info, call)], visited)) {
			return true
		}
	}
	return false
}
