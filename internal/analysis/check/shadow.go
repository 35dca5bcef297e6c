package check

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// In a program, user := user{} and sum := sum(xs) shadow a name only in the rest of main. In a
// notebook they would also shadow it in a second execution of the cell, and in the functions that
// depend on it. So the type or function stays bound, the variable has a separate key, and the name
// resolves to the shadowed definition wherever a variable is invalid. Shadowed built-ins and
// packages resolve in the same way.

// shadowSuffix ends the key of a variable that shadows a type or function.
const shadowSuffix = "'"

func (d *Def) isShadowing() bool { return strings.HasSuffix(d.Key, shadowSuffix) }

// resolveShadowing returns the variable that shadows def, or def if there is none.
func (n *Namespace) resolveShadowing(def *Def) *Def {
	if def != nil && (def.Kind == Func || def.Kind == Type) {
		if variable := n.Get(def.Key + shadowSuffix); variable != nil {
			return variable
		}
	}
	return def
}

// findShadowedDef returns the type or function that def shadows, or nil.
func (n *Namespace) findShadowedDef(def *Def) *Def {
	if def == nil || !def.isShadowing() {
		return nil
	}
	return n.Get(strings.TrimSuffix(def.Key, shadowSuffix))
}

// removeShadowingVar unbinds the variable that shadows key, before key is rebound to another Kind.
func (n *Namespace) removeShadowingVar(key string) {
	if n.Get(key+shadowSuffix) != nil {
		n.defs[key+shadowSuffix] = nil
	}
}

// chooseVarKey returns the key for a variable that step declares. The variable shadows a type or
// function of the same name if its type or initializer refers to it, and otherwise replaces it.
func (r *checker) chooseVarKey(name string, typ types.Type, step Step) string {
	key := r.ns.makeKey(name)
	old := r.ns.Get(key)
	if old == nil || (old.Kind != Func && old.Kind != Type) {
		return key
	}
	keepsShadowed := r.ownDefs[old] || r.ns.resolveShadowing(old) != old
	r.encodeType(typ, func(dep *Def) string {
		keepsShadowed = keepsShadowed || dep.Key == key
		return ""
	})
	for _, value := range step.Values {
		keepsShadowed = keepsShadowed || slices.Contains(listFreeNames(value), name)
	}
	if keepsShadowed {
		return key + shadowSuffix
	}
	return key
}

// shadowsPackage reports whether def's type has none of members, so that they can only belong to a
// package of the same name.
func (r *checker) shadowsPackage(def *Def, members []string) bool {
	return def.Object != nil && !slices.ContainsFunc(members, func(member string) bool {
		found, _, _ := types.LookupFieldOrMethod(def.Object.Type(), true, r.ns.pkg, member)
		return found != nil
	})
}

// identRole is what one occurrence of a shadowing variable's name denotes.
type identRole int

const (
	roleVariable identRole = iota
	roleShadowedDef
	roleFieldName
)

// classifyIdents returns the role of each identifier in files that has variable's name but denotes
// something else. The result is empty unless an identifier denotes the shadowed definition.
func classifyIdents(variable *Def, shadowsType bool, files []declFile) map[*ast.Ident]identRole {
	roles := map[*ast.Ident]identRole{}
	usesShadowed := false
	markShadowed := func(name *ast.Ident, _ *ast.SelectorExpr) {
		if name.Name == variable.Name && !isLocal(name) {
			roles[name] = roleShadowedDef
			usesShadowed = true
		}
	}
	_, callable := variable.Object.Type().Underlying().(*types.Signature)
	for _, f := range files {
		for node := range ast.Preorder(f.decl) {
			for _, typ := range listTypeOperands(node) {
				if typ != nil {
					forEachFreeIdent(typ, markShadowed)
				}
			}
			if call, ok := node.(*ast.CallExpr); ok {
				switch name, ok := ast.Unparen(call.Fun).(*ast.Ident); {
				case ok && name.Name == variable.Name && !callable:
					markShadowed(name, nil)
				case ok && shadowsType && len(call.Args) > 0 && (name.Name == "new" || name.Name == "make"):
					if typ, ok := call.Args[0].(*ast.Ident); ok {
						markShadowed(typ, nil)
					}
				}
			}
			for _, name := range listFieldKeys(node) {
				roles[name] = roleFieldName
			}
		}
	}
	if !usesShadowed {
		clear(roles)
	}
	return roles
}

// listTypeOperands returns the children of node that must be types. An array length is a constant,
// so it cannot be a variable either.
func listTypeOperands(node ast.Node) []ast.Expr {
	switch n := node.(type) {
	case *ast.CompositeLit:
		return []ast.Expr{n.Type}
	case *ast.ArrayType, *ast.MapType, *ast.ChanType:
		typ, _ := n.(ast.Expr)
		return []ast.Expr{typ}
	case *ast.Field:
		return []ast.Expr{n.Type}
	case *ast.ValueSpec:
		return []ast.Expr{n.Type}
	case *ast.TypeSpec:
		return []ast.Expr{n.Type}
	case *ast.TypeAssertExpr:
		return []ast.Expr{n.Type}
	case *ast.TypeSwitchStmt:
		var cases []ast.Expr
		for _, stmt := range n.Body.List {
			clause, _ := stmt.(*ast.CaseClause)
			cases = append(cases, clause.List...)
		}
		return cases
	}
	return nil
}

// listFieldKeys returns the identifier keys of a composite literal that has no explicit map type.
func listFieldKeys(node ast.Node) (names []*ast.Ident) {
	literal, ok := node.(*ast.CompositeLit)
	if !ok {
		return nil
	}
	if _, isMap := literal.Type.(*ast.MapType); isMap {
		return nil
	}
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if name, ok := pair.Key.(*ast.Ident); ok {
				names = append(names, name)
			}
		}
	}
	return names
}
