package toolchain

import (
	"context"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
)

// getLayouts returns the result of computeLayouts for the version at path.
func (w *Workspace) getLayouts(ctx context.Context, path string) (map[string]string, error) {
	if local := w.getPackage(path).local; local != nil {
		return local.layouts, nil
	}
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	pkg, err := w.importVersion(path)
	if err != nil {
		return nil, err
	}
	return computeLayouts(pkg, v.index), nil
}

// computeLayouts returns a hash for each type name of pkg. It covers the structure of every type that
// is reachable from the name, and omits the methods of concrete types, so a value can migrate between
// two versions with equal hashes. The layout of an incomplete C type is unknown, so it differs in each version.
func computeLayouts(pkg *types.Package, index *packageIndex) map[string]string {
	listEditableParts := func(typ types.Type) []types.Type {
		named, ok := typ.(*types.Named)
		if ok && (named.Obj().Pkg() == nil || index.isFixed(named.Obj().Pkg().Path())) {
			return slices.Collect(named.TypeArgs().Types())
		}
		return listComponentTypes(typ)
	}
	layouts := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		member, ok := pkg.Scope().Lookup(name).(*types.TypeName)
		if !ok {
			continue
		}
		var parts []string
		for _, typ := range graph.Reach([]types.Type{member.Type()}, listEditableParts) {
			text := types.TypeString(typ, nil)
			if strings.Contains(text, "sys.NotInHeap") { // the field of cgo.Incomplete
				parts = append(parts, pkg.Path())
			}
			parts = append(parts, symbol.Strip(text))
		}
		slices.Sort(parts)
		layouts[name] = computeDigest(slices.Compact(parts)...)
	}
	return layouts
}

// listComponentTypes returns the types that the definition of typ refers to.
func listComponentTypes(typ types.Type) (parts []types.Type) {
	switch t := typ.(type) {
	case *types.Alias:
		return []types.Type{types.Unalias(t)}
	case *types.Named:
		return append(slices.Collect(t.TypeArgs().Types()), t.Origin().Underlying())
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Interface:
		for method := range t.Methods() {
			parts = append(parts, method.Type())
		}
		parts = slices.AppendSeq(parts, t.EmbeddedTypes())
	case *types.Signature:
		for _, variable := range slices.AppendSeq(slices.Collect(t.Params().Variables()), t.Results().Variables()) {
			parts = append(parts, variable.Type())
		}
	}
	return parts
}

func compareLayouts(oldPath, newPath string, oldLayouts, newLayouts map[string]string) PackageUpdate {
	update := PackageUpdate{OldPath: oldPath, NewPath: newPath}
	for _, name := range slices.Sorted(maps.Keys(oldLayouts)) {
		if oldLayouts[name] == newLayouts[name] {
			update.CompatibleTypes = append(update.CompatibleTypes, name)
		} else {
			update.ChangedTypes = append(update.ChangedTypes, name)
		}
	}
	return update
}
