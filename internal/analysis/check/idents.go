package check

import (
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/symbol"
)

// mangleName returns a substitute identifier for go/types. It is used for the last result, and for a
// name that denotes two objects in one cell.
func mangleName(name string) string { return symbol.Name(name) }

func manglePackageName(name string) string { return symbol.Name(name, "package") }

// forEachFreeIdent calls yield for each identifier in node that may refer to a package-level object.
// The second argument is the selector expression whose operand is that identifier, or nil.
func forEachFreeIdent(node ast.Node, yield func(*ast.Ident, *ast.SelectorExpr)) {
	var visit func(ast.Node) bool
	walkExprs := func(nodes ...ast.Expr) {
		for _, node := range nodes {
			if node != nil {
				ast.Inspect(node, visit)
			}
		}
	}
	walkTargets := func(targets ...ast.Expr) {
		for _, target := range targets {
			if name, ok := ast.Unparen(target).(*ast.Ident); !ok || !isBlank(name) {
				walkExprs(target)
			}
		}
	}
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Ident:
			yield(n, nil)
		case *ast.SelectorExpr:
			if name, ok := n.X.(*ast.Ident); ok {
				yield(name, n)
			} else {
				walkExprs(n.X)
			}
		case *ast.Field:
			walkExprs(n.Type)
		case *ast.ValueSpec:
			walkExprs(n.Type)
			walkExprs(n.Values...)
		case *ast.TypeSpec:
			if n.TypeParams != nil {
				ast.Inspect(n.TypeParams, visit)
			}
			walkExprs(n.Type)
		case *ast.FuncDecl:
			if n.Recv != nil {
				forEachFreeIdent(n.Recv, func(name *ast.Ident, _ *ast.SelectorExpr) { walkTargets(name) })
			}
			walkExprs(n.Type)
			if n.Body != nil {
				ast.Inspect(n.Body, visit)
			}
		case *ast.AssignStmt:
			if n.Tok == token.DEFINE || n.Tok == token.ASSIGN {
				walkTargets(n.Lhs...)
			} else {
				walkExprs(n.Lhs...)
			}
			walkExprs(n.Rhs...)
		case *ast.RangeStmt:
			walkTargets(n.Key, n.Value)
			walkExprs(n.X)
			ast.Inspect(n.Body, visit)
		case *ast.LabeledStmt:
			ast.Inspect(n.Stmt, visit)
		case *ast.BranchStmt:
		default:
			return true
		}
		return false
	}
	ast.Inspect(node, visit)
}

func listFreeNames(node ast.Node) []string {
	var names []string
	forEachFreeIdent(node, func(name *ast.Ident, _ *ast.SelectorExpr) { names = append(names, name.Name) })
	return names
}

// resolveName returns the definition that name denotes in the source of referrer, or in the cell's
// statements if referrer is nil.
func (r *checker) resolveName(referrer *Def, name string) *Def {
	if referrer != nil && referrer.source != nil && referrer.source.bindings != nil {
		return referrer.source.bindings[name]
	}
	if referrer != nil && referrer.source != nil && referrer.source.refs != nil {
		if key, ok := referrer.source.refs[name]; ok {
			return r.ns.Get(key)
		}
		return nil
	}
	def := r.ns.Lookup(name)
	if shadowed := r.ns.findShadowedDef(def); r.ownDefs[shadowed] {
		return shadowed
	}
	if r.IsProgram && !r.ownDefs[def] && types.Universe.Lookup(name) != nil {
		return nil
	}
	return def
}

// isLocal reports whether name is declared by an enclosing function or an earlier statement.
func isLocal(name *ast.Ident) bool {
	return name.Obj != nil // before type checking, only the parser's resolution is available
}
