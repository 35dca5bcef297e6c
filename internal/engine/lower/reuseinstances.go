package lower

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// Each instance of a generic type has its own method table and forwarders. A unit omits a method only if every
// instance that it contains has a loaded table, or a loaded forwarder for that method. It may contain an instance that
// codeUses does not find, so the toolchain compares the object file with symbol.Reuse.Generics.

// A methodTable is that of a notebook type, or of an instance if the type is generic.
type methodTable struct {
	def *check.Def
	typ *types.Named
	// typeArgs is the linker's form of the instance's type arguments, with brackets, or "".
	typeArgs string
}

// getName returns the linker's name of the type, without its package.
func (t methodTable) getName() string { return t.def.Symbol + t.typeArgs }

// getOriginKey returns the key of method in loadedCode.origins.
func (t methodTable) getOriginKey(method *check.Def) string { return method.Slot + t.typeArgs }

func isGenericType(def *check.Def) bool {
	named, isNamed := def.Object.Type().(*types.Named)
	return isNamed && named.TypeParams().Len() > 0
}

// listMethodTables returns the table of the type def, or those of its instances in uses.
func listMethodTables(def *check.Def, uses *codeUses) (tables []methodTable) {
	if !isGenericType(def) {
		named, _ := def.Object.Type().(*types.Named)
		return []methodTable{{def: def, typ: named}}
	}
	instances := uses.instances[def.Symbol]
	for _, typeArgs := range slices.Sorted(maps.Keys(instances)) {
		tables = append(tables, methodTable{def: def, typ: instances[typeArgs], typeArgs: typeArgs})
	}
	return tables
}

// addTypeInstance adds the instance with typeArgs to u.typeInstances, if generic is a type.
func (u *unitBuilder) addTypeInstance(generic *check.Def, typeArgs []types.Type) {
	if origin, isNamed := generic.Object.Type().(*types.Named); isNamed && origin.TypeParams().Len() == len(typeArgs) {
		instance, _ := types.Instantiate(nil, origin, typeArgs, false) // only validation can fail
		named, _ := instance.(*types.Named)
		u.typeInstances = append(u.typeInstances, named)
	}
}

// registerInstance makes the unit define the descriptor of table, and redefinitions instantiate its methods.
func (u *unitBuilder) registerInstance(table methodTable) {
	if table.typeArgs != "" {
		u.recordInstance(table.def, slices.Collect(table.typ.TypeArgs().Types()))
		u.registerMigratableType(table.typ)
	}
}

// formatLinkerArgs returns typeArgs as they appear in the compiler's symbols. It reports false if they contain a
// type parameter, or a type for which it does not implement that format.
func (u *unitBuilder) formatLinkerArgs(typeArgs *types.TypeList) (text string, ok bool) {
	if typeArgs.Len() == 0 {
		return "", true
	}
	var names []string
	for typeArg := range typeArgs.Types() {
		name, ok := u.formatLinkerType(typeArg)
		if !ok {
			return "", false
		}
		names = append(names, name)
	}
	return "[" + strings.Join(names, ",") + "]", true
}

// unescapedPathPattern matches import paths that the compiler does not escape in a symbol.
var unescapedPathPattern = regexp.MustCompile(`^([\w./-]*/)?[\w-]+$`)

func (u *unitBuilder) formatLinkerType(typ types.Type) (text string, ok bool) {
	prefixElement := func(prefix string, element types.Type) (string, bool) {
		text, ok := u.formatLinkerType(element)
		return prefix + text, ok
	}
	switch t := types.Unalias(typ).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name(), t.Kind() != types.UnsafePointer
	case *types.Pointer:
		return prefixElement("*", t.Elem())
	case *types.Slice:
		return prefixElement("[]", t.Elem())
	case *types.Array:
		return prefixElement(fmt.Sprintf("[%d]", t.Len()), t.Elem())
	case *types.Map:
		key, isKeyFormatted := u.formatLinkerType(t.Key())
		text, ok = prefixElement("map["+key+"]", t.Elem())
		return text, ok && isKeyFormatted
	case *types.Interface:
		return "interface {}", t.Empty()
	case *types.Struct:
		return "struct {}", t.NumFields() == 0
	case *types.Named:
		name := t.Obj()
		typeArgs, ok := u.formatLinkerArgs(t.TypeArgs())
		if def := u.ns.LookupTypeDef(name); def != nil {
			return "main." + def.Symbol + typeArgs, ok
		}
		if name.Pkg() == nil {
			return name.Name(), true
		}
		isImportable := name.Pkg() != u.ns.Package() && name.Exported() && unescapedPathPattern.MatchString(name.Pkg().Path())
		return name.Pkg().Path() + "." + name.Name() + typeArgs, ok && isImportable
	}
	return "", false
}

// DisableReuse stops later units from omitting the code that unit omits, after the toolchain has rejected it.
func (l *Lowerer) DisableReuse(unit *Unit) {
	l.DisablesReuse = len(unit.Reuse.Generics) == 0
	for _, generic := range unit.Reuse.Generics {
		l.loaded.unreusableTypes[symbol.Strip(generic.Name)] = true
	}
}
