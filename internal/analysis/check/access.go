package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// markCheckedVarAccess calls markVarAccess for all checked code.
func (r *checker) markCheckedVarAccess() {
	for _, def := range r.sourceDefs {
		if def.FuncDecl() != nil && def.Err == nil {
			markVarAccess(&def.TypedSyntax, def.Node)
		}
	}
	for _, spec := range r.hoisted {
		markVarAccess(&r.TypedSyntax, spec)
	}
	for _, stmt := range r.stmts {
		markVarAccess(&r.TypedSyntax, stmt)
	}
}

// markVarAccess sets Storage.Captured and Storage.Escapes for the variables that root refers to.
func markVarAccess(typed *TypedSyntax, root ast.Node) {
	getStorage := func(expr ast.Expr) *Storage {
		name := FindCalleeIdent(typed.Info, expr)
		if def := typed.Uses[typed.Info.Uses[name]]; def != nil && def.Storage != nil {
			return def.Storage
		}
		return &Storage{}
	}
	_, isFunc := root.(*ast.FuncDecl)
	var literalEnd token.Pos
	for node := range ast.Preorder(root) {
		inFunction := isFunc || node.Pos() < literalEnd
		switch n := node.(type) {
		case *ast.FuncLit:
			literalEnd = max(literalEnd, n.End())
		case *ast.Ident:
			getStorage(n).Captured = getStorage(n).Captured || inFunction
		case *ast.UnaryExpr:
			getStorage(n.X).Escapes = getStorage(n.X).Escapes || n.Op == token.AND
		case *ast.SelectorExpr:
			getStorage(n.X).Escapes = getStorage(n.X).Escapes || TakesAddress(typed.Info.Selections[n])
		}
		if inFunction {
			for _, target := range ListAssignTargets(node) {
				getStorage(target).Escapes = true
			}
		}
	}
}

// ListAssignTargets returns the expressions that a statement itself assigns to.
func ListAssignTargets(node ast.Node) []ast.Expr {
	switch n := node.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return slices.DeleteFunc([]ast.Expr{n.Key, n.Value}, func(e ast.Expr) bool { return e == nil })
	}
	return nil
}

// TakesAddress reports whether the selection x.m is shorthand for (&x).m.
func TakesAddress(selection *types.Selection) bool {
	if selection == nil || selection.Kind() != types.MethodVal {
		return false
	}
	method, _ := selection.Obj().(*types.Func)
	_, isPointer := selection.Recv().Underlying().(*types.Pointer)
	return HasPointerReceiver(method) && !isPointer
}
