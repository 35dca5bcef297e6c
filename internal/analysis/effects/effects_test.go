package effects_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/analysis/effects"
)

// notebook is a namespace with an analyzer that has recorded its cells.
type notebook struct {
	analyzer *effects.Analyzer
	ns       *check.Namespace
}

const imports = `import ("bytes"; "encoding/json"; "log"; "maps"; "slices"; "sort"; "sync"; "testing"; "time")`

func newNotebook(t testing.TB, cells ...string) notebook {
	n := notebook{effects.New(thirdParty{}), checktest.NewNamespace()}
	for _, code := range append([]string{imports}, cells...) {
		n.recordCell(t, code)
	}
	return n
}

func (n notebook) recordCell(t testing.TB, code string) {
	cell, err := checktest.CheckCell(t, n.ns, code)
	require.NoError(t, err, code)
	n.analyzer.RecordCell(cell)
	cell.Namespace.Commit()
}

// analyzeCell returns the effects of code, without committing it.
func (n notebook) analyzeCell(t testing.TB, code string) effects.Effects {
	cell, err := checktest.CheckCell(t, n.ns, code)
	require.NoError(t, err, code)
	return n.analyzer.AnalyzeCell(cell)
}

// formatWrites lists the notebook variables that result writes, with the prefix * for an indirect write.
func (n notebook) formatWrites(result effects.Effects) string {
	var names []string
	for _, use := range result.Uses {
		switch {
		case use.Var.Name == "_" || n.ns.Lookup(use.Var.Name) == nil:
		case use.Access&effects.IndirectWrite != 0:
			names = append(names, "*"+use.Var.Name)
		case use.Access&effects.Assign != 0:
			names = append(names, use.Var.Name)
		}
	}
	return strings.Join(names, " ")
}

func (n notebook) assertWrites(t *testing.T, expectedByCode map[string]string) {
	for code, expected := range expectedByCode {
		assert.Equal(t, expected, n.formatWrites(n.analyzeCell(t, code)), code)
	}
}

func joinNames(defs []*check.Def) string {
	var names []string
	for _, def := range defs {
		names = append(names, def.Name)
	}
	return strings.Join(names, " ")
}

const declarations = `
type node struct{ v int; row []int; next *node }
type outer struct{ *node; count int }
func (n *node) sum() int { if n == nil { return 0 }; return n.v + n.next.sum() }
func (n *node) last() *node { if n.next == nil { return n }; return n.next.last() }
func (n *node) set(v int) { n.v = v }
func (o *outer) increment() { o.count++ }
func total[S ~[]E, E int | float64](s S) (t E) { for _, x := range s { t += x }; return }
func zero[S ~[]E, E any](s S) { var z E; s[0] = z }
func first(rows ...[]int) (row []int) { row = rows[0]; return }
func wrap(row []int) *node { return &node{row: row} }
func even(s []int, k int) { if k > 0 { odd(s, k-1) } }
func odd(s []int, k int) { if k == 1 { s[0]++ }; even(s, k) }
func writer(s []int) func() { return func() { s[0]++ } }
func spawn(f func()) { go f() }
var (
	n int; arr [4]int; xs, ys []int; grid [][]int; m map[string][]int
	list *node; o outer; ch chan []int; boxed any; buf bytes.Buffer; err error
)`

func TestWrites(t *testing.T) {
	newNotebook(t, declarations).assertWrites(t, map[string]string{
		"xs[0] + len(grid) + grid[1][2] + list.next.v":                                             "",
		"row := grid[0]\nfor _, r := range grid { fmt.Println(r, row, m, list, boxed) }":           "",
		"total(xs) + list.sum() + first(xs, ys)[0] + wrap(xs).row[0]":                              "",
		"c := slices.Clone(xs)\nslices.Sort(c)\nd := append([]int{}, xs...)\nd[0] = 1":             "",
		"var rows [][]int\nfor _, r := range grid { rows = append(rows, r) }":                      "",
		"c := slices.Clone(grid)\nslices.SortFunc(c, func(a, b []int) int { return a[0] - b[0] })": "",
		"slices.Sorted(maps.Keys(m))":                                                              "",
		"c := make([]int, 3)\ncopy(c, xs)\nc[0]++":                                                 "",
		"f := func(s []int) int { return s[0] }\nf(xs)":                                            "",
		"json.Marshal(list)":         "",
		"display.Value(list)":        "",
		"err.Error() + buf.String()": "",
		"grid":                       "",
		"w := wrap(ys[:0:0])\n_ = w": "",

		"n++":                        "n",
		"arr[1] = 2":                 "arr",
		"s := arr[:]\ns[0] = 1":      "arr",
		"p := &n\n*p = 1":            "n",
		"o.increment()":              "o",
		"xs = nil":                   "xs",
		"for n = range 3 {}":         "n",
		"o.v = 1":                    "*o",
		"o.set(1)":                   "*o",
		"row := grid[0]\nrow[1] = 2": "*grid",
		"_ = append(xs, 1)":          "*xs",
		"copy(xs, ys)":               "*xs",
		"delete(m, \"a\")":           "*m",
		"m[\"a\"][0]++":              "*m",
		"zero(xs)":                   "*xs",
		"even(xs, 3)":                "*xs",
		"first(xs)[0] = 1":           "*xs",
		"wrap(xs).row[0] = 1":        "*xs",
		"list.last().v = 1":          "*list",
		"writer(xs)()":               "*xs",
		"ch <- xs":                   "*ch *xs",
		"list.row = xs":              "*list *xs",
		"sort.Ints(xs)":              "*xs",
		"fmt.Fprint(&buf, xs)":       "*buf",
		"(*node).set(list, 1)":       "*list",
		"f := list.set\nf(1)":        "*list",
		"(*[1]int)(xs)[0] = 1":       "*xs",

		"bytes.NewBuffer(boxed.([]byte)).Reset()":                                                                      "*boxed",
		"json.Unmarshal(nil, &xs)":                                                                                     "*xs",
		"switch v := boxed.(type) { case []int: v[0] = 1 }":                                                            "*boxed",
		"for _, r := range slices.All(grid) { r[0] = 1 }":                                                              "*grid",
		"slices.ContainsFunc(grid, func(r []int) bool { r[0]++; return false })":                                       "*grid",
		"var a, b []int\nfor range 2 { if a != nil { a[0]++ }; a = b; b = xs }":                                        "*xs",
		"k := map[*node]bool{}\nk[list] = true\nfor p := range k { p.v++ }":                                            "*list",
		"var local []int\nfunc increment() { local[0]++ }\n_ = 0\nlocal = xs\nincrement()":                             "*xs",
		"func allocate(p **node) { *p = new(node) }\n{ var p *node; allocate(&p); p.row = xs; p.row[0]++ }":            "*xs",
		"var local []int\ntype T int\nfunc (T) Run() { local[0]++ }\nlocal = xs\nany(T(0)).(interface{ Run() }).Run()": "*xs",
		"func() { defer func() { recover().([]int)[0]++ }(); panic(xs) }()":                                            "*xs",
	})
}

func TestStoredCode(t *testing.T) {
	n := newNotebook(t, `
var a, b, c, d, e, formatCount int
var xs []int
var logs bytes.Buffer
type T struct{}
func (T) Run() { c++ }
type counter struct{ n *int }
func (t counter) String() string { *t.n++; formatCount++; return "" }
func named(string) { d++ }`, `
inc := func() { a++ }
other := func(int) { b++ }
byName := named
get := func() []int { return xs }
var runner interface{ Run() } = T{}
var boxed any = counter{new(int)}
log.SetOutput(&logs)
sort.Search(1, func(int) bool { e++; return true })`)
	n.assertWrites(t, map[string]string{
		"inc()":                   "a *inc",
		"byName(\"\")":            "*byName d",
		"runner.Run()":            "c *runner",
		"get()[0] = 1":            "*get *xs",
		"fmt.Println(boxed)":      "*boxed formatCount",
		"fmt.Println(a, T{}, xs)": "",
		"log.Print(1)":            "*logs",
	})
}

func TestLibraryValueWrapsClosure(t *testing.T) {
	n := newNotebook(t, "var a int\npool := sync.Pool{New: func() any { a++; return nil }}")
	assert.Equal(t, "a *pool", n.formatWrites(n.analyzeCell(t, "pool.Get();")))
}

func TestGoroutines(t *testing.T) {
	n := newNotebook(t, declarations)
	for code, expected := range map[string]string{
		"xs[0] = 1\ngo func() { n++ }()":                     "n",
		"go total(xs)":                                       "",
		"go zero(xs)\nzero(ys)":                              "xs",
		"go func() { _ = m[\"a\"]; _ = ys[0] }()":            "m",
		"{ local := m; go func() { for range local {} }() }": "m",
		"spawn(func() { n++ })\narr[0]++":                    "n",
		"func serve() *node { p := new(node); go p.set(1); return p }\nserved := serve()": "served",
		"{ local := []int{1}; go zero(local); ys = local }":                               "ys",
		"go writer(xs)()":                            "xs",
		"time.AfterFunc(0, func() { n++ })":          "n",
		"new(sync.WaitGroup).Go(func() { ys[0]++ })": "ys",
	} {
		result := n.analyzeCell(t, code)
		assert.Equal(t, expected, joinNames(result.ListConcurrentlyAccessed()), code)
		assert.True(t, result.StartsGoroutines, code)
	}
	assert.False(t, n.analyzeCell(t, "zero(xs)").StartsGoroutines)
}

func TestAnalyzeFuncs(t *testing.T) {
	n := newNotebook(t, declarations, `
func TestSum(t *testing.T) {
	t.Run("sum", func(t *testing.T) { n = total(xs); t.Log(grid) })
}`)
	result := n.analyzer.AnalyzeFuncs(n.ns, []*check.Def{n.ns.Lookup("TestSum")})
	assert.Equal(t, "n", n.formatWrites(result))
	assert.Equal(t, "grid xs", joinNames(result.ListVars(effects.Read)))
	assert.Equal(t, "TestSum total", joinNames(result.Funcs))
}

// addEscapingCells records count cells, each of which passes a variable and a closure with a distinct signature to a library.
func (n notebook) addEscapingCells(t testing.TB, count int) {
	for i := range count {
		n.recordCell(t, fmt.Sprintf(`type key%[1]d int
var count%[1]d int
alias%[1]d := shared
time.AfterFunc(0, func() { alias%[1]d[0]++ })
log.SetOutput(callback[key%[1]d](func(key%[1]d) { count%[1]d++ }))`, i))
	}
}

const scalingDeclarations = `shared := []int{0}
type callback[T any] func(T)
func (callback[T]) Write([]byte) (int, error) { return 0, nil }`

func TestQueryCostIsLinear(t *testing.T) {
	countAllocations := func(cellCount int) float64 {
		n := newNotebook(t, scalingDeclarations)
		n.addEscapingCells(t, cellCount)
		cell, err := checktest.CheckCell(t, n.ns, "log.Print(1)")
		require.NoError(t, err)
		require.GreaterOrEqual(t, len(n.analyzer.AnalyzeCell(cell).ListVars(effects.Write)), 2*cellCount)
		return testing.AllocsPerRun(1, func() { n.analyzer.AnalyzeCell(cell) })
	}
	assert.Less(t, countAllocations(400), 5*countAllocations(100))
}

func BenchmarkQueryEscapeSet(b *testing.B) {
	for _, cellCount := range []int{1000, 4000} {
		b.Run(fmt.Sprint(cellCount), func(b *testing.B) {
			n := newNotebook(b, scalingDeclarations)
			n.addEscapingCells(b, cellCount)
			for b.Loop() {
				n.analyzeCell(b, "log.Print(1)")
			}
		})
	}
}
