package yaegi_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/engine/yaegi"
	"gotestcell/internal/shell/shelltest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random notebook")
	notebooks = flag.Uint64("notebooks", 1, "how many random notebooks to compare")
)

const cellsPerNotebook = 600

// A grammar maps each nonterminal to its productions.
type grammar map[string][]string

func readTestdata(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func readGrammar(t *testing.T) grammar {
	g := grammar{}
	for line := range strings.Lines(readTestdata(t, "grammar.txt")) {
		kind, forms, _ := strings.Cut(strings.TrimSpace(line), ": ")
		g[kind] = append(g[kind], strings.Split(strings.ReplaceAll(forms, "⏎", "\n"), " ¦ ")...)
	}
	return g
}

var nonterminalPattern = regexp.MustCompile(`‹(\w+)›`)

func (g grammar) expand(random *rand.Rand, kind string, depth int) string {
	form := g[kind][0]
	if depth > 0 {
		form = g[kind][random.IntN(len(g[kind]))]
	}
	return nonterminalPattern.ReplaceAllStringFunc(form, func(match string) string {
		return g.expand(random, nonterminalPattern.FindStringSubmatch(match)[1], depth-1)
	})
}

// TestMatchesCompiledGo runs random cells one by one in yaegi, and then all of them as one program
// under go run. Each cell must have the same output, the same panic and line, and the same resulting
// values.
func TestMatchesCompiledGo(t *testing.T) {
	g := readGrammar(t)
	prelude := readTestdata(t, "prelude.txt")
	for seed := *firstSeed; seed < *firstSeed+*notebooks; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			n := shelltest.New(t)
			n.Must(prelude)
			var cells, actual []string
			for generatedCount := 0; len(cells) < cellsPerNotebook; {
				code := g.expand(random, "cell", 4+random.IntN(3))
				cell, err := n.Session.Check(t.Context(), n.Session.Namespace(), parse.NewSource(code), check.Options{})
				if err != nil { // for example, a constant overflows
					continue
				}
				generatedCount++
				require.Less(t, generatedCount, 2*cellsPerNotebook, "most cells should be translatable")
				if _, err := yaegi.Translate(cell, false); err != nil {
					require.NotContains(t, err.Error(), "could not be translated", code)
					continue
				}
				cells = append(cells, code)
				actual = append(actual, runInterpreted(t, n, code))
			}
			for i, expected := range runCompiled(t, prelude, cells) {
				require.Equal(t, expected, actual[i], "cell %d:\n%s", i, cells[i])
			}
		})
	}
}

var cellLine = regexp.MustCompile(`(?m)^  at In\[\d+\]:(\d+):\d+$`)

func runInterpreted(t *testing.T, n *shelltest.Notebook, code string) string {
	reply := n.Run(code + ";")
	if engine := n.Session.LastEngine(); !strings.Contains(engine.Reason, "a long loop") {
		require.True(t, engine.Interpreted, "%s\n%s", code, engine)
	}
	text := reply.Stdout
	if reply.Err != nil {
		line := cellLine.FindStringSubmatch(reply.Text)
		require.NotNil(t, line, "%s\n%s", code, reply.Text)
		text += fmt.Sprintf("panic: %s\nline %s\n", reply.Err.Value, line[1])
	}
	return stripInvalidUTF8(text + n.Must("show()").Stdout)
}

func runCompiled(t *testing.T, prelude string, cells []string) []string {
	var program strings.Builder
	program.WriteString("package main\nimport \"runtime\"\n" + prelude + readTestdata(t, "driver.txt") + "var cells = []func(){\n")
	for _, code := range cells {
		fmt.Fprintf(&program, "func() {\n//line cell:1\n%s\n},\n", code)
	}
	file := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(file, []byte(program.String()+"}\n"), 0o600))
	// Stack allocation of a slice changes its capacity, which the language does not specify.
	out, err := exec.CommandContext(t.Context(), "go", "run", "-gcflags=-d=variablemakehash=qn", file).CombinedOutput()
	require.NoError(t, err, "%s", out)
	outputs := strings.Split(stripInvalidUTF8(string(out)), "-- end --\n")
	require.Len(t, outputs, len(cells)+1)
	return outputs[:len(cells)]
}

// stripInvalidUTF8 removes the bytes that are not UTF-8, which a message cannot contain.
func stripInvalidUTF8(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\uFFFD", "")
}
