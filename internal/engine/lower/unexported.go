package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
)

// After %package, the type checker sees a local package's unexported fields and methods under names
// with symbol.ExportPrefix. The methods are compiled under those names. The fields are not, because
// reflection would expose them, so a unit accesses them through an unnamed struct of the same layout.

func hasExportPrefix(name string) bool { return strings.HasPrefix(name, symbol.ExportPrefix) }

// emitUnexportedAccess emits node if it selects or initializes such a field, and reports whether it did.
func (e *emitter) emitUnexportedAccess(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.SelectorExpr:
		selection := e.Info.Selections[n]
		if selection == nil || !hasExportPrefix(selection.Obj().Name()) {
			return false
		}
		if selection.Kind() != types.FieldVal {
			e.replacements[n.Sel] = selection.Obj().Name()
			return false
		}
		e.emitUnexportedField(n, selection)
		return true
	case *ast.CompositeLit:
		return e.emitUnexportedLiteral(n)
	}
	return false
}

func (e *emitter) emitUnexportedField(n *ast.SelectorExpr, selection *types.Selection) {
	typ := e.Info.TypeOf(n.X)
	text := "(" + e.formatNode(n.X) + ")"
	if !e.Info.Types[n.X].Addressable() {
		text = "(*" + rt + ".NewCopy" + text + ")"
	}
	for _, index := range selection.Index() {
		address := "&" + text
		if pointer, ok := typ.Underlying().(*types.Pointer); ok {
			address = text
			typ = pointer.Elem()
		}
		structType, _ := typ.Underlying().(*types.Struct)
		field := structType.Field(index)
		text = e.formatPointerConversion(e.formatEquivalentStruct(structType), address) + "." + field.Name()
		typ = field.Type()
	}
	e.write(text)
	e.restoreLine(n)
}

func (e *emitter) emitUnexportedLiteral(literal *ast.CompositeLit) bool {
	typ := e.Info.TypeOf(literal)
	dereference := "*"
	if pointer, ok := typ.Underlying().(*types.Pointer); ok { // an element whose &T is elided
		typ = pointer.Elem()
		dereference = ""
	}
	structType, ok := typ.Underlying().(*types.Struct)
	if !ok {
		return false
	}
	fieldNames := make([]string, len(literal.Elts))
	values := slices.Clone(literal.Elts)
	for i, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			fieldNames[i] = e.findObject(pair.Key).Name()
			values[i] = pair.Value
		} else {
			fieldNames[i] = structType.Field(i).Name()
		}
	}
	if !slices.ContainsFunc(fieldNames, hasExportPrefix) {
		return false
	}
	var elements strings.Builder
	for i, value := range values {
		fmt.Fprintf(&elements, "%s: %s, ", fieldNames[i], e.formatNode(value))
	}
	address := "&" + e.formatEquivalentStruct(structType) + "{" + elements.String() + "}"
	e.write("(" + dereference + e.formatPointerConversion(e.formatType(typ), address) + ")")
	e.restoreLine(literal)
	return true
}

// formatEquivalentStruct returns an unnamed struct type with the layout and field names of structType.
func (e *emitter) formatEquivalentStruct(structType *types.Struct) string {
	var fields []string
	for field := range structType.Fields() {
		fields = append(fields, field.Name()+" "+e.formatType(field.Type()))
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

func (e *emitter) formatPointerConversion(elementType, address string) string {
	return fmt.Sprintf("(*%s)(%s.Pointer(%s))", elementType, e.requireImport("unsafe"), address)
}
