package parse

import (
	"go/ast"
	"slices"
	"strconv"
	"strings"
)

// SkipGotoLabels returns stmt without its labels, except a label that break or continue may refer to.
func SkipGotoLabels(stmt ast.Stmt) ast.Stmt {
	labeled, ok := stmt.(*ast.LabeledStmt)
	if !ok {
		return stmt
	}
	switch labeled.Stmt.(type) {
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
		return stmt
	}
	return SkipGotoLabels(labeled.Stmt)
}

// ListSpecNames returns the types, constants or variables that spec declares, except blank ones.
func ListSpecNames(spec ast.Spec) (names []string) {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		names = append(names, spec.Name.Name)
	case *ast.ValueSpec:
		for _, name := range spec.Names {
			names = append(names, name.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "_" })
}

// ListSideEffectImports returns the paths that f imports for their initializers, which register a driver or
// a format with another package: the blank imports and the image formats.
func (f *File) ListSideEffectImports() (paths []string) {
	for _, spec := range f.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // the parser has validated the literal
		isBlank := spec.Name != nil && spec.Name.Name == "_"
		if isBlank || strings.HasPrefix(path, "image/") {
			paths = append(paths, path)
		}
	}
	return paths
}
