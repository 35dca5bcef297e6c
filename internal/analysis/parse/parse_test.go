package parse_test

import (
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

const mixedSource = `x := 1
import "os"
func (t T) M() {}
func() T { return T{} }()
for i := 0; i < 2; i++ {}
type T struct{}; var y = 2
func f() {}
x`

func TestParseClassifiesItemsAndPreservesPositions(t *testing.T) {
	cell, err := parse.Parse(token.NewFileSet(), parse.NewSource(mixedSource))
	require.NoError(t, err)
	assert.Len(t, cell.Imports, 1)
	var decls, stmts []string
	for _, decl := range cell.Decls {
		decls = append(decls, cell.GetText(decl))
		assert.True(t, strings.HasPrefix(mixedSource[cell.Offset(decl.Pos()):], cell.GetText(decl)))
	}
	for _, stmt := range cell.Stmts {
		stmts = append(stmts, cell.GetText(stmt))
		assert.True(t, strings.HasPrefix(mixedSource[cell.Offset(stmt.Pos()):], cell.GetText(stmt)))
	}
	assert.Equal(t, []string{"func (t T) M() {}", "type T struct{}", "func f() {}"}, decls)
	assert.Equal(t, []string{"x := 1", "func() T { return T{} }()", "for i := 0; i < 2; i++ {}", "var y = 2", "x"}, stmts)
	assert.Equal(t, "cell:6:18", symbol.Strip(cell.Position(cell.Stmts[3].Pos()).String()))
}

func TestParseAcceptsBOMAndUnicodeSpaces(t *testing.T) {
	cell, err := parse.Parse(token.NewFileSet(), parse.NewSource("\uFEFFx\u00a0:= \"\u00a0\"\r\n\u200Bx; // done\r\n"))
	require.NoError(t, err)
	assert.Equal(t, "x  := \"\u00a0\"", cell.GetText(cell.Stmts[0]))
	assert.False(t, cell.EndsWithSemicolon(cell.Stmts[0]))
	assert.True(t, cell.EndsWithSemicolon(cell.Stmts[1]))
}

func TestParseErrorsIncludePosition(t *testing.T) {
	for code, expected := range map[string]string{
		"x := 1\nfunc f() {\n":                 "cell:2:10: this { is never closed",
		"func f() {\n\tg(h(1)\n\tx := 0\n}":    "cell:2:8: missing ',' before newline in argument list; possibly missing )",
		"a := 1\ng(h(1)\nx := 0":               "cell:2:7: missing ','",
		"func f() {\n\tx := a[1\n\tg()\n}":     "cell:2:10: expected ']'",
		"func f() {\n\tif a {\n}\nfunc g() {}": "cell:4:6: expected '('",
		"x := 1 }":                             "cell:1:8: unexpected }",
		"f(1]":                                 "cell:1:4: unexpected ], expected )",
		"x :=":                                 "cell:1:5: unexpected end of the cell",
		"x := \"a":                             "cell:1:6: string literal not terminated",
		"a\nb c":                               "cell:2:3: expected ';', found c",
		"aᐧb := 1":                             "reserved",
		strings.Repeat("(", 1001):              "limit of 1000",
		strings.Repeat(" ", parse.MaxBytes+1):  "the limit is",
	} {
		_, err := parse.Parse(token.NewFileSet(), parse.NewSource(code))
		require.Error(t, err)
		assert.Contains(t, symbol.Strip(err.Error()), expected)
	}
}

func TestFindMagicLines(t *testing.T) {
	text := "%env A=`\ns := `\n%no\n`\n  !echo it's\n!(a &&\n!b)\nx := 7 +\n!c\n/*\n%no\n*/\nif a {\n!no\n}\n%cd"
	lines := parse.FindMagicLines(text, func(_ []int, line, last int) bool { return line == 6 && last == 7 })
	assert.Equal(t, []int{1, 5, 16}, lines)
}

func FuzzParse(f *testing.F) {
	f.Add(mixedSource)
	f.Add("package main\n//line a.go:7\nfunc main() {}\n!ls\n%cd")
	f.Fuzz(func(t *testing.T, code string) {
		for _, line := range parse.FindMagicLines(code, func(_ []int, line, _ int) bool { return line%2 == 0 }) {
			lines := strings.Split("\n"+code, "\n")
			if !strings.HasSuffix(lines[line-1], `\`) {
				require.Regexp(t, "^[%!$]", strings.TrimSpace(lines[line]))
			}
		}
		source := parse.NewSource(code)
		cell, err := parse.Parse(token.NewFileSet(), source)
		if err != nil {
			return
		}
		for _, stmt := range cell.Stmts {
			require.Equal(t, source.Code[cell.Offset(stmt.Pos())], cell.GetText(stmt)[0])
		}
	})
}
