package check

import (
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/parse"
)

// NewNestedScope is NewIsolatedScope in which the names of n stay visible even if n is an isolated scope.
func (n *Namespace) NewNestedScope(id string) *Namespace {
	nested := n.NewIsolatedScope(IsolatedScope{ID: id})
	if n.isolatedScope != nil {
		nested.isolatedScope = n.isolatedScope
	}
	return nested
}

// DeclareLocal adds to n, an isolated scope, a variable of type typ with the name of local, which is a
// variable of a function in syntax.
func (n *Namespace) DeclareLocal(syntax *parse.File, local *types.Var, typ types.Type) *Def {
	r := n.newChecker(syntax, Options{})
	// The key determines the storage, which must not be that of a variable that local hides.
	def := r.newVar(&ast.Ident{Name: local.Name(), NamePos: local.Pos()}, typ, "local:"+local.Name())
	n.defs[def.Key] = def
	n.defs[n.makeKey(def.Name)] = def
	return def
}

// IsGlobalType reports whether any cell can refer to typ: it has no type parameter, local type or
// inaccessible name.
func (n *Namespace) IsGlobalType(typ types.Type) bool {
	isGlobal := true
	_, isDenotable := n.FormatType(typ, func(name *types.TypeName) string {
		isGlobal = isGlobal && (name.Pkg() != n.pkg || n.LookupTypeDef(name) != nil)
		return ""
	})
	return isGlobal && isDenotable
}
