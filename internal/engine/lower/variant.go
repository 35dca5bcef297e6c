package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// A variant is a copy of a function that is specialized to a call, and omits instrumentation that the call
// does not need. The zero value selects the function itself.
type variant struct {
	// hasLocalResult is true if the caller does not store the func value that it returns, as in
	// range evens(n). That closure then has no version check and no capture list, and can be inlined.
	hasLocalResult bool
	// hasPollingParams is true if the iterators among its arguments check for cancellation themselves.
	hasPollingParams bool
	// hasBoundedParams is true if the func values among its arguments take bounded time. A loop that calls
	// one then needs no more polls than a loop that contains its body.
	hasBoundedParams bool
	// endsWithCell is true for a call from a test or timed code. Its loops need no late binding, which
	// would make their operands escape.
	endsWithCell bool
	// retriesCalls is true in a run that may repeat a registration; see wrapRetriedCall. It also applies to a cell's statements.
	retriesCalls bool
}

// selectVariant returns the variant of def for call, which is bound directly.
func (e *emitter) selectVariant(call *ast.CallExpr, def *check.Def) (v variant) {
	if def.Err != nil || def.Slot == "" {
		return v
	}
	if returnsFunc(def) && e.getFlow(call) == flowLocal {
		v.hasLocalResult = true
		v.hasPollingParams = e.hasPollingArguments(call)
	}
	v.hasBoundedParams = e.Debug == nil && e.callsParamInLoop(def) && e.hasBoundedArguments(call)
	v.endsWithCell = (e.isTransient || e.endsWithCell) && e.reachesLateBoundLoop(def)
	v.retriesCalls = e.canRetryAt(call) && e.reachesRegistration(def, map[*check.Def]bool{})
	if v != (variant{}) && declaresType(def) { // a variant could not share a local type
		return variant{}
	}
	return v
}

// callsParamInLoop reports whether a loop of def would take bounded time in each iteration, but for its calls of parameters.
func (u *unitBuilder) callsParamInLoop(def *check.Def) bool {
	sig, _ := def.Object.Type().(*types.Signature)
	if !slices.ContainsFunc(slices.Collect(sig.Params().Variables()), func(param *types.Var) bool { return check.HasCoreType[*types.Signature](param.Type()) }) {
		return false
	}
	plain := u.newEmitter(&def.TypedSyntax, def.Symbol)
	specialized := u.newEmitter(&def.TypedSyntax, def.Symbol)
	specialized.variant.hasBoundedParams = true
	for node := range ast.Preorder(def.FuncDecl().Body) {
		if body := getLoopBody(node); body != nil && specialized.isBoundedTime(body) && !plain.isBoundedTime(body) {
			return true
		}
	}
	return false
}

func returnsFunc(def *check.Def) bool {
	sig, _ := def.Object.Type().(*types.Signature)
	if sig.Results().Len() != 1 {
		return false
	}
	_, isFunc := sig.Results().At(0).Type().Underlying().(*types.Signature)
	return isFunc
}

// callsIteratorConstructor reports whether call calls a notebook function that returns a function literal.
func (e *emitter) callsIteratorConstructor(call *ast.CallExpr) bool {
	def := e.Uses[check.FindCallee(e.Info, call)]
	return def != nil && findReturnedLiteral(def) != nil
}

// findReturnedLiteral returns the function literal that the last statement of def returns, or nil if there is
// none that a variant can leave without instrumentation.
func findReturnedLiteral(def *check.Def) *ast.FuncLit {
	fn := def.FuncDecl()
	if fn == nil || def.Err != nil || def.Slot == "" || len(fn.Body.List) == 0 || declaresType(def) {
		return nil
	}
	last, isReturn := fn.Body.List[len(fn.Body.List)-1].(*ast.ReturnStmt)
	if !isReturn || len(last.Results) != 1 || len(fn.Type.Results.List[0].Names) > 0 {
		return nil
	}
	literal, _ := last.Results[0].(*ast.FuncLit)
	return literal
}

func declaresType(def *check.Def) bool {
	for node := range ast.Preorder(def.Node) {
		if _, isType := node.(*ast.TypeSpec); isType {
			return true
		}
	}
	return false
}

// reachesLateBoundLoop reports whether def, or a function that it calls, has an unbounded loop that calls
// a notebook function.
func (u *unitBuilder) reachesLateBoundLoop(def *check.Def) bool {
	found, isKnown := u.lateBoundLoops[def]
	if isKnown || def.Err != nil || def.HasTestingParam() {
		return found
	}
	u.lateBoundLoops[def] = false // the result for a cycle
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	ast.Inspect(def.FuncDecl().Body, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncLit, *ast.GoStmt:
			return false
		case *ast.ForStmt, *ast.RangeStmt:
			loop, _ := n.(ast.Stmt)
			found = found || (e.isUnboundedLoop(loop) && e.containsCall(loop, notebookCall))
		case *ast.CallExpr:
			callee := e.Uses[check.FindCallee(e.Info, n)]
			found = found || (callee != nil && callee.FuncDecl() != nil && u.reachesLateBoundLoop(callee))
		}
		return !found
	})
	u.lateBoundLoops[def] = found
	return found
}

// requireVariant adds def and its variant v to the unit, and returns the variant's name.
func (u *unitBuilder) requireVariant(def *check.Def, v variant) string {
	isPlain := u.debug.isInPlainCopy
	defer u.setPlainCopy(false)() // the function itself has no plain copy
	name := symbol.Name(symbol.Strip(u.requireDef(def)), "variant", u.getCodeName(def), fmt.Sprint(v, isPlain))
	u.addVariant(def, name, func(e *emitter) {
		e.debug.isInPlainCopy = isPlain
		e.variant = v
		e.endsWithCell = v.endsWithCell
	})
	return name
}

// addVariant adds a copy of the function def to the unit under name, unless it has that name. configure
// prepares the emitter of the copy.
func (u *unitBuilder) addVariant(def *check.Def, name string, configure func(*emitter)) {
	if u.variants[name] {
		return
	}
	u.variants[name] = true
	u.worklist = append(u.worklist, func() fragment {
		defer u.setPlainCopy(false)() // configure may set it
		e := u.newEmitter(&def.TypedSyntax, def.Symbol)
		configure(e)
		e.declareFunc(def, name)
		return fragment{def: def, text: e.out.String()}
	})
}

// CanHaveVariants reports whether a unit can declare copies of def under other names. A method without a slot cannot, since its name is
// part of its type.
func CanHaveVariants(def *check.Def) bool {
	if def == nil || def.FuncDecl() == nil || def.FuncDecl().Body == nil || def.Err != nil {
		return false
	}
	return def.Kind == check.Func || def.Slot != ""
}
