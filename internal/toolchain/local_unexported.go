package toolchain

import (
	"context"
	"fmt"
	"go/types"
	"io"
	"strings"

	"gotestcell/internal/symbol"
)

// ExportAllNames makes the unexported package-level names of the package in dir importable, as
// %package does, and returns its import path. If the package is loaded, the next Reload applies it.
func (w *Workspace) ExportAllNames(ctx context.Context, dir string, progress io.Writer) (string, error) {
	m, err := w.loadModuleConfig()
	if err != nil {
		return "", err
	}
	path, err := m.findImportPath(w.makeAbsolute(dir))
	if err != nil {
		return "", err
	}
	if err := w.resolveModules(ctx, []string{path}, progress); err != nil {
		return "", err
	}
	if _, isLocal := w.lookupLocal(path); !isLocal {
		return "", fmt.Errorf("%s is vendored, or a dependency imports it, so its unexported names are unavailable", path)
	}
	w.updateLocal(path, func(local *localPackage) { local.exportsAll = true })
	return path, nil
}

// addUnexportedMembers declares in pkg, under its original name, each member that %package has renamed,
// and makes the fields of its types accessible.
func addUnexportedMembers(pkg *types.Package) {
	for _, exportedName := range pkg.Scope().Names() {
		name, isRenamed := strings.CutPrefix(exportedName, symbol.ExportPrefix)
		if !isRenamed || name == "" {
			continue
		}
		switch member := pkg.Scope().Lookup(exportedName).(type) {
		case *types.Const:
			pkg.Scope().Insert(types.NewConst(member.Pos(), pkg, name, member.Type(), member.Val()))
		case *types.Var:
			pkg.Scope().Insert(types.NewVar(member.Pos(), pkg, name, member.Type()))
		case *types.Func:
			pkg.Scope().Insert(types.NewFunc(member.Pos(), pkg, name, member.Signature()))
		}
	}
	for _, name := range pkg.Scope().Names() {
		typ := pkg.Scope().Lookup(name).Type()
		exportNestedFields(typ.Underlying(), pkg)
		if named, isNamed := typ.(*types.Named); isNamed && named.Obj().Pkg() == pkg {
			for method := range named.Methods() {
				exportNestedFields(method.Type(), pkg)
			}
		}
	}
}

// exportFields renames, for the type checker only, the unexported fields that pkg declares in typ.
func exportFields(typ types.Type, pkg *types.Package) {
	structType, ok := typ.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for field := range structType.Fields() {
		if field.Pkg() == pkg && !field.Exported() && field.Name() != "_" {
			*field = *types.NewField(field.Pos(), pkg, symbol.ExportPrefix+field.Name(), field.Type(), field.Embedded())
			exportNestedFields(field.Type(), pkg)
		}
	}
}

// exportNestedFields applies exportFields to the unnamed struct that typ is, or has as its element, parameter or result type.
func exportNestedFields(typ types.Type, pkg *types.Package) {
	switch t := typ.(type) {
	case *types.Struct:
		exportFields(t, pkg)
	case *types.Signature:
		exportNestedFields(t.Params(), pkg)
		exportNestedFields(t.Results(), pkg)
	case *types.Tuple:
		for variable := range t.Variables() {
			exportNestedFields(variable.Type(), pkg)
		}
	case interface{ Elem() types.Type }:
		exportNestedFields(t.Elem(), pkg)
	}
}
