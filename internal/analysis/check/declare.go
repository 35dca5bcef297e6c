package check

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// cellItems partitions a cell's top-level items by the phase that checks them.
type cellItems struct {
	decls []ast.Decl
	// hoisted are the var specs before the first statement. They have package scope, as in a
	// program: they may refer to later specs, and are initialized in dependency order.
	hoisted     []*ast.ValueSpec
	hoistedVars []*Def
	specByDef   map[*Def]*ast.ValueSpec
	stmts       []ast.Stmt
	// stmtNames are the names that stmts declare.
	stmtNames map[string]bool
	// lengthDependencies are the names that array lengths and constants depend on.
	lengthDependencies map[string]bool
	inits              []*Def
}

func (r *checker) classifyItems() {
	syntax := r.Syntax
	r.stmts = slices.Clone(syntax.Stmts)
	r.stmtNames = map[string]bool{}
	r.specByDef = map[*Def]*ast.ValueSpec{}
	r.IsProgram = slices.ContainsFunc(syntax.Decls, isMain) && !slices.ContainsFunc(r.stmts, callsMain)
	for _, group := range syntax.Comments {
		for _, comment := range group.List {
			if strings.HasPrefix(comment.Text, "//go:embed ") { // ignoring it would leave the variable empty
				r.errorf(comment.Pos(), "//go:embed is not supported in a cell, which has no package directory; read the file with os.ReadFile")
			}
		}
	}
	r.hoistVars()
	for _, stmt := range r.stmts {
		for _, name := range listDeclaredNames(stmt) {
			r.stmtNames[name.Name] = true
		}
	}
	r.lengthDependencies = r.listLengthDependencies()
	for _, decl := range syntax.Decls {
		if gen, ok := decl.(*ast.GenDecl); ok && gen.Tok == token.CONST && r.dependsOnStatement(gen) {
			r.stmts = append(r.stmts, &ast.DeclStmt{Decl: gen})
			for _, name := range listSpecNames(gen) {
				r.stmtNames[name.Name] = true
			}
		} else {
			r.decls = append(r.decls, decl)
		}
	}
	slices.SortStableFunc(r.stmts, func(a, b ast.Stmt) int {
		return cmp.Compare(syntax.Offset(a.Pos()), syntax.Offset(b.Pos()))
	})
}

func isMain(decl ast.Decl) bool {
	fn, ok := decl.(*ast.FuncDecl)
	return ok && fn.Recv == nil && fn.Name.Name == "main"
}

func callsMain(stmt ast.Stmt) bool {
	_, isDecl := stmt.(*ast.DeclStmt)
	return !isDecl && slices.Contains(listFreeNames(stmt), "main")
}

// dependsOnStatement reports whether gen refers to a name that a statement declares, as in const n =
// len(array). That statement must be checked first.
func (r *checker) dependsOnStatement(gen *ast.GenDecl) bool {
	declaredNames := listSpecNames(gen)
	if slices.ContainsFunc(declaredNames, func(name *ast.Ident) bool { return r.lengthDependencies[name.Name] }) {
		return false // it is checked against provisional variables
	}
	return slices.ContainsFunc(listFreeNames(gen), func(name string) bool {
		return r.stmtNames[name] && !slices.ContainsFunc(declaredNames, func(id *ast.Ident) bool { return id.Name == name })
	})
}

func (r *checker) hoistVars() {
	if r.options.LocalVars {
		return
	}
	declared := map[string]bool{} // names declared by := or by an earlier var spec
	for _, stmt := range r.stmts {
		if _, ok := stmt.(*ast.AssignStmt); ok {
			for _, name := range listDeclaredNames(stmt) {
				declared[name.Name] = true
			}
		}
	}
	for len(r.stmts) > 0 {
		specs := listVarSpecs(r.stmts[0])
		if _, isDecl := r.stmts[0].(*ast.DeclStmt); !isDecl || slices.ContainsFunc(specs, r.readsPreviousVersion) {
			return
		}
		for _, name := range listDeclaredNames(r.stmts[0]) {
			if declared[name.Name] {
				return
			}
			declared[name.Name] = true
		}
		r.hoisted = append(r.hoisted, specs...)
		r.stmts = r.stmts[1:]
	}
}

// readsPreviousVersion reports whether spec refers to an earlier definition of a name that it
// declares, as in var n = n + 1 or var list = list.New().
func (r *checker) readsPreviousVersion(spec *ast.ValueSpec) bool {
	if r.Syntax.HasPackage {
		return false
	}
	var referenced []string
	forEachFreeIdent(spec, func(name *ast.Ident, _ *ast.SelectorExpr) {
		if !isLocal(name) {
			referenced = append(referenced, name.Name)
		}
	})
	return slices.ContainsFunc(spec.Names, func(name *ast.Ident) bool {
		return name.Name != "_" && slices.Contains(referenced, name.Name)
	})
}

func listVarSpecs(stmt ast.Stmt) []*ast.ValueSpec {
	var specs []*ast.ValueSpec
	if gen := getGenDecl(stmt); gen != nil && gen.Tok == token.VAR {
		for _, spec := range gen.Specs {
			if value, ok := spec.(*ast.ValueSpec); ok {
				specs = append(specs, value)
			}
		}
	}
	return specs
}

func getGenDecl(stmt ast.Stmt) *ast.GenDecl {
	if decl, ok := stmt.(*ast.DeclStmt); ok {
		gen, _ := decl.Decl.(*ast.GenDecl)
		return gen
	}
	return nil
}

// listDeclaredNames returns the names that a statement declares or, with :=, may declare.
func listDeclaredNames(stmt ast.Stmt) []*ast.Ident {
	if gen := getGenDecl(stmt); gen != nil {
		return listSpecNames(gen)
	}
	return slices.DeleteFunc(listDefineTargets(stmt), isBlank)
}

func listDefineTargets(stmt ast.Stmt) []*ast.Ident {
	var names []*ast.Ident
	if assign, ok := stmt.(*ast.AssignStmt); ok && assign.Tok == token.DEFINE {
		for _, target := range assign.Lhs {
			if name, ok := target.(*ast.Ident); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

func listSpecNames(gen *ast.GenDecl) []*ast.Ident {
	var names []*ast.Ident
	for _, spec := range gen.Specs {
		if value, ok := spec.(*ast.ValueSpec); ok {
			names = append(names, value.Names...)
		}
	}
	return slices.DeleteFunc(names, isBlank)
}

func isBlank(name *ast.Ident) bool { return name.Name == "_" }

// declareItems binds the cell's declarations in the namespace as unchecked definitions.
func (r *checker) declareItems() {
	for _, item := range r.decls {
		switch item := item.(type) {
		case *ast.GenDecl:
			r.declareSpecs(item)
		case *ast.FuncDecl:
			if item.Recv == nil {
				r.declareFunc(item)
			}
		}
	}
	for _, item := range r.decls {
		if fn, ok := item.(*ast.FuncDecl); ok && fn.Recv != nil {
			r.declareMethod(fn)
		}
	}
	for _, spec := range r.hoisted {
		for _, name := range spec.Names {
			def := r.newDef(Var, name)
			if old := r.ns.resolveShadowing(r.ns.Get(def.Key)); old != nil && old.isShadowing() {
				def.Key = old.Key
			}
			r.specByDef[def] = spec
			r.hoistedVars = append(r.hoistedVars, def)
			r.bindDef(def)
		}
	}
	slices.SortStableFunc(r.sourceDefs, func(a, b *Def) int { return cmp.Compare(a.Pos, b.Pos) })
	r.Declared = slices.DeleteFunc(slices.Clone(r.sourceDefs), func(def *Def) bool { return r.ns.Get(def.Key) != def })
}

func (r *checker) newDef(kind Kind, name *ast.Ident) *Def {
	def := &Def{
		Kind: kind, Name: name.Name, Key: r.ns.makeKey(name.Name), Pos: name.Pos(), owner: r.ns.isolatedScope,
		TypedSyntax: TypedSyntax{Syntax: r.Syntax, Info: r.Info, Unused: r.Unused},
	}
	def.declaration = &Declaration{def}
	r.ns.applyOverride(def)
	r.ownDefs[def] = true
	return def
}

func (r *checker) newSourceDef(kind Kind, name *ast.Ident, node ast.Node, source *declSource) *Def {
	def := r.newDef(kind, name)
	def.Node = node
	def.source = source
	r.sourceDefs = append(r.sourceDefs, def)
	return def
}

// bindDef binds def.Key to def, unless def.Name is the blank identifier.
func (r *checker) bindDef(def *Def) {
	if def.Name == "_" {
		return
	}
	if other := r.ns.defs[def.Key]; r.ownDefs[other] {
		r.errorf(def.Pos, "%s is declared twice in this cell, first at %s", def.Name, r.ns.fset.Position(other.Pos))
	}
	if old := r.ns.Get(def.Key); old != nil && old.Kind != def.Kind {
		r.ns.removeShadowingVar(def.Key)
	}
	r.ns.defs[def.Key] = def
}

func (r *checker) declareSpecs(gen *ast.GenDecl) {
	group := &declSource{}
	for _, spec := range gen.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				r.bindDef(r.newSourceDef(Const, name, gen, group))
			}
		case *ast.TypeSpec:
			def := r.newSourceDef(Type, spec.Name, spec, &declSource{})
			if spec.Doc == nil && len(gen.Specs) == 1 {
				spec.Doc = gen.Doc
			}
			r.removeObsoleteMethods(def.Key)
			r.bindDef(def)
		}
	}
}

// removeObsoleteMethods unbinds methods of the redeclared type under key: all of them if the cell is
// a program, and otherwise those that an earlier version of this cell declared with the type.
func (r *checker) removeObsoleteMethods(key string) {
	old := r.ns.Get(key)
	if old == nil {
		return
	}
	for _, method := range old.Methods {
		if r.IsProgram || (old.Syntax == method.Syntax && old.Syntax.Source.ID != "" && old.Syntax.Source.ID == r.Syntax.Source.ID) {
			r.ns.defs[method.Key] = nil
		}
	}
}

func (r *checker) declareFunc(fn *ast.FuncDecl) {
	def := r.newSourceDef(Func, fn.Name, fn, &declSource{})
	if fn.Name.Name == "init" {
		r.inits = append(r.inits, def)
	} else {
		r.bindDef(def)
	}
}

func (r *checker) declareMethod(fn *ast.FuncDecl) {
	def := r.newSourceDef(Method, fn.Name, fn, &declSource{})
	var receiver *Def
	if len(fn.Recv.List) > 0 {
		receiver = r.resolveReceiverType(fn.Recv.List[0].Type)
	}
	if receiver == nil || isBlank(fn.Name) {
		return // go/types reports an invalid receiver
	}
	def.source.receiver = receiver.Key
	def.Name = receiver.Name + "." + fn.Name.Name
	def.Key = receiver.Key + "." + fn.Name.Name
	r.bindDef(def)
}

// resolveReceiverType returns the definition of the base type of the receiver expr, resolving
// aliases.
func (r *checker) resolveReceiverType(expr ast.Expr) *Def {
	var found *Def
	for seen := map[*Def]bool{}; ; {
		switch e := expr.(type) {
		case *ast.ParenExpr:
			expr = e.X
		case *ast.StarExpr:
			expr = e.X
		case *ast.IndexExpr:
			expr = e.X
		case *ast.IndexListExpr:
			expr = e.X
		case *ast.Ident:
			def := r.resolveName(found, e.Name)
			def = cmp.Or(r.ns.findShadowedDef(def), def)
			if def == nil || def.Kind != Type || seen[def] {
				return found
			}
			found = def
			seen[def] = true
			spec, _ := def.Node.(*ast.TypeSpec)
			if !spec.Assign.IsValid() {
				return found
			}
			expr = spec.Type
		default:
			return found
		}
	}
}
