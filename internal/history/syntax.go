package history

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// StepNodes returns the syntax of step: its statement, or its targets and then its values.
func StepNodes(step check.Step) []ast.Node {
	if step.Stmt != nil {
		return []ast.Node{step.Stmt}
	}
	var nodes []ast.Node
	for _, target := range step.Targets {
		nodes = append(nodes, target)
	}
	for _, value := range step.Values {
		nodes = append(nodes, value)
	}
	return nodes
}

// StatementBlock returns the top-level statements of cell as one node.
func StatementBlock(cell *check.Cell) ast.Node { return &ast.BlockStmt{List: cell.Syntax.Stmts} }

// FindStrings returns the values of the constant string expressions under root.
func FindStrings(typed *check.TypedSyntax, root ast.Node) []string {
	var values []string
	for node := range ast.Preorder(root) {
		expr, isExpr := node.(ast.Expr)
		if !isExpr {
			continue
		}
		if value := typed.Info.Types[expr].Value; value != nil && value.Kind() == constant.String {
			values = append(values, constant.StringVal(value))
		}
	}
	return values
}

func findStepReferences(cell *check.Cell, step check.Step) []*check.Def {
	if step.Call != nil {
		return []*check.Def{step.Call}
	}
	return findReferences(cell, StepNodes(step)...)
}

// findReferences returns the notebook definitions that the identifiers under roots refer to.
func findReferences(cell *check.Cell, roots ...ast.Node) []*check.Def {
	var defs []*check.Def
	for _, root := range roots {
		for node := range ast.Preorder(root) {
			ident, isIdent := node.(*ast.Ident)
			if !isIdent {
				continue
			}
			if def := cell.Uses[cell.Info.ObjectOf(ident)]; def != nil {
				defs = append(defs, def)
			}
		}
	}
	return defs
}

// findAddressedVariables returns the base variables of the operands whose address the statements of
// cell take: with &, by slicing an array, or by calling a pointer method.
func findAddressedVariables(cell *check.Cell) []*check.Def {
	var defs []*check.Def
	for node := range ast.Preorder(StatementBlock(cell)) {
		var operand ast.Expr
		switch node := node.(type) {
		case *ast.UnaryExpr:
			if node.Op == token.AND {
				operand = node.X
			}
		case *ast.SliceExpr:
			if typ := cell.Info.TypeOf(node.X); typ != nil {
				if _, isArray := typ.Underlying().(*types.Array); isArray {
					operand = node.X
				}
			}
		case *ast.SelectorExpr:
			if check.TakesAddress(cell.Info.Selections[node]) {
				operand = node.X
			}
		}
		if def := cell.Uses[cell.Info.Uses[findBaseIdent(operand)]]; def != nil && def.Kind == check.Var {
			defs = append(defs, def)
		}
	}
	return defs
}

// findBaseIdent returns x for an expression such as x.f[i], and otherwise nil.
func findBaseIdent(expr ast.Expr) *ast.Ident {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return expr
	case *ast.SelectorExpr:
		return findBaseIdent(expr.X)
	case *ast.IndexExpr:
		return findBaseIdent(expr.X)
	}
	return nil
}

// findStoredClosureReferences returns the references in those function literals of cell that may
// outlive its statements.
func findStoredClosureReferences(cell *check.Cell) []*check.Def {
	var defs []*check.Def
	isTransient := map[ast.Expr]bool{}
	ast.Inspect(StatementBlock(cell), func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			isTransient[node.Fun] = true
			if callee, isFunc := check.FindCallee(cell.Info, node).(*types.Func); isFunc && !libmodel.Lookup(callee).RetainsArguments() {
				for _, argument := range node.Args {
					isTransient[argument] = true
				}
			}
		case *ast.FuncLit:
			if !isTransient[node] {
				defs = append(defs, findReferences(cell, node)...)
			}
			return isTransient[node]
		}
		return true
	})
	return defs
}

// findUncalledReferences returns the definitions that cell refers to only in closures that it
// assigns to variables and cannot call.
func findUncalledReferences(cell *check.Cell) map[*check.Def]bool {
	var stored, evaluated []*check.Def
	for _, step := range cell.Steps {
		isClosure := false
		if len(step.Values) == 1 {
			_, isClosure = step.Values[0].(*ast.FuncLit)
		}
		if isClosure {
			stored = append(stored, findStepReferences(cell, step)...)
		} else {
			evaluated = append(evaluated, findStepReferences(cell, step)...)
		}
	}
	if len(stored) == 0 {
		return nil
	}
	uncalled := map[*check.Def]bool{}
	for _, def := range graph.Reach(stored, (*check.Def).Dependencies) {
		uncalled[def] = true
	}
	for _, def := range graph.Reach(evaluated, (*check.Def).Dependencies) {
		if def.Kind == check.Var && effects.MayContainCallable(def.Object.Type()) {
			return nil
		}
		delete(uncalled, def)
	}
	return uncalled
}
