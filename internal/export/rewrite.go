package export

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/lazyregexp"
)

// An edit replaces a range of source, which may be empty.
type edit struct {
	from, to token.Pos
	text     string
}

func newInsertion(pos token.Pos, text string) edit   { return edit{pos, pos, text} }
func newReplacement(node ast.Node, text string) edit { return edit{node.Pos(), node.End(), text} }

// rewriteNode returns the source of root as valid compiled Go. Of overlapping edits, the first takes
// precedence.
func (e *exporter) rewriteNode(typed *check.TypedSyntax, root ast.Node, edits ...edit) string {
	ast.PreorderStack(root, nil, func(node ast.Node, stack []ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			edits = append(edits, e.hideLaterMethods(typed, node)...)
		case *ast.SelectorExpr:
			if pkg, ok := typed.Info.Uses[asIdent(node.X)].(*types.PkgName); ok {
				edits = append(edits, e.rewriteQualifiedIdent(typed, root, node, pkg.Imported()))
				return false
			}
		case *ast.Ident:
			if placeholder := e.resolveIdent(typed, node); placeholder != "" {
				edits = append(edits, newReplacement(node, placeholder))
			} else if object, declares := typed.Info.Defs[node]; declares && len(stack) > 0 && (object == nil || object.Parent() != e.ns.Package().Scope()) {
				e.locals[node.Name] = true
				if typed.Unused[node.Pos()] {
					edits = append(edits, suppressUnused(node, stack))
				}
			}
		}
		e.checkInterfaceUses(typed, node)
		return true
	})
	return applyEdits(typed, root, edits)
}

// applyEdits returns the edited source of root.
func applyEdits(typed *check.TypedSyntax, root ast.Node, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var text strings.Builder
	pos := root.Pos()
	for _, change := range edits {
		if change.from >= pos {
			text.WriteString(typed.Syntax.GetTextBetween(pos, change.from) + change.text)
			pos = change.to
		}
	}
	return text.String() + typed.Syntax.GetTextBetween(pos, root.End())
}

func asIdent(node ast.Node) *ast.Ident {
	name, _ := node.(*ast.Ident)
	return name
}

// rewriteQualifiedIdent rewrites pkg.Name, and cell.name.
func (e *exporter) rewriteQualifiedIdent(typed *check.TypedSyntax, root ast.Node, selector *ast.SelectorExpr, pkg *types.Package) edit {
	if pkg.Path() == check.CellPath {
		placeholder := e.resolveIdent(typed, selector.Sel)
		if isShadowed(typed, root, selector.Sel) {
			e.lookupPlaceholder(placeholder).mayBeShadowed = true
		}
		return newReplacement(selector, placeholder)
	}
	e.recordLibraryVariable(typed.Info.Uses[selector.Sel])
	e.useDisplaySupport(typed.Info.Uses[selector.Sel])
	qualifier := e.importPackage(pkg.Path(), asIdent(selector.X).Name)
	if libmodel.UniqueRegistrars.Contains(typed.Info.Uses[selector.Sel]) { // Run and the tests can repeat a cell
		return newReplacement(selector, e.useNotebookSupport("register.go", "AllowRepeat")+"("+qualifier+"."+selector.Sel.Name+")")
	}
	return newReplacement(selector.X, qualifier)
}

// isShadowed reports whether a local declaration in root shadows name at its position.
func isShadowed(typed *check.TypedSyntax, root ast.Node, name *ast.Ident) bool {
	for node := range ast.Preorder(root) {
		other := asIdent(node)
		local, declares := typed.Info.Defs[other]
		if !declares || other.Name != name.Name {
			continue
		}
		if local == nil { // the variable of a type switch
			return true
		}
		if scope := local.Parent(); scope != nil && scope.Contains(name.Pos()) {
			if _, found := scope.LookupParent(name.Name, name.Pos()); found == local {
				return true
			}
		}
	}
	return false
}

// resolveIdent returns the replacement of name, or "" if it is unchanged.
func (e *exporter) resolveIdent(typed *check.TypedSyntax, name *ast.Ident) string {
	object := typed.Info.Uses[name]
	if object == nil && name.Name != "_" {
		object = typed.Info.Defs[name]
	}
	if def := typed.Uses[object]; def != nil {
		return e.declareEntity(def).formatPlaceholder()
	}
	switch {
	case object == nil:
		return ""
	case check.IsAssert(object):
		return e.useNotebookSupport("assert.go", "Assert")
	case object.Pkg() == nil:
		e.predeclared[name.Name] = true
		return ""
	case object.Pkg() != e.ns.Package() && object.Parent() == object.Pkg().Scope(): // from a dot import
		e.recordLibraryVariable(object)
		e.useDisplaySupport(object)
		pkg := e.importPackage(object.Pkg().Path(), object.Pkg().Name())
		e.lookupPlaceholder(pkg).mayBeShadowed = true
		return pkg + "." + name.Name
	}
	// The checker keeps no list of what a constant uses, nor of embedded fields.
	global := object.Parent() == e.ns.Package().Scope()
	switch object := object.(type) {
	case *types.TypeName:
		return e.getTypePlaceholder(object)
	case *types.Const:
		if global {
			return e.internConstant(object).formatPlaceholder()
		}
	case *types.Var:
		if object.Embedded() {
			return e.getTypePlaceholder(check.GetBaseTypeName(object.Type()))
		} else if def := e.ns.Lookup(name.Name); global && def != nil {
			return e.declareEntity(def).formatPlaceholder()
		}
	}
	return ""
}

// getTypePlaceholder returns the placeholder of a notebook type, or "" for any other type.
func (e *exporter) getTypePlaceholder(name *types.TypeName) string {
	if def := e.ns.LookupTypeDef(name); def != nil {
		return e.declareEntity(def).formatPlaceholder()
	}
	return ""
}

// suppressUnused returns an edit that makes the compiler accept the unused variable or label name.
func suppressUnused(name *ast.Ident, stack []ast.Node) edit {
	if labeled, ok := stack[len(stack)-1].(*ast.LabeledStmt); ok {
		return edit{name.Pos(), labeled.Colon + 1, ""}
	}
	used := "\n_ = " + name.Name
	for i, node := range slices.Backward(stack) {
		var child ast.Node = name
		if i+1 < len(stack) {
			child = stack[i+1]
		}
		switch node := node.(type) {
		case *ast.BlockStmt, *ast.CaseClause:
			return newInsertion(child.End(), used)
		case *ast.CommClause:
			if child != node.Comm {
				return newInsertion(child.End(), used)
			}
			return newInsertion(node.Colon+1, used+";")
		case *ast.RangeStmt:
			return newInsertion(node.Body.Lbrace+1, used+";")
		case *ast.ForStmt:
			return newInsertion(node.Body.Lbrace+1, used+";")
		case *ast.IfStmt:
			return newInsertion(node.Body.Lbrace+1, used+";")
		case *ast.SwitchStmt:
			return suppressUnusedInSwitch(node.Body, used)
		case *ast.TypeSwitchStmt:
			return suppressUnusedInSwitch(node.Body, used)
		}
	}
	return newInsertion(name.End(), "")
}

func suppressUnusedInSwitch(body *ast.BlockStmt, used string) edit {
	for _, stmt := range body.List {
		if clause, ok := stmt.(*ast.CaseClause); ok {
			return newInsertion(clause.Colon+1, used+";")
		}
	}
	return newInsertion(body.Rbrace, "default:"+used)
}

var notebookTypePattern = lazyregexp.New("\x01\\.([\\pL\\pN_]+)")

// formatType returns the source of typ, and reports whether the exported package can denote it.
func (e *exporter) formatType(typ types.Type) (string, bool) {
	placeholders := map[string]string{}
	isUnambiguous := true
	exactType, denotable := e.ns.FormatType(typ, func(name *types.TypeName) string {
		placeholder := e.getTypePlaceholder(name)
		if placeholder == "" {
			return e.importPackage(name.Pkg().Path(), name.Pkg().Name()) + "." + name.Name()
		}
		isUnambiguous = isUnambiguous && cmp.Or(placeholders[name.Name()], placeholder) == placeholder
		placeholders[name.Name()] = placeholder
		return placeholder
	})
	// This form preserves byte, any and parameter names, but distinguishes the notebook's types only
	// by name.
	readable := notebookTypePattern().ReplaceAllStringFunc(types.TypeString(typ, func(pkg *types.Package) string {
		if pkg == e.ns.Package() {
			return "\x01"
		}
		return e.importPackage(pkg.Path(), pkg.Name())
	}), func(name string) string {
		isUnambiguous = isUnambiguous && placeholders[name[2:]] != ""
		return placeholders[name[2:]]
	})
	if isUnambiguous {
		return readable, denotable
	}
	return exactType, denotable
}
