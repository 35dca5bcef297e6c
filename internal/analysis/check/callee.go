package check

import (
	"go/ast"
	"go/types"
	"slices"
)

// FindCallee returns the function, method, built-in, variable or type that a call names, or nil.
func FindCallee(info *types.Info, call *ast.CallExpr) types.Object {
	if name := FindCalleeIdent(info, call.Fun); name != nil {
		return info.Uses[name]
	}
	return nil
}

// FindCalleeIdent returns the identifier in f, p.f, x.f and their instantiations, or nil.
func FindCalleeIdent(info *types.Info, fun ast.Expr) *ast.Ident {
	switch fun := stripTypeArgs(info, fun).(type) {
	case *ast.Ident:
		return fun
	case *ast.SelectorExpr:
		return fun.Sel
	}
	return nil
}

// FindCalleeSelector returns the selector in x.f and its instantiations, or nil.
func FindCalleeSelector(info *types.Info, fun ast.Expr) *ast.SelectorExpr {
	selector, _ := stripTypeArgs(info, fun).(*ast.SelectorExpr)
	return selector
}

// stripTypeArgs returns expr without its parentheses and explicit type arguments.
func stripTypeArgs(info *types.Info, expr ast.Expr) ast.Expr {
	expr = ast.Unparen(expr)
	var operand ast.Expr
	switch index := expr.(type) {
	case *ast.IndexExpr:
		operand = ast.Unparen(index.X)
	case *ast.IndexListExpr:
		operand = ast.Unparen(index.X)
	}
	name, _ := operand.(*ast.Ident)
	if selector, ok := operand.(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	if _, isInstance := info.Instances[name]; isInstance {
		return operand
	}
	return expr
}

// ListTypeArgs returns the type arguments of the function, method or type that name refers to.
// For a method, those of its receiver come first.
func ListTypeArgs(info *types.Info, name *ast.Ident) []types.Type {
	var args []types.Type
	if fn, ok := info.Uses[name].(*types.Func); ok && fn.Signature().Recv() != nil {
		receiver := types.Unalias(fn.Signature().Recv().Type())
		if pointer, ok := receiver.(*types.Pointer); ok {
			receiver = types.Unalias(pointer.Elem())
		}
		if named, ok := receiver.(*types.Named); ok {
			args = slices.Collect(named.TypeArgs().Types())
		}
	}
	return slices.AppendSeq(args, info.Instances[name].TypeArgs.Types())
}

// CallsRecover reports whether body calls recover, outside its function literals.
func CallsRecover(body ast.Node) (found bool) {
	ast.Inspect(body, func(node ast.Node) bool {
		name, isName := node.(*ast.Ident)
		_, isLiteral := node.(*ast.FuncLit)
		found = found || (isName && name.Name == "recover")
		return !isLiteral
	})
	return found
}
