package check

import (
	"cmp"
	"go/ast"
	"go/types"
	"iter"
	"slices"
	"strings"

	"gotestcell/internal/sliceset"
	"gotestcell/internal/symbol"
)

// An edited local package is loaded under a new path, so its types are new types. Those whose layout
// is unchanged hash like their earlier versions in Def.Layout, Storage.ID and Def.Slot, and
// differently in Def.Symbol, exactly as a notebook type that gains a method does.

// PackageChange describes a new version of a local package.
type PackageChange struct {
	OldPath, NewPath string
	// CompatibleTypes are the names of the types whose layout is unchanged.
	CompatibleTypes []string
}

// describeImportedType returns a placeholder definition with the Layout and Symbol of name.
func (n *Namespace) describeImportedType(name *types.TypeName) *Def {
	qualifiedName := name.Pkg().Path() + "." + name.Name()
	return &Def{Kind: Import, Symbol: qualifiedName, Layout: n.getLayoutOrigin(qualifiedName)}
}

func (n *Namespace) getLayoutOrigin(qualifiedName string) string {
	return cmp.Or(n.layoutOrigins[qualifiedName], qualifiedName)
}

// getCurrentPath returns the path of the current version of the package at path.
func (n *Namespace) getCurrentPath(path string) string {
	if n.layoutOrigins == nil {
		return path
	}
	pkg, err := n.packages.Import(path)
	if err != nil {
		return path
	}
	return pkg.Path()
}

// substituteImportedType returns the current version of typ, a declared type, if it belongs to a
// reloaded package and has the same layout. Otherwise it returns typ.
func (n *Namespace) substituteImportedType(typ types.Type) types.Type {
	name := GetBaseTypeName(typ)
	if n.layoutOrigins == nil || name == nil || name.Pkg() == nil || name.Pkg() == n.pkg {
		return typ
	}
	pkg, err := n.packages.Import(name.Pkg().Path())
	if err != nil {
		return typ
	}
	current, ok := pkg.Scope().Lookup(name.Name()).(*types.TypeName)
	if !ok || n.describeImportedType(current).Layout != n.describeImportedType(name).Layout {
		return typ
	}
	return current.Type()
}

// GetImportedName returns the name by which generated code refers to member, which is declared in
// another package. A local package has an exported alias of each unexported type and, after %package,
// exported names for its other members.
func GetImportedName(member types.Object) string {
	if !member.Exported() && member.Pkg().Scope().Lookup(symbol.ExportPrefix+member.Name()) != nil {
		return symbol.ExportPrefix + member.Name()
	}
	return member.Name()
}

// ImportDeclaringPackage returns the library package that declares the named type typ, or an unexported field or method
// of the unnamed type typ, with all its members. It returns nil if there is none.
func (n *Namespace) ImportDeclaringPackage(typ types.Type) *types.Package {
	var objects []types.Object
	switch t := typ.(type) {
	case *types.Named:
		objects = append(objects, t.Obj())
	case *types.Struct:
		for field := range t.Fields() {
			objects = append(objects, field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			objects = append(objects, method)
		}
	}
	for _, object := range objects {
		if object.Pkg() != nil && object.Pkg() != n.pkg {
			pkg, _ := n.packages.Import(object.Pkg().Path()) // a failure gives nil
			return pkg
		}
	}
	return nil
}

// exportsAllNames reports whether %package applies to pkg, which then declares a marker constant.
func exportsAllNames(pkg *types.Package) bool { return pkg.Scope().Lookup(symbol.ExportPrefix) != nil }

// listImportableMembers yields the names that a dot import of pkg declares, and their objects.
func listImportableMembers(pkg *types.Package) iter.Seq2[string, types.Object] {
	return func(yield func(string, types.Object) bool) {
		for _, name := range pkg.Scope().Names() {
			member := pkg.Scope().Lookup(name)
			isImportable := member.Exported() || (exportsAllNames(pkg) && GetImportedName(member) != name)
			if isImportable && !strings.HasPrefix(name, symbol.ExportPrefix) && !yield(name, member) {
				return
			}
		}
	}
}

// ReplacePackages returns a fork in which the definitions that use the old versions in changes are
// checked again. The importer must already return the new versions.
func (n *Namespace) ReplacePackages(changes []PackageChange) *Namespace {
	if n.layoutOrigins == nil {
		n.layoutOrigins = map[string]string{}
	}
	replacements := map[string]*types.Package{} // by old path
	for _, change := range changes {
		if pkg, err := n.packages.Import(change.NewPath); err == nil {
			replacements[change.OldPath] = pkg
		}
		for _, name := range change.CompatibleTypes {
			n.layoutOrigins[change.NewPath+"."+name] = n.getLayoutOrigin(change.OldPath + "." + name)
		}
	}
	isReplaced := func(binding importBinding) bool { return replacements[binding.path] != nil }
	rebound := map[string]*Def{}
	dotImports := map[*types.Package]*Def{}
	for _, def := range n.ListDefs() {
		switch {
		case def.source != nil && slices.ContainsFunc(def.source.imports, isReplaced):
			source := *def.source
			source.imports = n.updateImports(source.imports)
			updated := *def
			updated.source = &source
			rebound[def.Key] = &updated
		case def.Kind == Var && def.Err == nil && n.HasOutdatedType(def):
			rebound[def.Key] = n.removeTypeSource(def)
		case def.Kind == Import && def.Object != nil && replacements[def.Object.Pkg().Path()] != nil:
			rebound[def.Key] = nil
			dotImports[replacements[def.Object.Pkg().Path()]] = def
		}
	}
	for pkg, template := range dotImports {
		for name, member := range listImportableMembers(pkg) {
			if old := n.Get(name); old == nil || (old.Kind == Import && old.Object != nil) {
				def := *template
				def.Name = name
				def.Key = name
				def.Object = member
				rebound[name] = &def
			}
		}
	}
	fork := n.Rebind(rebound)
	fork.replacesPackages = true
	return fork
}

// removeTypeSource returns variable without its TypeSource, which would prevent its migration, if
// generated code can name its type.
func (n *Namespace) removeTypeSource(variable *Def) *Def {
	if variable.TypeSource == nil || !n.IsDenotableInUnit(variable.Object.Type()) {
		return variable
	}
	def := *variable
	def.TypeSource = nil
	return &def
}

// ReplacesPackages reports whether n is a result of ReplacePackages.
func (n *Namespace) ReplacesPackages() bool { return n.replacesPackages }

// updateImports returns imports bound to the current versions of their packages, without the members
// that those no longer declare.
func (n *Namespace) updateImports(imports []importBinding) []importBinding {
	updated := []importBinding{}
	for _, binding := range imports {
		if pkg, err := n.packages.Import(binding.path); err == nil && pkg.Path() != binding.path {
			binding.path = pkg.Path()
			if binding.member != nil {
				binding.member = pkg.Scope().Lookup(binding.member.Name())
				if binding.member == nil {
					continue
				}
			}
		}
		updated = append(updated, binding)
	}
	return updated
}

// ListPackagePaths returns the path of the package of each imported object that l refers to.
func (l *Literal) ListPackagePaths() (paths []string) {
	for node := range ast.Preorder(l.Node) {
		name, _ := node.(*ast.Ident)
		if object := l.Info.Uses[name]; object != nil && object.Pkg() != nil && object.Pkg().Path() != "main" && !IsAssert(object) {
			paths = sliceset.Add(paths, object.Pkg().Path())
		}
	}
	return paths
}

// HasOutdatedType reports whether the type of variable refers to an old version of a local package,
// directly or through a superseded notebook type.
func (n *Namespace) HasOutdatedType(variable *Def) (outdated bool) {
	visited := map[*types.TypeName]bool{}
	var visit func(*types.TypeName) string
	visit = func(name *types.TypeName) string {
		if visited[name] || name.Pkg() == nil {
			return ""
		}
		visited[name] = true
		if name.Pkg() == n.pkg {
			n.FormatType(name.Type().Underlying(), visit)
		} else if n.getCurrentPath(name.Pkg().Path()) != name.Pkg().Path() {
			outdated = true
		}
		return ""
	}
	n.FormatType(variable.Object.Type(), visit)
	return outdated
}
