// Package inspect formats the signature, documentation, value and source of a name.
//
// It resolves the name to a go/types object with package complete, then finds the declaration at the
// object's position, in a cell's syntax tree or in a library file that it parses on demand.
package inspect

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/doc/comment"
	"go/token"
	"go/types"
	"math"
	"path"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/symbol"
)

// Library provides the packages that are available locally, and their source directories.
type Library interface {
	complete.Library
	// SourceDir returns "" for an unknown package.
	SourceDir(path string) string
}

// Describer formats descriptions as plain text. The description of an unresolved name is empty.
type Describer struct {
	Library Library
	// FormatValue returns the current value of a notebook variable.
	FormatValue func(*check.Def) string
	// IncludeSource adds the declaration's source to each description.
	IncludeSource bool
}

// DescribeCursor describes the name at the offset cursor, or the function whose argument list
// contains cursor.
func (d Describer) DescribeCursor(ns *check.Namespace, code string, cursor int) (text string) {
	complete.ResolveName(ns, d.Library, code, cursor, func(resolution complete.Resolution) { text = d.describeResolution(ns, resolution) })
	return text
}

// DescribeExpression describes a name, the type of any other expression, the package with an import path,
// or the names that match a pattern.
func (d Describer) DescribeExpression(ns *check.Namespace, expression string) string {
	if text := d.DescribeCursor(ns, expression, len(expression)); text != "" {
		return text
	}
	typ := complete.InferType(ns, d.Library, expression)
	hasType := typ != nil && typ != types.Typ[types.Invalid]
	if unquoted := strings.Trim(expression, `"`); !hasType || unquoted != expression {
		if pkg, err := d.Library.Import(unquoted); err == nil {
			return d.describePackage(pkg)
		}
	}
	if hasType {
		return expression + " has the type " + types.TypeString(typ, complete.QualifyPackage) + "\n"
	}
	return d.listMatchingNames(ns, expression)
}

// listMatchingNames lists the names that match a pattern such as strings.*Prefix.
func (d Describer) listMatchingNames(ns *check.Namespace, pattern string) string {
	start := strings.LastIndexByte(pattern, '.') + 1
	if !strings.Contains(pattern[start:], "*") {
		return ""
	}
	var list strings.Builder
	for _, match := range complete.FindCompletions(ns, d.Library, pattern[:start], start).Matches {
		if matched, _ := path.Match(pattern[start:], match.Text); matched { // a malformed pattern matches nothing
			list.WriteString(strings.TrimSpace(pattern[:start]+match.Text+" "+match.Signature) + "\n")
		}
	}
	return list.String()
}

const assertDoc = `func assert(condition bool, message ...any)

assert ends the cell, or fails the test, if the condition is false. It shows the values on both
sides of a comparison. With a dot, as in assert.Equal, the name is testify's package.
`

func (d Describer) describeResolution(ns *check.Namespace, resolution complete.Resolution) string {
	switch {
	case resolution.Package != nil:
		return d.describePackage(resolution.Package)
	case resolution.Def != nil && resolution.Def.Err != nil:
		return resolution.Def.FormatError() + "\n"
	case resolution.Object == nil:
		return ""
	case check.IsAssert(resolution.Object):
		return assertDoc
	}
	result := d.findDeclaration(resolution)
	header := formatHeader(resolution.Object, result, ns.Package())
	if resolution.Def != nil && resolution.Def.Kind == check.Var {
		// If the code redeclares the variable, report the value of the notebook's current version.
		if current := ns.Lookup(resolution.Def.Name); current != nil && current.Storage == resolution.Def.Storage && current.Err == nil {
			if value := d.FormatValue(current); value != "" {
				header += "\nValue: " + value
			}
		}
	}
	parts := []string{header, formatDoc(result.doc)}
	if name, ok := resolution.Object.(*types.TypeName); ok {
		parts = append(parts, formatMethods(name, ns.Package()))
	}
	if d.IncludeSource {
		parts = append(parts, result.source)
	}
	return joinParagraphs(append(parts, result.location)...)
}

func joinParagraphs(parts ...string) string {
	var text string
	for _, part := range parts {
		part = strings.TrimRight(part, "\n")
		if part != "" {
			text += part + "\n\n"
		}
	}
	return strings.TrimSuffix(text, "\n")
}

func formatHeader(object types.Object, result declaration, from *types.Package) string {
	text := types.ObjectString(object, complete.QualifyPackage)
	switch object := object.(type) {
	case *types.Builtin:
		if _, ok := result.node.(*ast.FuncDecl); ok {
			return result.source
		}
	case *types.Const:
		return text + " = " + formatConstant(object.Val())
	case *types.TypeName:
		if structType, ok := object.Type().Underlying().(*types.Struct); ok && !object.IsAlias() {
			return "type " + types.TypeString(object.Type(), complete.QualifyPackage) + " struct {" + formatFields(structType, from) + "\n}"
		}
		if interfaceType, ok := object.Type().Underlying().(*types.Interface); ok && interfaceType.IsMethodSet() && !object.IsAlias() {
			return "type " + types.TypeString(object.Type(), complete.QualifyPackage) + " interface"
		}
	}
	return text
}

// formatConstant formats value. A float has float64 precision, whereas value.String has six digits.
func formatConstant(value constant.Value) string {
	if value.Kind() == constant.Float {
		if number, _ := constant.Float64Val(value); number != 0 && !math.IsInf(number, 0) {
			return fmt.Sprint(number)
		}
	}
	return value.String()
}

func formatFields(structType *types.Struct, from *types.Package) (text string) {
	unexportedNote := ""
	for field := range structType.Fields() {
		if field.Exported() || field.Pkg() == from {
			text += "\n    " + field.Name() + " " + complete.FormatSignature(field)
		} else {
			unexportedNote = "\n    // and unexported fields"
		}
	}
	return text + unexportedNote
}

func formatMethods(name *types.TypeName, from *types.Package) (text string) {
	for _, member := range complete.ListMembers(name.Type(), from) {
		if _, ok := member.(*types.Func); ok {
			text += "\n    " + member.Name() + strings.TrimPrefix(complete.FormatSignature(member), "func")
		}
	}
	if text == "" {
		return ""
	}
	return "Methods:" + text
}

func formatDoc(doc string) string {
	printer := comment.Printer{TextWidth: 96, TextCodePrefix: "    "}
	parser := comment.Parser{LookupSym: func(_, _ string) bool { return true }} // accept every doc link, so that its brackets are removed
	return string(printer.Text(parser.Parse(doc)))
}

func (d Describer) describePackage(pkg *types.Package) string {
	parts := []string{fmt.Sprintf("package %s // import %q", pkg.Name(), symbol.Strip(pkg.Path())), formatDoc(d.readPackageDoc(pkg))}
	if d.IncludeSource {
		var members strings.Builder
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) && !symbol.IsMangled(name) {
				members.WriteString(name + " " + complete.FormatSignature(pkg.Scope().Lookup(name)) + "\n")
			}
		}
		parts = append(parts, members.String())
	}
	return joinParagraphs(parts...)
}
