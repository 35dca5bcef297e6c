package check

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
)

// Adding a method creates a new version of a type, with the same layout. Code that was compiled for the old
// version behaves identically on the new one, unless it depends on the type's identity: it converts the type to an
// interface, asserts it, or instantiates generic code with it. Def.CodeHash includes the method sets of only those
// types, so other code need not be compiled again.

// getCodeHash returns def.CodeHash, or the symbol if def has none.
func getCodeHash(def *Def) string { return cmp.Or(def.CodeHash, def.Symbol) }

// assignCodeHashes sets CodeHash for group, a strongly connected component of functions that have no symbols yet.
// It sets none if a member must be compiled again whenever its symbol changes.
func (r *checker) assignCodeHashes(group []*Def) {
	texts := make(map[*Def]string, len(group))
	for _, def := range group {
		if def.Err != nil || def.FuncDecl().Type.TypeParams != nil {
			return
		}
		parts := []string{hashFunction(def, getCodeHash)}
		sig, _ := def.Object.Type().(*types.Signature)
		isComplete := forEachIdentityUse(def.Info, def.FuncDecl().Body, sig.Results(), func(typ types.Type) {
			parts = append(parts, r.encodeType(typ, getSymbol))
		})
		if !isComplete {
			return
		}
		texts[def] = symbol.Hash(parts...)
	}
	graph.Hash(group, func(def *Def) string { return texts[def] }, func(def *Def, hash string) { def.CodeHash = hash })
}

// forEachIdentityUse calls visit for each type whose identity body depends on. results are those of its function.
// It stops, and reports false, at a construct that may depend on any type.
func forEachIdentityUse(info *types.Info, body *ast.BlockStmt, results *types.Tuple, visit func(types.Type)) (isComplete bool) {
	isComplete = true
	visitConversion := func(_ ast.Expr, source, target types.Type) {
		if source != nil && target != nil && types.IsInterface(target) && source != types.Typ[types.UntypedNil] && !types.Identical(source, target) {
			visit(source)
			visit(target)
		}
	}
	visitComparison := func(a, b ast.Expr) {
		visitConversion(a, info.TypeOf(a), info.TypeOf(b))
		visitConversion(b, info.TypeOf(b), info.TypeOf(a))
	}
	ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
		if !isComplete {
			return false
		}
		ForEachConversion(info, node, results, visitConversion)
		switch n := node.(type) {
		case *ast.TypeSpec: // the name of a local type derives from the function's symbol
			isComplete = false
		case *ast.RangeStmt: // an assignment may convert the iteration values
			isComplete = n.Tok != token.ASSIGN
		case *ast.FuncLit:
			// A stored closure of the old code would call its lifted literal, which is slower.
			_, isInCall := stack[len(stack)-1].(*ast.CallExpr)
			sig, _ := info.TypeOf(n).Underlying().(*types.Signature)
			isComplete = isInCall && forEachIdentityUse(info, n.Body, sig.Results(), visit)
			return false
		case *ast.Ident:
			isComplete = !IsAssert(info.Uses[n]) // an assertion formats its operands
			for _, typeArg := range ListTypeArgs(info, n) {
				visit(typeArg)
			}
		case *ast.BinaryExpr:
			visitComparison(n.X, n.Y)
		case *ast.TypeAssertExpr:
			visit(info.TypeOf(n.X))
			visit(info.TypeOf(n.Type))
		case *ast.CaseClause:
			valueSwitch, isValueSwitch := stack[len(stack)-2].(*ast.SwitchStmt)
			for _, expr := range n.List {
				if isValueSwitch {
					visitComparison(valueSwitch.Tag, expr)
				} else {
					visit(info.TypeOf(expr))
				}
			}
		}
		return true
	})
	return isComplete
}
