package check

import (
	"go/types"
	"strconv"
	"strings"

	"gotestcell/internal/symbol"
)

// FormatType returns typ as Go source in a canonical form, without aliases or parameter names. It
// calls formatName for each declared type. denotable is false if typ contains a name that a cell
// cannot access.
func (n *Namespace) FormatType(typ types.Type, formatName func(*types.TypeName) string) (text string, denotable bool) {
	s := typeFormatter{notebookPackage: n.pkg, formatName: formatName}
	text = s.formatType(typ)
	return text, !s.hasInaccessibleName
}

// IsDenotableInUnit reports whether generated code can name typ. Unlike a cell, that can use the aliases of a local
// package's unexported types.
func (n *Namespace) IsDenotableInUnit(typ types.Type) bool {
	formatter := typeFormatter{notebookPackage: n.pkg, formatName: (*types.TypeName).Name, usesGeneratedAliases: true}
	formatter.formatType(typ)
	return !formatter.hasInaccessibleName
}

type typeFormatter struct {
	notebookPackage *types.Package
	formatName      func(*types.TypeName) string
	// usesGeneratedAliases makes the unexported types of every local package accessible.
	usesGeneratedAliases bool
	// hasInaccessibleName is true if the type contains an unexported name of another package.
	hasInaccessibleName bool
}

func (s *typeFormatter) checkAccess(object types.Object) {
	s.hasInaccessibleName = s.hasInaccessibleName || (!object.Exported() && object.Pkg() != s.notebookPackage && object.Pkg() != nil)
}

func (s *typeFormatter) formatType(typ types.Type) string {
	switch t := typ.(type) {
	case *types.Basic:
		if t.Kind() == types.UnsafePointer {
			pointer, _ := types.Unsafe.Scope().Lookup("Pointer").(*types.TypeName)
			return s.formatName(pointer)
		}
		return types.Typ[t.Kind()].Name()
	case *types.Alias:
		probe := typeFormatter{notebookPackage: s.notebookPackage, formatName: func(*types.TypeName) string { return "" }}
		probe.formatType(t.Rhs())
		if probe.hasInaccessibleName {
			return s.formatNamed(t.Obj(), t.TypeArgs())
		}
		return s.formatType(t.Rhs())
	case *types.Named:
		return s.formatNamed(t.Obj(), t.TypeArgs())
	case *types.TypeParam:
		return s.formatName(t.Obj())
	case *types.Pointer:
		return "*" + s.formatType(t.Elem())
	case *types.Slice:
		return "[]" + s.formatType(t.Elem())
	case *types.Array:
		return "[" + strconv.FormatInt(t.Len(), 10) + "]" + s.formatType(t.Elem())
	case *types.Map:
		return "map[" + s.formatType(t.Key()) + "]" + s.formatType(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan"}[t.Dir()] +
			" (" + s.formatType(t.Elem()) + ")"
	case *types.Signature:
		return "func" + s.formatSignature(t)
	case *types.Struct:
		return s.formatStruct(t)
	case *types.Interface:
		return s.formatInterface(t)
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			terms = append(terms, map[bool]string{true: "~"}[term.Tilde()]+s.formatType(term.Type()))
		}
		return strings.Join(terms, "|")
	}
	return "invalid"
}

func (s *typeFormatter) formatNamed(name *types.TypeName, args *types.TypeList) string {
	if name.Pkg() == nil {
		return name.Name()
	}
	if GetImportedName(name) == name.Name() || (!s.usesGeneratedAliases && !exportsAllNames(name.Pkg())) {
		s.checkAccess(name)
	}
	var formattedArgs []string
	for arg := range args.Types() {
		formattedArgs = append(formattedArgs, s.formatType(arg))
	}
	if formattedArgs == nil {
		return s.formatName(name)
	}
	return s.formatName(name) + "[" + strings.Join(formattedArgs, ",") + "]"
}

func (s *typeFormatter) formatSignature(sig *types.Signature) string {
	formatTuple := func(tuple *types.Tuple) (formatted []string) {
		for v := range tuple.Variables() {
			formatted = append(formatted, s.formatType(v.Type()))
		}
		return formatted
	}
	params := formatTuple(sig.Params())
	if sig.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	return "(" + strings.Join(params, ",") + ")(" + strings.Join(formatTuple(sig.Results()), ",") + ")"
}

func (s *typeFormatter) formatStruct(t *types.Struct) string {
	fields := make([]string, t.NumFields())
	for i := range fields {
		field := t.Field(i)
		s.checkAccess(field)
		// %package renames a field for the type checker only.
		s.hasInaccessibleName = s.hasInaccessibleName || strings.HasPrefix(field.Name(), symbol.ExportPrefix)
		if field.Embedded() {
			fields[i] = s.formatEmbedded(field.Type())
		} else {
			fields[i] = field.Name() + " " + s.formatType(field.Type())
		}
		if tag := t.Tag(i); tag != "" {
			fields[i] += " " + strconv.Quote(tag)
		}
	}
	return "struct{" + strings.Join(fields, ";") + "}"
}

// formatEmbedded formats the type of an embedded field. It keeps an alias, which determines the
// field's name.
func (s *typeFormatter) formatEmbedded(typ types.Type) string {
	switch t := typ.(type) {
	case *types.Pointer:
		return "*" + s.formatEmbedded(t.Elem())
	case *types.Alias:
		return s.formatNamed(t.Obj(), t.TypeArgs())
	case *types.Basic:
		if t.Kind() != types.UnsafePointer {
			return t.Name()
		}
	}
	return s.formatType(typ)
}

func (s *typeFormatter) formatInterface(t *types.Interface) string {
	var items []string
	for embedded := range t.EmbeddedTypes() {
		items = append(items, s.formatType(embedded))
	}
	for method := range t.ExplicitMethods() {
		s.checkAccess(method)
		items = append(items, method.Name()+s.formatSignature(method.Signature()))
	}
	return "interface{" + strings.Join(items, ";") + "}"
}
