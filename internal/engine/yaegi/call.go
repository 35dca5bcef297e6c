package yaegi

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/wire"
)

func (t *translator) translateCall(n *ast.CallExpr) []value {
	callee := check.FindCallee(t.info, n)
	switch typed := t.info.Types[n.Fun]; {
	case typed.IsType():
		return []value{t.translateConversion(n.Args[0], typed.Type)}
	case typed.IsBuiltin():
		return t.translateBuiltin(n, callee.Name())
	case check.IsAssert(callee):
		t.translateAssertion(n)
		return nil
	}
	before := t.pending
	fn, _ := callee.(*types.Func)
	sig, _ := t.info.TypeOf(n.Fun).Underlying().(*types.Signature)
	var function value
	var args []value
	if fn == nil {
		function = t.translateExpr(n.Fun)
	} else {
		t.checkCallable(n, fn)
		if fn.Signature().Recv() != nil {
			args = append(args, t.translateReceiver(n, fn))
		}
	}
	operandValues := t.translateExprList(n.Args)
	var argTypes, paramTypes []types.Type
	for _, arg := range slices.Concat(args, operandValues) {
		argTypes = append(argTypes, arg.typ)
	}
	args = append(args, t.convertArguments(n, sig, operandValues, fn != nil && libmodel.Lookup(fn).Has(libmodel.IgnoresTypeIdentity))...)
	for _, arg := range args {
		paramTypes = append(paramTypes, arg.typ)
	}
	t.HasDynamicCall = t.HasDynamicCall || fn == nil || (fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type()))
	if fn == nil {
		t.checkNil(n.Lparen, function)
	} else {
		function.text = t.bind(t.newFuncBinding(n, fn), newSignature(paramTypes, listTypes(sig.Results())))
	}
	t.recordCall(n.Pos(), before, t.computeCallEffect(n.Pos(), fn, argTypes))
	t.emitPosition(n.Lparen)
	var results []value
	for _, typ := range listTypes(sig.Results()) {
		if _, isFunc := typ.Underlying().(*types.Signature); isFunc { // yaegi discards such a result
			t.rejectf(n.Pos(), "a call that returns a function")
		}
		results = append(results, t.newTemporary(typ))
	}
	if libmodel.OpensReceiver(fn) {
		t.emit("TrackResource(%s)", args[0])
	}
	if len(results) == 0 {
		t.emit("%s(%s)", function, joinValues(args))
	} else {
		t.emit("%s = %s(%s)", joinValues(results), function, joinValues(args))
	}
	if libmodel.OpensResource(fn) {
		for _, result := range results {
			t.emit("TrackResource(%s)", result)
		}
	}
	// An abandoned call may return after cancellation, and the cell must then stop.
	t.emit("CheckCancelAfterCall()")
	return results
}

func joinValues(values []value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.text
	}
	return strings.Join(texts, ", ")
}

// checkCallable rejects fn if only compiled code can call it.
func (t *translator) checkCallable(n *ast.CallExpr, fn *types.Func) {
	sig := fn.Origin().Signature()
	switch {
	case sig.TypeParams().Len()+sig.RecvTypeParams().Len() > 0 && !libmodel.InterpretableGenerics.Contains(fn):
		t.rejectf(n.Pos(), "%s is generic", fn.Name())
	case libmodel.Lookup(fn).Has(libmodel.ObservesCaller):
		t.rejectf(n.Pos(), "%s may inspect the call stack", fn.FullName())
	case libmodel.ReturnsClosable(fn):
		t.rejectf(n.Pos(), "the result of %s may own a descriptor", fn.Name())
	case lower.IsIntercepted(fn) && !libmodel.InterpretableIntercepts.Contains(fn):
		t.rejectf(n.Pos(), "%s may end the cell or start a goroutine", fn.Name())
	}
}

func (t *translator) newFuncBinding(n *ast.CallExpr, fn *types.Func) wire.Binding {
	switch def := t.cell.Uses[fn]; {
	case def != nil:
		return wire.Binding{Kind: wire.NotebookFunc, Name: t.requireDef(def)}
	case fn.Signature().Recv() == nil:
		binding := t.newLibraryBinding(n.Pos(), wire.LibraryFunc, fn)
		if instance, ok := t.info.Instances[check.FindCalleeIdent(t.info, n.Fun)]; ok {
			binding.Name += "(" + instance.TypeArgs.At(0).String() + ")"
		}
		return binding
	case !fn.Exported():
		t.rejectf(n.Pos(), "the unexported interface method %s", fn.Name())
	}
	return wire.Binding{Kind: wire.Method, Name: fn.Name()}
}

// translateReceiver returns the receiver of the call n, converted to the type that fn declares.
func (t *translator) translateReceiver(n *ast.CallExpr, fn *types.Func) value {
	selector, _ := ast.Unparen(n.Fun).(*ast.SelectorExpr)
	selection := t.info.Selections[selector]
	if selection == nil || selection.Kind() != types.MethodVal {
		t.rejectf(n.Pos(), "a method expression")
	}
	path := selection.Index()
	v, shared := t.selectFieldPath(selector, path[:len(path)-1])
	needsPointer := isPointer(fn.Signature().Recv().Type())
	if needsPointer && !isPointer(v.typ) {
		return t.takeAddress(selector.X, v)
	}
	if !needsPointer {
		v, shared = t.dereferenceIfPointer(selector.Sel.Pos(), v, shared)
	}
	if types.IsInterface(v.typ) {
		t.checkNil(n.Lparen, v)
	}
	t.pending.readShared = t.pending.readShared || shared
	return v
}

// convertArguments converts operandValues to the parameter types of sig, and packs the variadic arguments.
func (t *translator) convertArguments(n *ast.CallExpr, sig *types.Signature, operandValues []value, inspectOnly bool) (args []value) {
	convertArg := t.convertImplicitly
	if inspectOnly {
		convertArg = t.convertUnchecked
	}
	params := listTypes(sig.Params())
	for i, param := range params {
		if sig.Variadic() && i == len(params)-1 && !n.Ellipsis.IsValid() {
			return append(args, t.packVariadic(param, operandValues[i:], convertArg))
		}
		args = append(args, convertArg(operandValues[i], param))
	}
	return args
}

// packVariadic makes a slice of values, which is nil if there are none.
func (t *translator) packVariadic(typ types.Type, values []value, convertArg func(value, types.Type) value) value {
	slice, _ := typ.Underlying().(*types.Slice)
	if len(values) == 0 {
		return t.newTemporary(slice)
	}
	packed := t.emitOperation(slice, "make(%s, %d)", t.formatTypeName(slice), len(values))
	for i, v := range values {
		t.emit("%s[%d] = %s", packed, i, convertArg(v, slice.Elem()))
	}
	return packed
}

func (t *translator) translateConversion(arg ast.Expr, typ types.Type) value {
	v := t.convertExplicitly(t.translateExpr(arg), typ)
	if types.Identical(typ.Underlying(), bytesType) && t.info.Types[arg].Value != nil {
		// In compiled code, the capacity of a constant converted to []byte equals its length.
		length := t.emitOperation(intType, "len(%s)", v)
		return t.emitOperation(typ, "%s[0:%s:%[2]s]", v, length)
	}
	return v
}
