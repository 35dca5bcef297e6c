package check

import (
	"go/ast"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/graph"
)

// IsPrivate reports whether d is inaccessible outside its isolated scope.
func (d *Def) IsPrivate() bool { return strings.TrimSuffix(d.Key, shadowSuffix) != d.Name }

// IsReferenced reports whether a non-private definition depends, transitively, on key.
func (n *Namespace) IsReferenced(key string) bool {
	return slices.ContainsFunc(graph.Reach([]string{key}, n.listDependents), func(referrer string) bool {
		def := n.Get(referrer)
		return def != nil && !def.IsPrivate()
	})
}

// ListTopLevelNames returns the variables, constants, types and functions that a cell declares.
func ListTopLevelNames(syntax *parse.File) (names []string) {
	var declared []*ast.Ident
	for _, stmt := range syntax.Stmts {
		declared = append(declared, listDeclaredNames(stmt)...)
	}
	for _, decl := range syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				declared = append(declared, decl.Name)
			}
		case *ast.GenDecl:
			declared = append(declared, listSpecNames(decl)...)
			for _, spec := range decl.Specs {
				if typ, ok := spec.(*ast.TypeSpec); ok {
					declared = append(declared, typ.Name)
				}
			}
		}
	}
	for _, name := range declared {
		names = append(names, name.Name)
	}
	return names
}
