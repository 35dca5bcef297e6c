package testrunner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/testrunner"
)

var seedCount = flag.Int("seeds", 3, "the number of random notebooks that the property test edits")

// In these templates, S is a slice variable, N an int variable and D a digit. An edit replaces a setup
// cell with another of its own templates.
var (
	setupTemplates = [][]string{
		{"const c = D"},
		{"n0, n1 := D, c", "n0, n1 := D, c\nfunc side() int { return n1 }"},
		{"s0 := []int{D, n0}", "s0 := []int{1, 2}"},
		{"s1 := s0[:1]", "s1 := slices.Clone(s0)", "s1 := []int{1, 2}"},
		{"func f() int { return D }", "func f() int { return c + N }", "func f() int { return S[0] }", "// A comment.\nfunc f() int { return 1 }"},
		{"type T struct{ p *int }\nfunc (t T) String() string { return fmt.Sprint(*t.p + D) }"},
		{"box := T{&N}", "box := T{&S[0]}", "box := T{new(int)}"},
		{"m := map[int][]int{0: S}", "m := map[int][]int{0: {D}}"},
		{"g := func() int { return f() + D }", "g := func() int { return N }", "own := D\ng := func() int { own++; return own }",
			"g := func(p *int) func() int { return func() int { return *p + N } }(&S[0])"},
		{"var shown any = box", "var shown any = S", "var shown any = D"},
		{"func poke() { S[0]++ }", "func poke() { N += D }", "func poke() { *box.p = D }"},
		{"func file() string { text, _ := os.ReadFile(\"in.txt\"); return string(text) }"},
		{"out := new(bytes.Buffer)\nlogger := log.New(out, \"\", 0)"},
		{"handle := unique.Make(D)"},
	}
	mutationTemplates = []string{
		"N = D", "N++", "S[0] = D", "S = append(S, D)", "S = S", "slices.Reverse(S)", "copy(S, S)", "*box.p += 1", "box.p = &N",
		"m[0][0] = D", "m[0] = S", "m[D] = []int{1}", "poke()", "g()", "g = f", "g = func() int { return S[0] }", "shown = S",
		"if s, ok := shown.([]int); ok { s[0]++ }", "alias := S\nalias[0] = D\nalias = nil", "fmt.Sprint(S, box, shown);", "unrelated := D",
		"%%testcell\nS[0] = D\npoke()", "%%testcell shared\npoke()", "%%testcell ->(n0)\nS[0]++\nn0 := D", "S[0]++\npanic(1)",
		"!echo D > in.txt", "%env MODE=D", "%rm n1", "%replay", "S[:1]", "S = _", "_[0]++",
		"logger.Print(D)", "handle = unique.Make(D)", "%timeit -n 1 -r 1 poke()", `os.WriteFile("in.txt", []byte("D"), 0o644)`,
		"!ln -sf D link", "var group sync.WaitGroup\ngroup.Go(poke)\ngroup.Wait()",
	}
	expressionTemplates = []string{
		"N", "S", "f()", "box", "m", "g()", "shown", "c", "file()", `os.Getenv("MODE")`, "func() any { s0[0] = 99; return s1 }()",
		"func() any { poke(); return N + S[0] }()", "out.Len()", "handle.Value()",
		`os.Readlink("link")`, `exec.Command("cat", "in.txt").Output()`, `slices.Contains(os.Environ(), "MODE=1")`,
	}
	placeholder = regexp.MustCompile(`\b[SND]\b`)
)

func TestCurrentPassingResultPassesWhenRerun(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			runRandomEdits(t, rand.New(rand.NewPCG(uint64(seed), 4)))
		})
	}
}

func runRandomEdits(t *testing.T, random *rand.Rand) {
	const steps, testedCells = 40, 8
	n := openFixture(t, t.TempDir())
	var history strings.Builder
	runCell := func(id, code string) {
		fmt.Fprintf(&history, "--- %s\n%s\n", id, code)
		n.runCell(id, code) // a random cell may fail, and must still be tracked
	}
	// addAssertion runs a cell whose test asserts the current value of a random expression.
	addAssertion := func(id string) {
		expression := "fmt.Sprint(" + expandTemplate(random, expressionTemplates) + ")"
		if reply := n.Run("%%testcell\n" + expression); reply.Err == nil {
			runCell(id, fmt.Sprintf("func %s_test() { assert(%s == %s) }", id, expression, reply.Value))
		}
	}
	for i, templates := range setupTemplates {
		runCell(fmt.Sprint("setup", i), expandTemplate(random, templates))
	}
	for i := range testedCells {
		addAssertion(fmt.Sprint("check", i))
	}
	currentCount := 0
	staleCount := 0
	for range steps {
		if i := random.IntN(3 * len(setupTemplates)); i < len(setupTemplates) {
			runCell(fmt.Sprint("setup", i), expandTemplate(random, setupTemplates[i]))
		} else {
			runCell(fmt.Sprint("change", i%4), expandTemplate(random, mutationTemplates))
		}
		for _, state := range n.getTestStates() {
			if state.Stale {
				staleCount++
				addAssertion(state.CellID)
			} else if state.OK() {
				currentCount++
				// A subtest pattern makes the run partial, so it does not replace the stored result.
				_, err := n.RunCellTests(t.Context(), n.sink, state.CellID, testrunner.Selection{Run: "./."})
				require.NoError(t, err, "%s is green and fresh after:\n%s", state.CellID, &history)
			}
		}
	}
	require.Greater(t, currentCount, steps, "the property is vacuous if few results are current")
	require.Positive(t, staleCount)
}

// These cells have no undefined name in any order below storedSetup.
var (
	storedSetup     = []string{"reset", "!printf 0 > in.txt; ln -sf 0 link\n%env MODE=0", "setup", "n0, n1, s0, s1 := 0, 0, []int{0}, []int{0}\nfunc poke() { s0[0]++ }"}
	storedTemplates = []string{
		"N = D", "N++", "S[0] = D", "s1 = s0", "poke()", "unrelated := D", "// D", "!printf D > in.txt", "%env MODE=D",
		`os.Setenv("MODE", "D");`, `os.WriteFile("in.txt", []byte("D"), 0o644);`, "%%testcell shared\npoke()",
		`os.WriteFile("in.txt", fmt.Append(nil, N), 0o644);`, "log.SetFlags(N)", "!ln -sf D link",
	}
	storedExpressions = []string{"N", "S", "log.Flags()", `fmt.Sprint(os.Readlink("link"))`, `os.Getenv("MODE")`, `fmt.Sprint(os.ReadFile("in.txt"))`}
)

func TestFreshStoredResultAgreesWithNewRun(t *testing.T) {
	const steps = 10
	random := rand.New(rand.NewPCG(uint64(*seedCount), 5))
	var n *notebookFixture
	newCell := func() []string {
		return []string{fmt.Sprint("c", random.Uint32()), expandTemplate(random, storedTemplates)}
	}
	runAbove := func(cells [][]string) {
		n.runCell("reset", "%reset")
		for cell := range slices.Chunk(slices.Concat(storedSetup, slices.Concat(cells...)), 2) {
			require.Nil(t, n.runCell(cell[0], cell[1]).Err)
		}
	}
	freshCount := 0
	for range steps {
		n = openFixture(t, t.TempDir())
		cells := [][]string{newCell(), newCell(), newCell()}
		runAbove(cells)
		expression := "fmt.Sprint(" + expandTemplate(random, storedExpressions) + ")"
		value := n.runCell("check", "%%testcell\n"+expression).Value
		check := []string{"check", fmt.Sprintf("func check_test() { assert(%s == %s) }", expression, value)}
		n.saveNotebook(slices.Concat(storedSetup, slices.Concat(cells...), check)...)
		require.Nil(t, n.runCell(check[0], check[1]).Err)

		edited := slices.Clone(cells)
		switch index := random.IntN(len(cells)); random.IntN(4) {
		case 0:
			edited = slices.Insert(edited, index, newCell())
		case 1:
			edited = slices.Delete(edited, index, index+1)
		case 2:
			edited[index] = []string{cells[index][0], newCell()[1]}
		default:
			edited[0], edited[index] = edited[index], edited[0]
		}
		n.saveNotebook(slices.Concat(storedSetup, slices.Concat(edited...), check)...)
		if slices.Contains(n.summarizeStoredResults(), "check ✓ 1/1") {
			freshCount++
			runAbove(edited)
			require.Nil(t, n.runCell(check[0], check[1]).Err, "%q is fresh after %q became %q", check[1], cells, edited)
		}
	}
	require.Positive(t, freshCount, "the property is vacuous if no result is fresh")
}

// expandTemplate returns a random one of templates, with its placeholders replaced.
func expandTemplate(random *rand.Rand, templates []string) string {
	return placeholder.ReplaceAllStringFunc(templates[random.IntN(len(templates))], func(kind string) string {
		return map[string]string{"S": "s", "N": "n"}[kind] + fmt.Sprint(random.IntN(2))
	})
}
