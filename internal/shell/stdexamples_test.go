package shell_test

import (
	"context"
	"flag"
	"go/ast"
	"go/build"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

var examplePackages = flag.String("examples", "^(container/.*|math/big|regexp)$", "a pattern for the standard packages whose examples are run")

// TestStandardExamples runs the examples of the standard library with a cell for each statement, so
// that the two engines alternate on the same values.
func TestStandardExamples(t *testing.T) {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	packagePattern := regexp.MustCompile(*examplePackages)
	for _, path := range slices.DeleteFunc(slices.Clone(tools.ListStdPaths()), func(path string) bool { return !packagePattern.MatchString(path) }) {
		files, err := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", path, "example*_test.go"))
		require.NoError(t, err)
		for _, name := range files {
			t.Run(path+"/"+filepath.Base(name), func(t *testing.T) { runExamples(t, name) })
		}
	}
}

func runExamples(t *testing.T, name string) {
	source, err := os.ReadFile(name)
	require.NoError(t, err)
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, source, parser.ParseComments)
	require.NoError(t, err)
	getSource := func(from, to ast.Node) string {
		return string(source[fset.Position(from.Pos()).Offset:fset.Position(to.End()).Offset]) + "\n"
	}
	var declarations string
	bodies := map[string][]ast.Stmt{}
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && strings.HasPrefix(fn.Name.Name, "Example") {
			bodies[fn.Name.Name] = fn.Body.List
		} else {
			declarations += getSource(decl, decl)
		}
	}
	n := shelltest.New(t)
	for _, example := range doc.Examples(file) {
		if example.Output == "" || example.Unordered {
			continue
		}
		n.Must(declarations) // again, since a variable may shadow a package's name
		actual := ""
		for body := bodies["Example"+example.Name]; len(body) > 0; {
			length := 1
			if parse.HasDeferOrReturn(body[0]) {
				length = len(body)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			reply := n.Send(ctx, shell.Request{Code: getSource(body[0], body[length-1]) + ";"})
			cancel()
			if reply.Err != nil {
				actual += reply.Text
				break
			}
			actual += reply.Stdout
			body = body[length:]
		}
		assert.Equal(t, strings.TrimSpace(example.Output), strings.TrimSpace(actual), example.Name)
	}
}
