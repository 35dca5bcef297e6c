package parse

import "go/ast"

// HasDeferOrReturn reports whether stmts contain a defer or return statement outside function
// literals. Moving such statements to another function would change their behavior.
func HasDeferOrReturn(stmts ...ast.Stmt) (found bool) {
	ast.Inspect(&ast.BlockStmt{List: stmts}, func(node ast.Node) bool {
		switch node.(type) {
		case *ast.DeferStmt, *ast.ReturnStmt:
			found = true
		case *ast.FuncLit:
			return false
		}
		return true
	})
	return found
}

// ListValueReturns returns the return statements with operands in stmts, outside function literals.
func ListValueReturns(stmts ...ast.Stmt) (returns []*ast.ReturnStmt) {
	ast.Inspect(&ast.BlockStmt{List: stmts}, func(node ast.Node) bool {
		if stmt, ok := node.(*ast.ReturnStmt); ok && len(stmt.Results) > 0 {
			returns = append(returns, stmt)
		}
		_, isLiteral := node.(*ast.FuncLit)
		return !isLiteral
	})
	return returns
}
