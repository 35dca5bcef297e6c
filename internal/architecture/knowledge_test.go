package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// libraryNamePackages may match library names. libmodel imports check, which therefore cannot use it.
var libraryNamePackages = []string{"internal/analysis/libmodel", "internal/analysis/check"}

var qualifiedNameCall = regexp.MustCompile(`\.(FullName\(\)|Pkg\(\)\.Path\(\))$`)

// matchesLibraryName reports whether node compares the full name or the package of an object with string literals.
func matchesLibraryName(node ast.Node) bool {
	var operands []ast.Expr
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op == token.EQL || node.Op == token.NEQ {
			operands = []ast.Expr{node.X, node.Y}
		}
	case *ast.CallExpr:
		if callee := types.ExprString(node.Fun); callee == "slices.Contains" || callee == "strings.HasPrefix" {
			operands = node.Args
		}
	case *ast.SwitchStmt:
		return node.Tag != nil && isQualifiedName(node.Tag)
	}
	return slices.ContainsFunc(operands, isQualifiedName) && slices.ContainsFunc(operands, func(operand ast.Expr) bool {
		_, isList := operand.(*ast.CompositeLit)
		literal, isLiteral := operand.(*ast.BasicLit)
		return isList || (isLiteral && literal.Value != `"main"`)
	})
}

func isQualifiedName(expr ast.Expr) bool {
	return qualifiedNameCall.MatchString(types.ExprString(expr))
}

func TestOnlyLibmodelMatchesLibraryNames(t *testing.T) {
	forEachSourceFile(t, func(name string, file *ast.File) {
		if slices.Contains(libraryNamePackages, path.Dir(name)) {
			return
		}
		for _, decl := range file.Decls {
			if fn, isFunc := decl.(*ast.FuncDecl); isFunc && slices.ContainsFunc(slices.Collect(ast.Preorder(fn)), matchesLibraryName) {
				t.Errorf("%s: %s matches a library name; add a Set or a trait to libmodel", name, fn.Name)
			}
		}
	})
}

func TestMatchesLibraryName(t *testing.T) {
	for source, expected := range map[string]bool{
		`fn.FullName() == "time.Sleep"`:                      true,
		`slices.Contains([]string{"maps"}, fn.Pkg().Path())`: true,
		`strings.HasPrefix(fn.FullName(), "flag.")`:          true,
		`fn.Pkg().Path() != "main"`:                          false,
		`fn.Pkg().Path() == importPath`:                      false,
	} {
		expr, err := parser.ParseExpr(source)
		require.NoError(t, err)
		assert.Equal(t, expected, matchesLibraryName(expr), source)
	}
}

var externalLinkname = regexp.MustCompile(`^//go:linkname \S+ \S+`)

func TestOnlyGoruntimeLinksToGoInternals(t *testing.T) {
	forEachSourceFile(t, func(name string, file *ast.File) {
		if path.Dir(name) == "internal/worker/goruntime" {
			return
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				assert.False(t, externalLinkname.MatchString(comment.Text) && !strings.Contains(comment.Text, modulePrefix), "%s: %s", name, comment.Text)
			}
		}
	})
}
