package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// The layout of a struct does not depend on the elements of its pointer and slice fields, and the dynamic linker
// selects the loaded descriptor of such an element type. So a unit declares a loaded element type as an empty struct,
// an opaque type, unless it has an expression that refers to that type. That cuts the graph of reachable types.

// findOpaqueElement returns the type T if field has a type such as *T or []*T, and T can be opaque. Otherwise it returns nil.
func (u *unitBuilder) findOpaqueElement(field *types.Var) *check.Def {
	if !u.reuse.hasManyTypes || field.Embedded() {
		return nil
	}
	for typ := field.Type(); ; {
		switch t := typ.(type) {
		case *types.Pointer:
			typ = t.Elem()
		case *types.Slice:
			typ = t.Elem()
		case *types.Named:
			if def := u.ns.LookupTypeDef(t.Obj()); def != nil && t != field.Type() && t.TypeArgs().Len() == 0 && u.loaded.types[def.Symbol] {
				return def
			}
			return nil
		default:
			return nil
		}
	}
}

// deferOpaqueElements makes the fields in spec refer to their element types without adding those to the unit.
func (e *emitter) deferOpaqueElements(spec *ast.TypeSpec) {
	structType, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return
	}
	for _, field := range structType.Fields.List {
		if len(field.Names) == 0 {
			continue
		}
		variable, _ := e.Info.Defs[field.Names[0]].(*types.Var)
		element := e.findOpaqueElement(variable)
		if element == nil {
			continue
		}
		for node := range ast.Preorder(field.Type) {
			if name, isName := node.(*ast.Ident); isName && e.Info.Uses[name] == element.Object {
				e.replacements[name] = element.Symbol
				e.reuse.opaqueTypes[element.Symbol] = element
				e.reuse.opaqueFields[field] = true
			}
		}
	}
}

// requireUsedTypes adds to the unit the deferred element types that are in uses.
func (u *unitBuilder) requireUsedTypes(uses *codeUses) {
	for _, name := range slices.Sorted(maps.Keys(u.reuse.opaqueTypes)) {
		if uses.typeSymbols[name] {
			u.requireDef(u.reuse.opaqueTypes[name])
			delete(u.reuse.opaqueTypes, name)
		}
	}
}

// declareOpaqueTypes returns the declarations of the deferred element types that the unit still lacks.
func (u *unitBuilder) declareOpaqueTypes() (fragments []fragment) {
	for _, name := range slices.Sorted(maps.Keys(u.reuse.opaqueTypes)) {
		if u.defs[name] == nil {
			fragments = append(fragments, fragment{def: u.reuse.opaqueTypes[name], text: fmt.Sprintf("%stype %s struct{}", generatedDirective, name)})
			u.reuse.result.Types = append(u.reuse.result.Types, symbol.PartialType{Name: name})
		}
	}
	return fragments
}
