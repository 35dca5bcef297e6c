package shell_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

func TestCheckCompleteness(t *testing.T) {
	for _, code := range []string{
		"", "1", "x := 1 // one", "x++", "// note", "func f() {\n}", "%who", "!ls (", "!echo it's", "name?", "a := `\n`", "x := 1;",
		"%%testcell\nx := 1\n", "%%testcell\nx := 1\n    ", "%%bash\nif (\n", "%time f()", "/* a */", "%%\nf()\n",
	} {
		status, _ := shell.CheckCompleteness(code)
		assert.Equal(t, shell.Complete, status, code)
	}
	for code, indentDepth := range map[string]int{
		"func f() {": 1, "func f() {\n    for {": 2, "func f() {\n": 1, "x := []int{\n    1,": 1, "1 +": 1, "b.Write().": 1, "f(": 1,
		"x :=": 1, "s := `a": 0, "/* a": 0, "func f() { // {": 1, "%%testcell": 0, "%%testcell\nx := 1": 0, "%%testcell\nif x {\n": 1,
		"%%bash\necho": 0, `!echo \`: 0, "%%\nf()": 0, "%timeit f(": 1, "!f(": 1, "if a {\r\n": 1,
	} {
		status, indent := shell.CheckCompleteness(code)
		assert.Equal(t, shell.Incomplete, status, code)
		assert.Equal(t, strings.Repeat(shell.Indent, indentDepth), indent, code)
	}
	for _, code := range []string{")", "f(]", `s := "a`, `f("a`, "1 1", "x := := 1", "import = 7q"} {
		status, _ := shell.CheckCompleteness(code)
		assert.Equal(t, shell.Invalid, status, code)
	}
}

const declarations = `
import enc "encoding/hex"

// Point is a place.
type Point struct {
	// X goes right.
	X, Y int
	label string // what it is called
	*bytes.Buffer
}

// Norm measures p.
func (p *Point) Norm() float64 { return math.Hypot(float64(p.X), float64(p.Y)) }

type loud struct{}
func (loud) String() string { for {} }

const limit = 3 // the most
// origin is the start.
origin := Point{X: 7}
points, größe, noise := []Point{origin}, 2, loud{}
prices := map[string]int{"pear": 1, "pea\"s": 2, "fig": 3}
plain := struct{ X int }{7}
shop := &struct{ stock map[string]any }{map[string]any{"fruit": prices}}
func first[T any](xs []T) T { return xs[0] }
!mkdir data; touch data/sales.csv data/read.go notes.txt; echo module example.com/shop > go.mod
`

// splitAtCursor splits code at its ▮, or at its end.
func splitAtCursor(marked string) (code string, cursor int) {
	before, after, _ := strings.Cut(marked, "▮")
	return before + after, len(before)
}

func listCompletions(n *shelltest.Notebook, t testing.TB, marked string) (texts []string) {
	code, cursor := splitAtCursor(marked)
	for _, match := range n.Complete(t.Context(), code, cursor).Matches {
		texts = append(texts, match.Text)
	}
	return texts
}

func TestCompileErrorsOfDrafts(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	for code, expectedLines := range map[string][]int{
		"x := 1\nx + missing":                       {2},
		"func f() int { return 1 }\n%%\nf() + \"\"": {3},
		"x := 1\n!echo a\nx.y":                      {3},
		"x := missing\n%test":                       {1},
		"%%testcell\nmissing":                       {2},
		"%run other.ipynb\nmissing":                 nil,
		"import \"example.com/absent\"\nabsent.F()": nil,
		"var x = 1\n%%\nfmt.Println(x)":             nil,
	} {
		var lines []int
		for _, entry := range n.ListCompileErrors(code) {
			lines = append(lines, entry.Pos.Line)
		}
		assert.Equal(t, expectedLines, lines, code)
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	n.Must(declarations)
	for marked, expected := range map[string]string{
		"orig": "origin", "grö": "größe", "origin.N": "Next Norm", "origin.la": "label", "origin.no": "Norm", "(*Point).No": "Norm",
		"first(points).No": "Norm", "points[0].X": "X", "origin.Buffer.bu": "", "time.Now().UnixM": "UnixMicro UnixMilli",
		"strings.ToU": "ToUpper ToUpperSpecial", "strco": "strconv", "enc.EncodeT": "EncodeToString", "rand.Intn": "Intn",
		"template.HTMLEscapeS": "HTMLEscapeString", "display.Mark": "Markdown", "assert.NoErrorf": "NoErrorf", "cell.orig": "origin",
		"appe": "append", "fallt": "fallthrough", "x := 1.": "", "// orig": "", "fmt.Sprintl▮n(1)": "Sprintln",

		"func f(alpha int) {\n\talp":                             "alpha",
		"func f() {\n\t{ alpha := 1 }\n\talp▮\n\talpine := 2\n}": "",
		"alpha := alp": "",
		"for _, each := range points {\n\tif each.No":           "Norm",
		"for i := 0; i < origin.X":                              "X",
		"for _, p := range []Point{{lab":                        "label",
		"if a := origin; a.X > 0 {\n} else if a.No":             "Norm",
		"switch v := any(1).(type) {\ncase Point:\n\tv.No":      "Norm",
		"switch {\ncase origin.No":                              "Norm",
		"func k(alpha Point) { f(1,\n\talpha.No":                "Norm",
		"defer origin.No":                                       "Norm",
		"go func(p Point) { fmt.Println(1, p.No":                "Norm",
		"m := map[Poi":                                          "Point",
		"var later = origin.No":                                 "Norm",
		"p := origin\nthis is broken\np.No":                     "Norm",
		"f(helper().No▮\n\nfunc helper() *Point { return nil }": "Norm",
		"func g() { own.No▮ }\nown := origin":                   "Norm",
		"type Q struct{ at Point }\nfunc (q Q) f() { q.at.No":   "Norm",
		"func h[T fmt.Stringer](v T) { v.":                      "String",
		"x := 1\r\norigin.No":                                   "Norm",
		"Point{":                                                "X Y label Buffer",
		"&Point{X: 1, ▮, label: ``}":                            "Y Buffer",
		"Point{X: lim":                                          "limit",
		"http.Server{ReadT":                                     "ReadTimeout",
		`import "net/http/httpt`:                                "net/http/httptest net/http/httptrace",
		"import (\n\t\"fmt\"\n\tj \"encoding/js▮\"\n)":          "encoding/json encoding/json/jsontext encoding/json/v2",
		`prices["pe`:                                            `pea\"s pear`,
		`shop.stock["`:                                          "fruit",
		`shop.stock["fruit"].(map[string]int)["f`:               "fig",
		`shop.missing["`:                                        "",
		"import \"example.com/other/errors/v2\"\nerrors.Ne":     "",
		`os.Open("data/sa`:                                      "sales.csv",
		"!echo a\norigin.No":                                    "Norm",
		"%%testcell\norig":                                      "origin",
		"%%testcelln\norig":                                     "",
		"%%testcell noglobals\norigin.No":                       "",
		"%%testcelln (limit, origin)->(x)\norigin.No":           "Norm",
		"%%testcelln ->(origin)\norig":                          "",
		"%%testcelln (limit, orig":                              "origin",

		"%tim": "%time %timeit", "%%writ": "%%writefile", "%config test.": "test.timeout", "%%testcell verb": "verbose",
		"%timeit -n 3 origin.No": "Norm", "%timeit -": "-n -r", "%rm Point.": "Point.Norm", "%help writef": "writefile",
		"%cd ": "data/", "%load no": "notes.txt", "!cat data/": "read.go sales.csv", `import "example.`: "example.com/shop/data", "%%bash\ncat no": "notes.txt", "?orig": "origin",
	} {
		assert.Equal(t, expected, strings.Join(listCompletions(n, t, marked), " "), marked)
	}
	assert.Equal(t, len("ach"), n.Complete(t.Context(), `prices["peach"]`, len(`prices["pe`)).SuffixLength)
	assert.Zero(t, n.Complete(t.Context(), `prices["pe + prices["fig"]`, len(`prices["pe`)).SuffixLength)
	assert.Equal(t, complete.Completions{Start: 10, Matches: []complete.Match{{Text: "Norm", Kind: "function", Signature: "func() float64"}}},
		n.Complete(t.Context(), "1; origin.No", 12))
	assert.Equal(t, 2, n.Complete(t.Context(), "origin.Noxx()", 9).SuffixLength)
}

func TestInspection(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	n.Must(declarations)
	inspect := func(marked string, detail int) string {
		code, cursor := splitAtCursor(marked)
		return n.Inspect(t.Context(), code, cursor, detail)
	}
	assert.Equal(t, "func (*Point).Norm() float64\n\nNorm measures p.\n\nFrom In[1]:13\n", inspect("origin.No▮rm()", 0))
	for marked, expectedTexts := range map[string][]string{
		"origin": {"var origin Point", "origin is the start."}, "plain": {"Value: {X:7}"}, "cell.größe": {"Value: 2"},
		"Point": {"label string", "Point is a place.", "Norm() float64"}, "origin.X": {"X goes right."}, "Point{label▮: ``}": {"what it is called"},
		"limit": {"= 3", "the most"}, "noise": {"did not return"}, "enc": {`import "encoding/hex"`, "Package hex implements"},
		"strings.Split(`a`, ": {"func strings.Split(s string, sep string) []string", "Split slices s"}, "strings.Fields(`a b▮`)": {"Fields splits"},
		"strings.TrimSpace(``)": {"TrimSpace returns"}, "origin.Len": {"Len returns the number of bytes"}, "http.Server{}.Addr": {"Addr optionally specifies"},
		"io.Reader(nil).Read": {"Read(p []byte)"}, "io.EOF": {"EOF is the error returned"}, "time.Monday": {"= 1"}, "slices.Sort(points[:1]": {"Sort sorts a slice"},
		"append": {"func append(slice []Type", "The append built-in"}, "error": {"conventional interface"}, "unsafe.Sizeof": {"Sizeof takes"},
		"assert(": {"assert ends the cell"}, "assert.Equal": {"Equal asserts"}, "display.HTML": {"HTML shows"}, "display": {"Package display"},
		"// own is new.\nfunc own() {}\nown": {"own is new."}, "func f(n int) { n▮ }": {"var n int"}, "%time▮it x": {"ns/op"}, "%rm limit": {"= 3"},
	} {
		for _, expected := range expectedTexts {
			assert.Contains(t, inspect(marked, 0), expected, marked)
		}
	}
	assert.Contains(t, inspect("origin.Norm", 1), "return math.Hypot(")
	assert.NotContains(t, inspect("origin := `other`\norigin", 0), "Value")
	for _, marked := range []string{"", "nosuch", "origin.Nosuch", "1 + 2", "// origin", "%%testcelln\norigin"} {
		assert.Empty(t, inspect(marked, 0), marked)
	}
	n.Must("// Norm is redefined.\nfunc (p *Point) Norm() float64 { return 0 }")
	assert.Contains(t, inspect("origin.Norm", 0), "Norm is redefined.")
	n.Must("counts := map[int]int{}\nalias := counts\ngo func() { for i := 0; ; i++ { counts[i%99]++; time.Sleep(time.Millisecond) } }()")
	assert.Contains(t, inspect("counts", 0), "a running goroutine")
	assert.Contains(t, inspect("alias", 0), "a running goroutine")
}

func TestEditingAcceptsRandomTextWithoutSideEffects(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	n.Must(declarations)
	before := n.Must("%who").Stdout
	tokens := append(strings.Fields("func if for range switch case else go type var import struct map origin Point fmt limit _ é 1 ( ) [ ] { } . , : ; := * ? \" ` ' // /* % %% ! %%testcelln %timeit %rm"), "\n", " ", " ", "\r\n")
	random := rand.New(rand.NewPCG(7, 7))
	for range 3000 {
		var halves [2]string
		for range random.IntN(12) {
			halves[random.IntN(2)] += tokens[random.IntN(len(tokens))]
		}
		code := halves[0] + halves[1]
		cursor := len(halves[0])
		require.NotPanics(t, func() {
			shell.CheckCompleteness(code)
			n.Inspect(t.Context(), code, cursor, 1)
			start := n.Complete(t.Context(), code, cursor).Start
			assert.True(t, 0 <= start && start <= cursor, "%q", halves)
		}, "%q", halves)
	}
	assert.Equal(t, before, n.Must("%who").Stdout)
}

func BenchmarkCompletion(b *testing.B) {
	n := shelltest.New(b)
	var functions strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&functions, "func f%d(n int) int { return n + %[1]d }\n", i)
	}
	n.Must(functions.String())
	for name, code := range map[string]string{"member": "strings.To", "name": "f19", "cell of 2000 lines": functions.String() + "x := f19"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NotEmpty(b, listCompletions(n, b, code))
			}
		})
	}
}

func BenchmarkFirstCompletion(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		n := shelltest.New(b)
		b.StartTimer()
		require.NotEmpty(b, listCompletions(n, b, "strings.To"))
		b.StopTimer()
		require.NoError(b, n.Close())
		b.StartTimer()
	}
}
