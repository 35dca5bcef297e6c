package check

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/graph"
)

// checkSignatures checks pending without function bodies, and sets each Def.Object. It checks the
// strongly connected components of the dependency graph in topological order.
func (r *checker) checkSignatures(pending []*Def) {
	for _, def := range pending {
		if r.ownDefs[def] && def.source != nil && def.source.imports == nil {
			def.source.imports = append([]importBinding{}, r.collectImports(def.Node, true)...)
		}
	}
	if r.keepObjects(pending) {
		return
	}
	defGroups := map[any][]*Def{} // the constants of a group, the variables of a spec, a type's methods
	for _, def := range pending {
		if r.migratingVars[def] {
			continue
		}
		if def.Kind == Method {
			defGroups[def.source.receiver] = append(defGroups[def.source.receiver], def)
		} else {
			defGroups[r.getDeclNode(def)] = append(defGroups[r.getDeclNode(def)], def)
		}
	}
	groups := graph.Components(pending, func(def *Def) (deps []*Def) {
		if r.migratingVars[def] {
			for _, key := range def.listReferencedKeys() {
				deps = append(deps, r.ns.Get(key))
			}
			return deps
		}
		// A group's first member is the hub of a star, so that the edge count is linear in the
		// group's size.
		if group := defGroups[r.getDeclNode(def)]; len(group) > 0 {
			if group[0] != def {
				return group[:1]
			}
			deps = slices.Clone(group)
		}
		forEachFreeIdent(r.buildSignatureDecl(def), func(name *ast.Ident, selector *ast.SelectorExpr) {
			resolved := r.resolveName(def, name.Name)
			deps = append(deps, resolved, r.ns.findShadowedDef(resolved))
			if selector != nil && name.Name == CellPath {
				deps = append(deps, r.resolveName(def, selector.Sel.Name))
			}
		})
		if def.Kind == Method {
			deps = append(deps, r.ns.Get(def.source.receiver))
		}
		return append(deps, defGroups[def.Key]...)
	})
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b *Def) int { return cmp.Compare(a.Pos, b.Pos) })
		r.checkComponent(slices.DeleteFunc(slices.Clone(group), func(def *Def) bool { return r.migratingVars[def] }))
		for _, def := range group {
			if r.migratingVars[def] {
				r.migrateVar(def)
			}
		}
	}
}

func (r *checker) getDeclNode(def *Def) ast.Node {
	if def.Kind == Var {
		return r.specByDef[def]
	}
	return def.Node
}

// emptyBody is a stub function body. It is a terminating statement, so it is valid for any result
// list.
var emptyBody = &ast.BlockStmt{List: []ast.Stmt{&ast.ForStmt{Body: &ast.BlockStmt{}}}}

func (r *checker) buildSignatureDecl(def *Def) ast.Decl {
	switch node := r.getDeclNode(def).(type) {
	case *ast.FuncDecl:
		signature := *node
		signature.Body = emptyBody
		return &signature
	case *ast.TypeSpec:
		return &ast.GenDecl{TokPos: node.Pos(), Tok: token.TYPE, Specs: []ast.Spec{node}}
	case *ast.ValueSpec:
		return &ast.GenDecl{TokPos: node.Pos(), Tok: token.VAR, Specs: []ast.Spec{node}}
	case *ast.GenDecl:
		return r.blankRedefinedConsts(def, node)
	}
	return nil
}

// blankRedefinedConsts returns group with a blank identifier for each constant that was redefined
// elsewhere or needs no new check.
func (r *checker) blankRedefinedConsts(def *Def, group *ast.GenDecl) ast.Decl {
	if r.ownDefs[def] {
		return group
	}
	prefix := def.Key[:len(def.Key)-len(def.Name)]
	filtered := *group
	filtered.Specs = nil
	for _, spec := range group.Specs {
		value := *spec.(*ast.ValueSpec) // a const declaration has no other specs
		value.Names = slices.Clone(value.Names)
		for i, name := range value.Names {
			if current := r.ns.defs[prefix+name.Name]; current == nil || current.Node != group {
				value.Names[i] = &ast.Ident{Name: "_", NamePos: name.Pos()}
			}
		}
		filtered.Specs = append(filtered.Specs, &value)
	}
	return &filtered
}

// checkComponent checks a group of mutually dependent signatures. If a definition from an earlier
// cell has an error, it is marked invalid and the others are checked again without it.
func (r *checker) checkComponent(group []*Def) {
	if len(group) == 0 {
		return
	}
	var files []declFile
	declared := map[string]bool{}
	addedNodes := map[ast.Node]bool{}
	for _, def := range group {
		declared[def.Name] = def.Name != "_"
	}
	for _, def := range group {
		if node := r.getDeclNode(def); !addedNodes[node] {
			addedNodes[node] = true
			files = append(files, declFile{decl: parenthesizeTypeName(r.buildSignatureDecl(def), declared), imports: r.getDefImports(def), referrer: def})
		}
	}
	errs := r.checkFiles(r.Info, declared, files...)
	validDefs := slices.DeleteFunc(slices.Clone(group), func(def *Def) bool {
		node := r.getDeclNode(def)
		errorIndex := slices.IndexFunc(errs, func(e types.Error) bool { return node.Pos() <= e.Pos && e.Pos < node.End() })
		if errorIndex >= 0 && !r.ownDefs[def] {
			r.invalidateDef(def, errs[errorIndex])
		}
		return def.Err != nil
	})
	if len(validDefs) < len(group) {
		r.checkComponent(validDefs)
		return
	}
	r.reportErrors(errs)
	objects := map[token.Pos]types.Object{}
	for _, f := range files {
		for _, name := range listDeclNames(f.decl) {
			objects[name.Pos()] = r.Info.Defs[name]
		}
	}
	for _, def := range group {
		if object := objects[def.Pos]; object != nil {
			r.setObject(def, object)
		}
	}
	r.assignTypeSymbols(group)
	for _, def := range group {
		if def.Object != nil && (def.Kind == Var || def.Kind == Const) {
			r.assignValueSymbol(def)
		}
	}
}

// parenthesizeTypeName rewrites "type A B" as "type A (B)" if an earlier pass checked B. The cycle
// detection of go/types follows an unparenthesized name, and requires the source of its declaration.
func parenthesizeTypeName(signature ast.Decl, declared map[string]bool) ast.Decl {
	if gen, ok := signature.(*ast.GenDecl); ok && gen.Tok == token.TYPE {
		spec, _ := gen.Specs[0].(*ast.TypeSpec)
		if name, ok := spec.Type.(*ast.Ident); ok && !declared[name.Name] {
			copied := *spec
			copied.Type = &ast.ParenExpr{Lparen: name.Pos(), X: name, Rparen: name.End() - 1}
			return &ast.GenDecl{TokPos: gen.TokPos, Tok: token.TYPE, Specs: []ast.Spec{&copied}}
		}
	}
	return signature
}

func (r *checker) getDefImports(def *Def) []importBinding {
	if def.source != nil {
		return def.source.imports
	}
	return r.collectImports(r.specByDef[def], false)
}

func listDeclNames(decl ast.Decl) []*ast.Ident {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		return []*ast.Ident{decl.Name}
	case *ast.GenDecl:
		if spec, ok := decl.Specs[0].(*ast.TypeSpec); ok {
			return []*ast.Ident{spec.Name}
		}
		return listSpecNames(decl)
	}
	return nil
}

// checkBodies checks each function body under the blank identifier, so that the pass declares
// nothing.
func (r *checker) checkBodies() {
	for _, def := range r.sourceDefs {
		fn := def.FuncDecl()
		if fn == nil || def.Err != nil || r.keepBody(def) {
			continue
		}
		if fn.Body == nil { // go/types accepts this, because the body could be in assembly
			r.errorf(fn.Name.Pos(), "missing function body")
			continue
		}
		blank := *fn
		blank.Name = &ast.Ident{Name: "_", NamePos: fn.Name.Pos()}
		errs := r.checkFiles(r.Info, nil, declFile{decl: &blank, imports: def.source.imports, referrer: def})
		if r.ownDefs[def] {
			r.reportErrors(errs)
		} else if len(errs) > 0 {
			r.invalidateDef(def, errs[0])
		}
	}
}
