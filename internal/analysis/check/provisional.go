package check

import (
	"go/ast"
	"go/token"
	"maps"
	"slices"
)

// Types are checked before statements, but in arr := [3]int{}; type T [len(arr)]int the type needs
// that of a variable, and so does const n = len(arr). So the variable's declaration is also checked as a package-level var spec. That
// provisional definition has the same symbol as the final one, and is bound only while signatures
// are checked.

// listLengthDependencies returns the names on which array lengths and constants depend, transitively through
// the cell's constants and statements. Those of earlier cells count too.
func (r *checker) listLengthDependencies() map[string]bool {
	var worklist []string
	declaringNodes := map[string]ast.Node{}
	for _, decl := range r.Syntax.Decls {
		gen, ok := decl.(*ast.GenDecl)
		if !ok {
			fn, _ := decl.(*ast.FuncDecl)
			worklist = append(worklist, listLengthNames(fn.Type)...)
			continue
		}
		for _, name := range listSpecNames(gen) {
			declaringNodes[name.Name] = gen
		}
		if gen.Tok == token.CONST && r.dependsOnStatement(gen) && r.canDeclareEarly(listFreeNames(gen), gen) {
			for _, name := range listSpecNames(gen) {
				worklist = append(worklist, name.Name)
			}
		}
		if gen.Tok == token.TYPE {
			worklist = append(worklist, listLengthNames(gen)...)
		}
	}
	for _, stmt := range slices.Backward(r.stmts) {
		for _, name := range listDeclaredNames(stmt) {
			declaringNodes[name.Name] = stmt
			if len(r.listSignatureDependents(name.Name)) > 0 && r.canDeclareEarly([]string{name.Name}, nil) {
				worklist = append(worklist, name.Name)
			}
		}
	}
	names := map[string]bool{}
	for i := 0; i < len(worklist); i++ {
		if name := worklist[i]; !names[name] && declaringNodes[name] != nil {
			names[name] = true
			worklist = append(worklist, listFreeNames(declaringNodes[name])...)
		}
	}
	return names
}

// listLengthNames returns the free names in the array lengths of root.
func listLengthNames(root ast.Node) (names []string) {
	for node := range ast.Preorder(root) {
		if array, ok := node.(*ast.ArrayType); ok && array.Len != nil {
			names = append(names, listFreeNames(array.Len)...)
		}
	}
	return names
}

// canDeclareEarly reports whether a package-level declaration gives each of names the meaning that it has in
// user, which may be nil: at most one statement declares it, which precedes user and satisfies the same condition.
func (r *checker) canDeclareEarly(names []string, user ast.Node) bool {
	for _, name := range names {
		if !r.stmtNames[name] {
			continue
		}
		declarations := slices.DeleteFunc(slices.Clone(r.stmts), func(stmt ast.Stmt) bool {
			return !slices.ContainsFunc(listDeclaredNames(stmt), func(declared *ast.Ident) bool { return declared.Name == name })
		})
		if len(declarations) != 1 || (user != nil && r.Syntax.Offset(declarations[0].Pos()) >= r.Syntax.Offset(user.Pos())) {
			return false
		}
		for _, spec := range listVarSpecsOrDefine(declarations[0]) {
			if slices.ContainsFunc(spec.Values, func(value ast.Expr) bool { return !r.canDeclareEarly(listFreeNames(value), declarations[0]) }) {
				return false
			}
		}
	}
	return true
}

// listSignatureDependents returns the keys of the constants, types and signatures that refer to the variable name.
func (r *checker) listSignatureDependents(name string) []string {
	return slices.DeleteFunc(r.ns.listDependents(r.ns.makeKey(name)), func(key string) bool {
		def := r.ns.Get(key)
		return def == nil || def.source == nil || (def.FuncDecl() != nil && !slices.Contains(listFreeNames(def.FuncDecl().Type), name))
	})
}

// listResizedKeys returns the signature dependents of the variables that the cell declares before its signatures are checked.
func (r *checker) listResizedKeys() (keys []string) {
	for _, def := range r.hoistedVars {
		keys = append(keys, r.listSignatureDependents(def.Name)...)
	}
	for _, name := range slices.Sorted(maps.Keys(r.lengthDependencies)) {
		keys = append(keys, r.listSignatureDependents(name)...)
	}
	return keys
}

// listVarSpecsOrDefine is listVarSpecs, and also converts a short variable declaration.
func listVarSpecsOrDefine(stmt ast.Stmt) []*ast.ValueSpec {
	if assign, ok := stmt.(*ast.AssignStmt); ok {
		return []*ast.ValueSpec{{Names: listDefineTargets(stmt), Values: assign.Rhs}}
	}
	return listVarSpecs(stmt)
}

// bindProvisionalVars binds the first declaration of each variable in r.lengthDependencies, and returns
// the unchecked definitions.
func (r *checker) bindProvisionalVars() (defs []*Def) {
	for _, stmt := range r.stmts {
		for _, spec := range listVarSpecsOrDefine(stmt) {
			for _, name := range spec.Names {
				if r.lengthDependencies[name.Name] && r.ns.defs[r.ns.makeKey(name.Name)] == nil {
					def := r.newDef(Var, name)
					r.specByDef[def] = spec
					r.ns.defs[def.Key] = def
					defs = append(defs, def)
				}
			}
		}
	}
	return defs
}

func (r *checker) unbindProvisionalVars(defs []*Def) {
	for _, def := range defs {
		delete(r.ns.defs, def.Key)
		for _, name := range r.specByDef[def].Names {
			delete(r.Info.Defs, name)
		}
	}
}
