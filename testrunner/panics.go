package testrunner

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// canPanic reports whether the code under root, which is part of def, or a function that it refers to,
// has an operation that can cause a run-time panic. It does not inspect library code.
func canPanic(def *check.Def, root ast.Node) bool {
	var referenced []*check.Def
	for node := range ast.Preorder(root) {
		ident, _ := node.(*ast.Ident)
		if callee := def.Uses[def.Info.Uses[ident]]; callee != nil {
			referenced = append(referenced, callee)
		}
	}
	return hasCheckedOperation(def, root) || reachesFunc(referenced, func(callee *check.Def) bool { return hasCheckedOperation(callee, callee.Node) })
}

// hasCheckedOperation reports whether the code under root, which is part of def, has an operation that
// the runtime checks. A channel operation counts only if def closes a channel.
func hasCheckedOperation(def *check.Def, root ast.Node) bool {
	isDivision := func(operator token.Token, divisor ast.Expr) bool {
		return slices.Contains([]token.Token{token.QUO, token.REM, token.QUO_ASSIGN, token.REM_ASSIGN}, operator) && def.Info.Types[divisor].Value == nil
	}
	for node := range ast.Preorder(root) {
		isChecked := false
		switch node := node.(type) {
		case *ast.IndexExpr, *ast.SliceExpr, *ast.TypeAssertExpr:
			isChecked = true
		case *ast.StarExpr:
			isChecked = !def.Info.Types[node].IsType()
		case *ast.BinaryExpr:
			isChecked = isDivision(node.Op, node.Y)
		case *ast.AssignStmt:
			isChecked = isDivision(node.Tok, node.Rhs[0])
		case *ast.SelectorExpr:
			isChecked = mayDereferenceNil(def.Info.Selections[node])
		case *ast.SendStmt:
			isChecked = countCloseCalls(def) > 0
		case *ast.CallExpr:
			callee, _ := node.Fun.(*ast.Ident)
			_, isFuncValue := def.Info.Uses[callee].(*types.Var)
			isChecked = isFuncValue || (def.Info.Uses[callee] == types.Universe.Lookup("close") && countCloseCalls(def) > 1)
		}
		if isChecked {
			return true
		}
	}
	return false
}

// mayDereferenceNil reports whether selection, which may be nil, has a pointer or interface operand. It
// excepts the operands on which a goroutine commonly blocks or logs: contexts, timers and tests.
func mayDereferenceNil(selection *types.Selection) bool {
	if selection == nil {
		return false
	}
	if libmodel.NonNilSelections.Contains(selection.Obj()) {
		return false
	}
	_, isPointer := selection.Recv().Underlying().(*types.Pointer)
	return isPointer || types.IsInterface(selection.Recv())
}

func countCloseCalls(def *check.Def) (count int) {
	for node := range ast.Preorder(def.Node) {
		if ident, isIdent := node.(*ast.Ident); isIdent && def.Info.Uses[ident] == types.Universe.Lookup("close") {
			count++
		}
	}
	return count
}
