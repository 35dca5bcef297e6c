package lower_test

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/engine/lower"
)

var (
	lineDirectivePattern = regexp.MustCompile(`(?m)^//line .*\n|/\*line [^*]*\*/`)
	blankLinesPattern    = regexp.MustCompile(`\n{2,}`)
)

// TestGoldenFiles compares each unit, without its line directives, with the expected source.
// Each unit must also type-check, so that -update cannot record invalid Go.
func TestGoldenFiles(t *testing.T) {
	fset := token.NewFileSet()
	config := types.Config{Importer: checktest.NewPackages(fset)}
	checktest.RunGoldenFiles(t, func(t *testing.T, ns *check.Namespace, code string) string {
		source := lowerCell(t, ns, code).Source
		file, err := parser.ParseFile(fset, "unit.go", source, 0)
		require.NoError(t, err, "%s", source)
		_, err = config.Check("main", fset, []*ast.File{file}, nil)
		require.NoError(t, err, "%s", source)
		return blankLinesPattern.ReplaceAllString(lineDirectivePattern.ReplaceAllString(string(source), ""), "\n")
	})
}

// lowerCell commits code to ns, and returns a unit with its statements and declarations.
func lowerCell(t testing.TB, ns *check.Namespace, code string) *lower.Unit {
	cell := checktest.CommitCell(t, ns, code)
	return lower.New().Lower(lower.Job{Namespace: ns, Cell: cell, Defs: cell.Declared})
}

func TestUnitIsIndependentOfUnrelatedCells(t *testing.T) {
	const code = "type T struct{ n int }\nfunc (t T) Get() int { return t.n }\nx := T{1}\nx.Get()"
	expected := lowerCell(t, checktest.NewNamespace(), code)
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, "func unrelated() {}\ny := 2")
	assert.Equal(t, string(expected.Source), string(lowerCell(t, ns, code).Source))
}

func TestCanceledLoweringYieldsNoUnit(t *testing.T) {
	ns := checktest.NewNamespace()
	cell := checktest.CommitCell(t, ns, "func f() {}\nf()")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	unit, err := lower.New().LowerContext(ctx, lower.Job{Namespace: ns, Cell: cell})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, unit)
}

func TestLineDirectivesPreservePositions(t *testing.T) {
	unit := lowerCell(t, checktest.NewNamespace(), "c := make(chan int, 1)\nc <-\n\t1\nfunc f() {\n\tprintln(42)\n}\nprintln(43)")
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "unit.go", unit.Source, 0)
	require.NoError(t, err)
	lineByLiteral := map[string]int{}
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok {
			lineByLiteral[literal.Value] = fset.Position(literal.Pos()).Line
		}
	}
	assert.Equal(t, 5, lineByLiteral["42"])
	assert.Equal(t, 7, lineByLiteral["43"])
}

func formatMethod(index int) string {
	return fmt.Sprintf("func (t T) M%d() int { return t.n + %[1]d }\n", index)
}

// BenchmarkAddMethod checks and lowers a cell that adds the last of methodCount methods to a type.
func BenchmarkAddMethod(b *testing.B) {
	for _, methodCount := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(methodCount), func(b *testing.B) {
			var code strings.Builder
			code.WriteString("type T struct{ n int }\n")
			for index := 1; index < methodCount; index++ {
				code.WriteString(formatMethod(index))
			}
			ns := checktest.NewNamespace()
			checktest.CommitCell(b, ns, code.String())
			b.ReportAllocs()
			var unit *lower.Unit
			for b.Loop() {
				unit = lowerCell(b, ns.Fork(), formatMethod(methodCount))
			}
			b.ReportMetric(float64(len(unit.Source)), "source-bytes")
		})
	}
}
