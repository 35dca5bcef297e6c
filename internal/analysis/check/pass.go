package check

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// declFile is a declaration and its imports, which go/types checks as one file.
type declFile struct {
	decl    ast.Decl
	imports []importBinding
	// referrer is the definition in whose context names resolve, or nil for the cell's statements.
	referrer *Def
}

// pass is one invocation of go/types, whose package scope contains only the objects that files refer
// to.
type pass struct {
	*checker
	files         []declFile
	cellPackage   *types.Package
	originalNames map[*ast.Ident]string
	// mangledImports is the set of package names that also denote another object.
	mangledImports map[string]bool
	typeErrors     []types.Error
}

// AssertName is the name of the predeclared assert function; see IsAssert.
const AssertName = "assert"

// IsAssert reports whether object is the predeclared assert function.
func IsAssert(object types.Object) bool {
	fn, ok := object.(*types.Func)
	return ok && fn.Name() == AssertName && fn.Pkg() == assertPackage
}

var (
	assertPackage = types.NewPackage("builtin", "")
	assertType    = types.NewSignatureType(nil, nil, nil, types.NewTuple(
		types.NewParam(token.NoPos, nil, "condition", types.Typ[types.Bool]),
		types.NewParam(token.NoPos, nil, "message", types.NewSlice(types.Universe.Lookup("any").Type())),
	), nil, true)
)

// checkFiles runs go/types on files, which declare the names in declared. It returns the errors that
// recordError keeps.
func (r *checker) checkFiles(info *types.Info, declared map[string]bool, files ...declFile) []types.Error {
	// go/types identifies the notebook's objects by the addresses of their package and its scope, so
	// the scope is reset in place.
	*r.ns.pkg.Scope() = *types.NewPackage("main", "main").Scope()
	r.ns.pkg.SetImports(nil)
	p := &pass{checker: r, files: files, cellPackage: types.NewPackage(CellPath, CellPath), originalNames: map[*ast.Ident]string{}}
	p.cellPackage.MarkComplete()
	p.mangledImports = map[string]bool{AssertName: true}
	for _, f := range files {
		for _, i := range f.imports {
			if def := r.resolveName(f.referrer, i.name); def != nil && def.Kind != Import && i.path != CellPath {
				p.mangledImports[i.name] = true
			}
		}
	}
	defer func() {
		for ident, name := range p.originalNames {
			ident.Name = name
		}
	}()
	syntax := make([]*ast.File, len(files))
	for i, f := range files {
		if f.referrer != nil && f.referrer.source != nil {
			for ident, name := range f.referrer.source.renames {
				p.renameIdent(ident, name)
			}
		}
		p.fillScope(f, declared)
		syntax[i] = &ast.File{Name: ast.NewIdent("main"), Decls: []ast.Decl{p.buildImportDecl(f), f.decl}}
	}
	config := &types.Config{Importer: p, Error: p.recordError, Sizes: types.SizesFor("gc", runtime.GOARCH)}
	_ = types.NewChecker(config, r.ns.fset, r.ns.pkg, info).Files(syntax) // p.recordError receives every error
	if p.renameUnexportedSelectors(info) {
		return r.checkFiles(info, declared, files...)
	}
	return p.typeErrors
}

func (p *pass) fillScope(f declFile, declared map[string]bool) {
	scope := p.ns.pkg.Scope()
	roles := map[*Def]map[*ast.Ident]identRole{}
	forEachFreeIdent(f.decl, func(ident *ast.Ident, selector *ast.SelectorExpr) {
		name := ident.Name
		if importIndex := slices.IndexFunc(f.imports, func(i importBinding) bool { return i.name == name }); importIndex >= 0 {
			switch i := f.imports[importIndex]; {
			case i.member != nil && !declared[name]:
				scope.Insert(i.member)
				return
			case selector == nil || isLocal(ident):
			case i.path == CellPath:
				p.insertDef(p.cellPackage.Scope(), p.resolveName(f.referrer, selector.Sel.Name), selector.Sel.Name)
				return
			case p.mangledImports[name]:
				p.renameIdent(ident, manglePackageName(name))
				return
			default:
				return
			}
		}
		def := p.resolveName(f.referrer, name)
		if def != nil && def.Kind == Var && def.Object != nil && !declared[name] && (def.isShadowing() || types.Universe.Lookup(name) != nil) {
			if roles[def] == nil {
				shadowed := p.ns.findShadowedDef(def)
				roles[def] = classifyIdents(def, shadowed != nil && shadowed.Kind == Type, p.files)
			}
			switch role := roles[def][ident]; {
			case role == roleShadowedDef:
				def = p.ns.findShadowedDef(def)
			case len(roles[def]) == 0:
			case role == roleFieldName || isLocal(ident):
				return
			default:
				name = p.renameIdent(ident, mangleName(name))
			}
		}
		if name == LastResult {
			name = p.renameIdent(ident, mangleName(name))
		}
		switch {
		case declared[name] || scope.Lookup(name) != nil:
		case name == AssertName && (def == nil || def.Kind == Import):
			scope.Insert(types.NewFunc(token.NoPos, assertPackage, name, assertType))
		default:
			p.insertDef(scope, def, name)
		}
	})
}

func (p *pass) renameIdent(ident *ast.Ident, name string) string {
	if _, exists := p.originalNames[ident]; !exists {
		p.originalNames[ident] = ident.Name
	}
	ident.Name = name
	return name
}

func (p *pass) insertDef(scope *types.Scope, def *Def, name string) {
	if def == nil || def.Object == nil || def.Kind == Import {
		return
	}
	object := def.Object
	if object.Name() != name {
		object = types.NewVar(object.Pos(), p.ns.pkg, name, object.Type())
	}
	scope.Insert(object)
	p.defs[object] = def
}

func (p *pass) buildImportDecl(f declFile) ast.Decl {
	decl := &ast.GenDecl{Tok: token.IMPORT}
	for _, i := range f.imports {
		if i.member != nil {
			continue
		}
		name := i.name
		if p.mangledImports[name] {
			name = manglePackageName(name)
		}
		pos := f.decl.Pos()
		decl.Specs = append(decl.Specs, &ast.ImportSpec{
			Name: &ast.Ident{Name: name, NamePos: pos},
			Path: &ast.BasicLit{Kind: token.STRING, Value: strconv.Quote(i.path), ValuePos: pos},
		})
	}
	return decl
}

// Import implements types.Importer.
func (p *pass) Import(path string) (*types.Package, error) {
	if path == CellPath {
		return p.cellPackage, nil
	}
	return p.ns.packages.Import(path)
}

// recordError appends err to p.typeErrors, unless a cell permits the construct, such as an unused
// variable.
func (p *pass) recordError(err error) {
	var e types.Error
	errors.As(err, &e)
	switch messageContains := func(text string) bool { return strings.Contains(e.Msg, text) }; {
	case e.Soft && messageContains("declared and not used"):
		p.Unused[e.Pos] = true
	case e.Soft && messageContains(" imported ") && strings.HasSuffix(e.Msg, "not used"):
	case messageContains("already declared through import"), messageContains("not exported by package " + CellPath):
	case strings.HasPrefix(e.Msg, "\t"): // a continuation of the previous error
	default:
		p.typeErrors = append(p.typeErrors, e)
	}
}
