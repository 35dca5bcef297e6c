package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
)

// AssertOperands yields the operands of condition that a failed assertion prints, in source order. Each
// comes with the operand that it is compared with, or with nil if it is an argument of a call.
func AssertOperands(info *types.Info, condition ast.Expr) iter.Seq2[ast.Expr, ast.Expr] {
	return func(yield func(operand, other ast.Expr) bool) {
		visitAssertOperands(info, condition, func(operand, other ast.Expr) bool {
			typed := info.Types[operand]
			_, isTuple := typed.Type.(*types.Tuple)
			_, isFunc := typed.Type.Underlying().(*types.Signature)
			isPrinted := typed.Value == nil && !typed.IsNil() && !isTuple && (!isFunc || other != nil)
			return !isPrinted || yield(operand, other)
		})
	}
}

// visitAssertOperands descends through the logical operators of condition, until visit returns false.
func visitAssertOperands(info *types.Info, condition ast.Expr, visit func(operand, other ast.Expr) bool) bool {
	switch n := ast.Unparen(condition).(type) {
	case *ast.UnaryExpr:
		return n.Op != token.NOT || visitAssertOperands(info, n.X, visit)
	case *ast.BinaryExpr:
		if n.Op == token.LAND || n.Op == token.LOR {
			return visitAssertOperands(info, n.X, visit) && visitAssertOperands(info, n.Y, visit)
		}
		return visit(n.X, n.Y) && visit(n.Y, n.X)
	case *ast.CallExpr:
		for _, arg := range n.Args {
			if !info.Types[n.Fun].IsType() && !visit(arg, nil) {
				return false
			}
		}
	}
	return true
}
