package inspect

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// declaration is the source and documentation of an object. It is the zero value if the source was
// not found.
type declaration struct {
	node                  ast.Node
	doc, source, location string
}

func (d Describer) findDeclaration(resolution complete.Resolution) declaration {
	ns := resolution.Cell.Namespace
	// A type can list the object of an earlier version of a method.
	if fn, isFunc := resolution.Object.(*types.Func); isFunc && ns.LookupMethodDef(fn) != nil {
		resolution.Object = ns.LookupMethodDef(fn).Object
	}
	position := ns.FileSet().Position(resolution.Object.Pos())
	switch pkg := resolution.Object.Pkg(); pkg {
	case nil:
		return findInLibraryFile(filepath.Join(d.Library.SourceDir("fmt"), "../builtin/builtin.go"), resolution.Object.Name(), 0)
	case types.Unsafe:
		return findInLibraryFile(filepath.Join(d.Library.SourceDir("fmt"), "../unsafe/unsafe.go"), resolution.Object.Name(), 0)
	case ns.Package():
	default:
		result := findInLibraryFile(filepath.Join(d.Library.SourceDir(pkg.Path()), filepath.Base(position.Filename)), resolution.Object.Name(), position.Line)
		result.location = fmt.Sprintf("From %s/%s:%d", symbol.Strip(pkg.Path()), filepath.Base(position.Filename), position.Line)
		return result
	}
	if position.Filename == resolution.Cell.Syntax.Name {
		return findInCell(resolution.Cell.Syntax, resolution.Object.Pos())
	}
	var result declaration
	file := ns.FileSet().File(resolution.Object.Pos())
	for _, def := range ns.ListDefs() {
		if def.Syntax != nil && ns.FileSet().File(def.Pos) == file {
			result = findInCell(def.Syntax, resolution.Object.Pos())
			break
		}
	}
	result.location = fmt.Sprintf("From %s:%d", position.Filename, position.Line)
	return result
}

// findInLibraryFile returns the declaration of name at line in the file path. If line is 0, any line
// matches.
func findInLibraryFile(path, name string, line int) (result declaration) {
	fset := token.NewFileSet()
	text, _ := os.ReadFile(path) // an unreadable file yields no documentation
	file, err := parser.ParseFile(fset, path, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return result
	}
	result.searchNode(file, func(ident *ast.Ident) bool {
		return ident.Name == name && (line == 0 || fset.Position(ident.Pos()).Line == line)
	})
	if result.node != nil {
		result.source = string(text[fset.Position(result.node.Pos()).Offset:fset.Position(result.node.End()).Offset])
	}
	return result
}

func findInCell(cell *parse.File, pos token.Pos) (result declaration) {
	declares := func(ident *ast.Ident) bool { return ident.Pos() == pos }
	for _, decl := range cell.Decls {
		result.searchNode(decl, declares)
	}
	for _, stmt := range cell.Stmts {
		result.searchNode(stmt, declares)
	}
	if result.node == nil {
		return result
	}
	result.source = cell.GetText(result.node)
	if result.doc == "" {
		result.doc = findLeadingComment(cell, result.node)
	}
	return result
}

// findLeadingComment returns the comment on the line before node. The parser attaches no comments to
// statements.
func findLeadingComment(cell *parse.File, node ast.Node) string {
	for _, group := range cell.Comments {
		if group.Text() == "" || cell.Position(group.End()).Line+1 != cell.Position(node.Pos()).Line {
			continue
		}
		before := cell.Source.Code[:max(cell.Offset(group.Pos()), 0)]
		if strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == "" {
			return group.Text()
		}
	}
	return ""
}

// searchNode stores the first declaration under root that declares an identifier for which isTarget
// is true.
func (result *declaration) searchNode(root ast.Node, isTarget func(*ast.Ident) bool) {
	ast.PreorderStack(root, nil, func(node ast.Node, parents []ast.Node) bool {
		names, doc := listDeclaredNames(node)
		if result.node == nil && slices.ContainsFunc(names, isTarget) {
			result.node = node
			result.doc = doc.Text()
			if _, isSpec := node.(ast.Spec); isSpec {
				group, _ := parents[len(parents)-1].(*ast.GenDecl)
				if !group.Lparen.IsValid() { // a leading comment has priority over a trailing one
					result.doc = cmp.Or(group.Doc.Text(), result.doc)
				}
				result.doc = cmp.Or(result.doc, group.Doc.Text())
				if len(group.Specs) == 1 || group.Tok == token.CONST {
					result.node = group
				}
			}
		}
		return result.node == nil
	})
}

func listDeclaredNames(node ast.Node) (names []*ast.Ident, doc *ast.CommentGroup) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return []*ast.Ident{node.Name}, node.Doc
	case *ast.TypeSpec:
		return []*ast.Ident{node.Name}, cmp.Or(node.Doc, node.Comment)
	case *ast.ValueSpec:
		return node.Names, cmp.Or(node.Doc, node.Comment)
	case *ast.Field:
		return node.Names, cmp.Or(node.Doc, node.Comment)
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			if name, ok := target.(*ast.Ident); ok && node.Tok == token.DEFINE {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (d Describer) readPackageDoc(pkg *types.Package) (doc string) {
	dir := d.Library.SourceDir(pkg.Path())
	entries, _ := os.ReadDir(dir) // an unreadable directory yields no documentation
	for _, entry := range entries {
		name := entry.Name()
		if matchesBuild, _ := build.Default.MatchFile(dir, name); matchesBuild && !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly|parser.ParseComments)
			if err == nil && file.Name.Name == pkg.Name() && file.Doc != nil {
				doc += "\n" + file.Doc.Text() // as in go doc, the comments of all files are joined
			}
		}
	}
	return strings.TrimPrefix(doc, "\n")
}
