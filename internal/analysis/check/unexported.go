package check

import (
	"go/ast"
	"go/types"

	"gotestcell/internal/symbol"
)

// renameUnexportedSelectors finds the field and method names that failed to resolve, and that %package
// has exported under symbol.ExportPrefix. If there are any, it gives them those names in place of the
// pass's own renames, and returns true: the files must be checked again.
func (p *pass) renameUnexportedSelectors(info *types.Info) bool {
	if len(p.typeErrors) == 0 {
		return false
	}
	var names []*ast.Ident
	addIfExported := func(operand ast.Expr, name *ast.Ident) {
		if typ := info.TypeOf(operand); typ != nil && name != nil {
			if object, _, _ := types.LookupFieldOrMethod(typ, true, nil, symbol.ExportPrefix+name.Name); object != nil {
				names = append(names, name)
			}
		}
	}
	for _, file := range p.files {
		for node := range ast.Preorder(file.decl) {
			switch n := node.(type) {
			case *ast.SelectorExpr:
				addIfExported(n.X, n.Sel)
			case *ast.CompositeLit:
				for _, element := range n.Elts {
					if pair, ok := element.(*ast.KeyValueExpr); ok {
						key, _ := pair.Key.(*ast.Ident)
						addIfExported(n, key)
					}
				}
			}
		}
	}
	if len(names) == 0 {
		return false
	}
	for ident, name := range p.originalNames {
		ident.Name = name
	}
	for _, name := range names {
		p.renameIdent(name, symbol.ExportPrefix+name.Name)
	}
	return true
}
