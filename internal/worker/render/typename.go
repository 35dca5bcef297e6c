package render

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// notebookQualifierPattern matches the qualifier of a notebook type, and the number of a local one.
var notebookQualifierPattern = regexp.MustCompile(`\bmain\.|·\d+`)

// FormatSourceType returns typ as a cell would write it.
func FormatSourceType(typ reflect.Type) string {
	name := notebookQualifierPattern.ReplaceAllString(getTypeName(typ), "")
	return strings.ReplaceAll(name, "interface {}", "any")
}

// FormatStructure returns a type with the layout of typ, in which the notebook's named types are replaced
// by their underlying types. A recursive reference becomes an empty struct, so its target is opaque.
func FormatStructure(typ reflect.Type) string { return formatStructure(typ, nil) }

func formatStructure(typ reflect.Type, enclosing []reflect.Type) string {
	if typ.Name() != "" && slices.Contains(enclosing, typ) {
		return "struct{}"
	}
	if typ.Name() != "" && typ.PkgPath() != "main" {
		return FormatSourceType(typ)
	}
	enclosing = append(enclosing, typ)
	switch typ.Kind() {
	case reflect.Pointer:
		return "*" + formatStructure(typ.Elem(), enclosing)
	case reflect.Slice:
		return "[]" + formatStructure(typ.Elem(), enclosing)
	case reflect.Array:
		return "[" + strconv.Itoa(typ.Len()) + "]" + formatStructure(typ.Elem(), enclosing)
	case reflect.Struct:
		var fields []string
		for field := range typ.Fields() {
			fields = append(fields, getFieldName(field)+" "+formatStructure(field.Type, enclosing))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case reflect.Map:
		return "map[" + formatStructure(typ.Key(), enclosing) + "]" + formatStructure(typ.Elem(), enclosing)
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer:
		return FormatSourceType(typ)
	}
	return typ.Kind().String()
}
