package upstream_test

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/upstream"
)

func TestSliceNotebook(t *testing.T) {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	// The last cell is the target. It needs the cells that start with +.
	for name, cells := range map[string][]string{
		"declarations":        {"+const k = 2", "other := 1", "+func f() int { return k }", `fmt.Println("hi")`, "f()"},
		"a redefinition":      {"+func g() int { return 1 }", "+func f() int { return g() }", "func g() int { return 2 }", "+func g() int { return 3 }", "f()"},
		"a new declaration":   {"x := 1", "x++", "+x := 5", "+x := x + 1", "x"},
		"readers":             {"+xs := []int{1}", "+ys := []int{2}", "fmt.Println(xs, ys)", "n := len(xs)", "+xs[0] = 2", "xs[0] + len(ys)"},
		"an alias":            {"+xs := []int{1, 2}\nview := xs[:1]\nys := []int{3}", "ys[0] = 1", "+view[0] = 5", "xs[0]"},
		"the other side":      {"+xs := []int{1, 2}", "+view := xs[:1]", "+xs[0] = 5", "view[0]"},
		"a pointer":           {"+n := 1", "+p := &n", "+n = 2", "+n := 3", "*p"},
		"through a pointer":   {"+n := 1", "+p := &n", "+*p = 2", "n"},
		"a function":          {"+n := 0", "+func bump() { n++ }", "+bump()", "n"},
		"a closure":           {"+n := 0", "+bump := func() { n++ }", "+bump()", "n"},
		"a closure's state":   {"+next := func() func() int { n := 0; return func() int { n++; return n } }()", "+next()", "next()"},
		"a library value":     {"+var b bytes.Buffer", `+b.WriteString("a")`, "b.Len()"},
		"a later method":      {"+type T int\nv := T(1)", `+func (T) String() string { return "t" }`, "fmt.Sprint(v)"},
		"a removed method":    {"+type T int\nfunc (T) String() string { return \"t\" }", "+%rm T.String", "fmt.Sprint(T(1))"},
		"a test":              {"+n := 0", "+n = 2", "m := 1", "func n_test() { assert(n == 2) }"},
		"a doctest":           {"+n := 0", "+n = 2", "m := 1", "// >>> f(n)\n// 2\nfunc f(a int) int { return a }"},
		"a test file":         {"+fromFile := 0", "m := 1", "+fromFile++", "1"},
		"testcells":           {"+n := 0", "%%testcell\nn = 1", "+%%testcell shared\nn += 2", "+%%testcell ->(m)\nm := 4", "n + m"},
		"the last result":     {"1 + 1", "+2 + 2", "x := 0", "_ + 1"},
		"imports":             {`+import str "strings"`, `import "os"`, `+import _ "embed"`, `str.ToUpper("a")`},
		"the environment":     {"+%env A=1", "%env", `+os.Setenv("B", "2")`, "+time.Local = time.UTC", "%who", "!touch side", `os.Getenv("A")`},
		"go:debug":            {"+//go:debug panicnil=1\nn := 1", "m := 2", "1"},
		"files":               {"+%%writefile a.txt\nhello", "+!echo 1 > b.csv", `os.WriteFile("c.txt", nil, 0o666)`, `os.ReadFile("a.txt"); filepath.Glob("*.csv")`},
		"a file's variable":   {`+name := "a.txt"`, "+os.WriteFile(name, nil, 0o666)", "os.ReadFile(name)"},
		"a report":            {`+data, _ := os.ReadFile("in.csv")`, `os.WriteFile("report.txt", data, 0o666)`, "len(data)"},
		"a named report":      {`+data, _ := os.ReadFile("in.csv")`, `out := "report.txt"`, "os.WriteFile(out, data, 0o666)", "len(data)"},
		"a second writer":     {"+name := \"a.txt\"\nos.WriteFile(name, nil, 0o666)", "+os.Remove(name)", "os.ReadFile(name)"},
		"a helper's file":     {"+func save(name string) { os.Create(name) }", `+save("a.txt")`, `save("b.txt")`, `os.ReadFile("a.txt")`},
		"numbered files":      {`+for i := range 2 { os.Create(fmt.Sprintf("part%02d.csv", i)) }`, `os.ReadFile("part01.csv")`},
		"a renamed file":      {`+os.Create("a.txt")`, `+os.Rename("a.txt", "b.txt")`, `os.ReadFile("b.txt")`},
		"timing":              {"+%time n := 1", "+%timeit n++", "%timeit _ = n", "n"},
		"a broken cell":       {"+n := 1", "m := 2", "+undefined(&n)", "n"},
		"the target is wrong": {"+n := 1", "m := 2", "n + undefined"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file := &notebook.Notebook{Path: filepath.Join(dir, "book.ipynb")}
			var expected, actual []int
			for i, source := range cells {
				if source[0] == '+' || i == len(cells)-1 {
					expected = append(expected, i+1)
				}
				if source[0] == '+' {
					source = source[1:]
				}
				file.Cells = append(file.Cells, &notebook.Cell{ID: "c" + strconv.Itoa(i+1), Position: i + 1, Type: "code", Source: source})
			}
			target := file.Cells[len(cells)-1]
			tests := filepath.Join(dir, "_tests", "book", target.ID+"_test.go")
			require.NoError(t, os.MkdirAll(filepath.Dir(tests), 0o700))
			require.NoError(t, os.WriteFile(tests, []byte("package main\nfunc TestIt(t *testing.T) { t.Log(cell.fromFile) }"), 0o600))
			analyzer, err := nbexec.NewAnalyzer(file, session.Options{Toolchain: tools}, io.Discard)
			require.NoError(t, err)
			defer analyzer.Close()
			slice, err := upstream.SliceNotebook(t.Context(), analyzer, file, target)
			require.NoError(t, err)
			for _, cell := range slice {
				actual = append(actual, cell.Position)
			}
			assert.Equal(t, expected, actual)
		})
	}
}
