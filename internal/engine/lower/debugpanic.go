package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// A stop on a panic needs frames, which a plain copy lacks. So while a panic would be a stop, only code that cannot panic
// runs its plain copy. This file has that flow-insensitive analysis.

// calleeKey identifies a call of def. hasReceiver is true if the receiver is a pointer that cannot be nil.
type calleeKey struct {
	def         *check.Def
	hasReceiver bool
}

// mayFuncPanic is mayPanic for the body of key.def.
func (u *unitBuilder) mayFuncPanic(key calleeKey) bool {
	def := key.def
	if def.Recursive || !CanHaveVariants(def) {
		return true
	}
	mayPanic, isCached := u.debug.panickingFuncs[key]
	if isCached {
		return mayPanic
	}
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	fn := def.FuncDecl()
	var receiver types.Object
	if key.hasReceiver && len(fn.Recv.List[0].Names) > 0 {
		receiver = e.findObject(fn.Recv.List[0].Names[0])
	}
	if e.findMutableVars(fn)[receiver] {
		receiver = nil
	}
	mayPanic = e.mayPanic(fn.Body, receiver)
	u.debug.panickingFuncs[key] = mayPanic
	return mayPanic
}

// mayPanic reports whether root, which can have a plain copy, may panic. nonNil is a pointer that cannot be nil, or nil.
func (e *emitter) mayPanic(root ast.Node, nonNil types.Object) (found bool) {
	ast.Inspect(root, func(node ast.Node) bool {
		if expr, isExpr := node.(ast.Expr); isExpr && (e.Info.Types[expr].Value != nil || e.Info.Types[expr].IsType()) {
			return false
		}
		if call, isCall := node.(*ast.CallExpr); isCall {
			if _, isLiteral := call.Fun.(*ast.FuncLit); isLiteral { // its body is visited next
				return !found
			}
		}
		found = found || e.mayNodePanic(node, nonNil)
		return !found
	})
	return found
}

// mayNodePanic is mayPanic for the operation of node, without its children.
func (e *emitter) mayNodePanic(node ast.Node, nonNil types.Object) bool {
	mayBeNil := func(pointer ast.Expr) bool { return nonNil == nil || e.findObject(pointer) != nonNil }
	switch n := node.(type) {
	case *ast.SliceExpr, *ast.SendStmt:
		return true
	case *ast.CallExpr:
		return e.mayCalleePanic(n)
	case *ast.Ident: // an argument of an iterator
		def := e.Uses[e.Info.Uses[n]]
		return def != nil && def.Kind == check.Func && e.mayFuncPanic(calleeKey{def: def})
	case *ast.StarExpr:
		return mayBeNil(n.X)
	case *ast.SelectorExpr:
		selection := e.Info.Selections[n]
		if selection == nil || selection.Kind() == types.MethodExpr {
			return false
		}
		_, isPointer := selection.Recv().Underlying().(*types.Pointer)
		return (isPointer && mayBeNil(n.X)) || types.IsInterface(selection.Recv()) || (selection.Indirect() && len(selection.Index()) > 1)
	case *ast.IndexExpr:
		return e.mayIndexPanic(n)
	case *ast.TypeAssertExpr:
		_, hasTwoResults := e.Info.TypeOf(n).(*types.Tuple)
		return n.Type != nil && !hasTwoResults
	case *ast.CompositeLit:
		typ, isMap := check.GetCoreType(e.Info.TypeOf(n)).(*types.Map)
		return isMap && mayComparisonPanic(typ.Key())
	case *ast.BinaryExpr:
		return e.mayOperatorPanic(n.Op, n.X, n.Y)
	case *ast.SwitchStmt:
		return n.Tag != nil && mayComparisonPanic(e.Info.TypeOf(n.Tag))
	case *ast.RangeStmt:
		if _, isPointer := check.GetCoreType(e.Info.TypeOf(n.X)).(*types.Pointer); isPointer {
			return true
		}
	case *ast.AssignStmt:
		if e.mayOperatorPanic(n.Tok, n.Lhs[0], n.Rhs[0]) {
			return true
		}
	}
	// A map may be nil.
	return slices.ContainsFunc(check.ListAssignTargets(node), func(target ast.Expr) bool { return e.findMapElement(target) != nil })
}

// findMapElement returns expr if that indexes a map, and otherwise nil.
func (e *emitter) findMapElement(expr ast.Expr) *ast.IndexExpr {
	if element, isElement := ast.Unparen(expr).(*ast.IndexExpr); isElement && check.HasCoreType[*types.Map](e.Info.TypeOf(element.X)) {
		return element
	}
	return nil
}

// mayCalleePanic is mayPanic for call, without its operands.
func (e *emitter) mayCalleePanic(call *ast.CallExpr) bool {
	if typed := e.Info.Types[call.Fun]; typed.IsType() {
		_, isFromSlice := check.GetCoreType(e.Info.TypeOf(call.Args[0])).(*types.Slice)
		_, isToBasic := typed.Type.Underlying().(*types.Basic)
		return isFromSlice && !isToBasic // to an array, or a pointer to one
	}
	switch fn := check.FindCallee(e.Info, call).(type) {
	case *types.Builtin:
		return !slices.Contains([]string{"len", "cap", "min", "max", "new", "real", "imag", "complex", "append", "copy", "clear"}, fn.Name())
	case *types.Func:
		if def := e.Uses[fn]; def != nil {
			selection := e.Info.Selections[check.FindCalleeSelector(e.Info, call.Fun)]
			return e.mayFuncPanic(calleeKey{def, check.TakesAddress(selection) && !selection.Indirect()})
		}
		return !libmodel.NonPanickingFuncs.Contains(fn)
	case *types.Var: // in a copy, a parameter of an iterator, whose argument is analyzed where it is passed
		return false
	}
	return true
}

// mayOperatorPanic reports whether x op y can panic. op may be an assignment operator.
func (e *emitter) mayOperatorPanic(op token.Token, x, y ast.Expr) bool {
	hasInfo := func(expr ast.Expr, info types.BasicInfo) bool {
		basic, isBasic := e.Info.TypeOf(expr).Underlying().(*types.Basic)
		return isBasic && basic.Info()&info != 0
	}
	isConstant := e.Info.Types[y].Value != nil
	switch op {
	case token.QUO, token.REM, token.QUO_ASSIGN, token.REM_ASSIGN:
		return !isConstant && !hasInfo(y, types.IsFloat|types.IsComplex)
	case token.SHL, token.SHR, token.SHL_ASSIGN, token.SHR_ASSIGN:
		return !isConstant && !hasInfo(y, types.IsUnsigned)
	case token.EQL, token.NEQ:
		return !e.Info.Types[x].IsNil() && !e.Info.Types[y].IsNil() && (mayComparisonPanic(e.Info.TypeOf(x)) || mayComparisonPanic(e.Info.TypeOf(y)))
	}
	return false
}

func (e *emitter) mayIndexPanic(n *ast.IndexExpr) bool {
	switch typ := e.Info.TypeOf(n.X).Underlying().(type) {
	case *types.Signature:
		return false
	case *types.Map:
		return mayComparisonPanic(typ.Key())
	case *types.Array:
		return e.Info.Types[n.Index].Value == nil
	}
	return true
}

// mayComparisonPanic reports whether a value of typ can contain an interface, whose dynamic type may not be comparable.
func mayComparisonPanic(typ types.Type) bool {
	switch t := typ.Underlying().(type) {
	case *types.Interface:
		return true
	case *types.Array:
		return mayComparisonPanic(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return mayComparisonPanic(field.Type()) })
	}
	return false
}
