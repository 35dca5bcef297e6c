package effects

import (
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// getUnderlying returns the underlying type of typ, which may be nil, or of its only term. Unlike
// check.GetCoreType it represents every type argument, so a type parameter with several terms is an interface.
func getUnderlying(typ types.Type) types.Type {
	if typ == nil {
		return nil
	}
	if terms := check.ListTypeTerms(typ); len(terms) == 1 {
		return terms[0].Underlying()
	}
	return typ.Underlying()
}

// HasMutablePointers reports whether a value of type typ can point to mutable memory.
func HasMutablePointers(typ types.Type) bool {
	if typ == nil {
		return true
	}
	if terms := check.ListTypeTerms(typ); terms != nil {
		return slices.ContainsFunc(terms, HasMutablePointers)
	}
	if libmodel.ImmutableTypes.ContainsType(typ) {
		return false
	}
	switch underlying := typ.Underlying().(type) {
	case *types.Basic:
		return underlying.Kind() == types.UnsafePointer
	case *types.Array:
		return HasMutablePointers(underlying.Elem())
	case *types.Struct:
		for field := range underlying.Fields() {
			if HasMutablePointers(field.Type()) {
				return true
			}
		}
		return false
	}
	return true
}

func hasPointerElements(typ types.Type) bool {
	switch underlying := getUnderlying(typ).(type) {
	case *types.Slice:
		return HasMutablePointers(underlying.Elem())
	case *types.Map:
		return HasMutablePointers(underlying.Key()) || HasMutablePointers(underlying.Elem())
	case *types.Tuple:
		return underlying.Len() > 0 && hasPointerElements(underlying.At(0).Type())
	}
	return true
}

func hasMethod(named *types.Named, pattern string) bool {
	return slices.ContainsFunc(slices.Collect(named.Methods()), func(method *types.Func) bool { return libmodel.MatchesMethod(pattern, method.Name()) })
}

// walkType calls visit for typ and for each type that is reachable from it. It skips the components of a type for which visit returns false.
func walkType(typ types.Type, visit func(types.Type) bool) {
	seen := map[*types.Named]bool{}
	var walk func(types.Type)
	walk = func(typ types.Type) {
		typ = types.Unalias(typ)
		if typ == nil || !visit(typ) {
			return
		}
		switch typ := typ.(type) {
		case *types.Named:
			if !seen[typ] {
				seen[typ] = true
				walk(typ.Underlying())
			}
		case *types.TypeParam:
			walk(typ.Underlying())
		case *types.Map:
			walk(typ.Key())
			walk(typ.Elem())
		case interface{ Elem() types.Type }:
			walk(typ.Elem())
		case *types.Tuple:
			for v := range typ.Variables() {
				walk(v.Type())
			}
		case *types.Struct:
			for field := range typ.Fields() {
				walk(field.Type())
			}
		}
	}
	walk(typ)
}

func containsType(typ types.Type, matches func(types.Type) bool) (found bool) {
	walkType(typ, func(component types.Type) bool {
		found = found || matches(component)
		return !found
	})
	return found
}

func mayContainMap(typ types.Type) bool {
	return containsType(typ, func(component types.Type) bool {
		_, isMap := component.(*types.Map)
		return isMap || types.IsInterface(component)
	})
}

// MayContainCallable reports whether a value of type typ can hold a closure, or a value with notebook methods.
func MayContainCallable(typ types.Type) bool {
	return mayContainFunc(typ) || containsType(typ, func(component types.Type) bool {
		named, ok := component.(*types.Named)
		return ok && !libmodel.IsLibrary(named.Obj()) && named.NumMethods() > 0
	})
}

func mayContainFunc(typ types.Type) bool {
	return containsType(typ, func(component types.Type) bool {
		_, isFunc := component.(*types.Signature)
		return isFunc || types.IsInterface(component)
	})
}

// MayContainResource reports whether a value of type typ can refer to a file, a connection, a channel or a library's goroutine.
func MayContainResource(typ types.Type) bool {
	return mayContainFunc(typ) || containsType(typ, func(component types.Type) bool {
		_, isChannel := component.(*types.Chan)
		return isChannel || component == types.Typ[types.Uintptr] || component == types.Typ[types.UnsafePointer]
	})
}

// typeParamKey represents a type parameter in the result of formatTypeKey.
const typeParamKey = "?"

// formatTypeKey returns a string that is equal for identical types, and for the versions of a notebook type.
func formatTypeKey(typ types.Type) string {
	switch typ := types.Unalias(typ).(type) {
	case *types.TypeParam:
		return typeParamKey
	case *types.Basic:
		return types.Typ[typ.Kind()].Name() // byte is uint8
	case *types.Named:
		return typ.Obj().Name()
	case *types.Signature:
		return "func" + formatTypeKey(typ.Params()) + formatTypeKey(typ.Results())
	case *types.Tuple:
		var keys []string
		for element := range typ.Variables() {
			keys = append(keys, formatTypeKey(element.Type()))
		}
		return "(" + strings.Join(keys, ",") + ")"
	case interface{ Elem() types.Type }:
		return "*" + formatTypeKey(typ.Elem())
	}
	return "{}"
}
