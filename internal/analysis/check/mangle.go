package check

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"gotestcell/internal/symbol"
)

// mangleMethods returns a copy of promoted in which the methods that the isolated scope added to
// notebook types, except outputs, have unreferencable names. It returns nil if there is no such
// method.
func mangleMethods(from *Namespace, promoted map[string]*Def, outputs []*Def) map[string]*Def {
	names := map[types.Object]string{}
	for _, def := range promoted {
		if def.Kind == Method && def.owner == from.isolatedScope && !def.IsPrivate() && !slices.Contains(outputs, def) {
			names[def.Object] = symbol.Name("_"+def.FuncDecl().Name.Name, def.Key, from.isolatedScope.ID)
		}
	}
	if len(names) == 0 {
		return nil
	}
	mangledDefs := map[string]*Def{}
	for _, def := range promoted {
		if def.FuncDecl() != nil && def.Object != nil && def.owner == from.isolatedScope {
			def = applyRenames(def, names)
		}
		mangledDefs[def.Key] = def
	}
	return mangledDefs
}

func applyRenames(old *Def, names map[types.Object]string) *Def {
	def := *old
	source := *old.source
	def.source = &source
	source.renames = map[*ast.Ident]string{}
	maps.Copy(source.renames, old.source.renames)
	for node := range ast.Preorder(def.Node) {
		name, _ := node.(*ast.Ident)
		if fn, ok := def.Info.Uses[name].(*types.Func); ok && names[fn.Origin()] != "" {
			source.renames[name] = names[fn.Origin()]
		}
	}
	if name := names[def.Object]; name != "" {
		source.renames[def.FuncDecl().Name] = name
		def.Key = source.receiver + "." + name
	}
	return &def
}
