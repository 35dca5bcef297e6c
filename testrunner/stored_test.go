package testrunner_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/notebook"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/testrunner"
	"gotestcell/testrunner/service"
)

// runNotebook saves and runs cells, which alternates ids and sources.
func (b *notebookFixture) runNotebook(cells ...string) {
	b.saveNotebook(cells...)
	for cell := range slices.Chunk(cells, 2) {
		reply := b.runCell(cell[0], cell[1])
		require.Nil(b.t, reply.Err, reply.Text)
	}
}

func TestStoredResultTracksAmbientCells(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.writeFile("lib.go", "func one() int { return 1 }")
	above := []string{
		"write", `os.WriteFile("in.txt", []byte("1"), 0o644);`, "load", "%load lib.go",
		"helper", `func setMode() { os.Setenv("MODE", "x") }`, "other", "unrelated := 1",
	}
	check := []string{"check", `func file_test() { data, _ := os.ReadFile("in.txt"); assert(len(data) == one()) }`}
	b.runNotebook(slices.Concat(above, check)...)
	isStale := func(cells ...[]string) bool {
		b.saveNotebook(slices.Concat(cells...)...)
		summary := b.summarizeStoredResults()
		require.Len(t, summary, 1)
		return strings.Contains(summary[0], "stale")
	}
	for _, source := range []string{"%reset", "%cd ..", "!rm in.txt", `os.Setenv("A", "1")`, "setMode()", `import _ "image/png"`, "time.Local = time.UTC",
		"func len([]byte) int { return 0 }", "a, min := 1, 2"} {
		assert.True(t, isStale(above, []string{"new", source}, check), source)
		assert.False(t, isStale(above, check, []string{"new", source}), source)
	}
	for _, source := range []string{"// os.Exit(1)", "import \"fmt\"\nfmt.Println(strings.ToUpper(\"a\"))", "var text strings.Builder\ntext.Reset()", "var a, b int\nc := len(\"c\")"} {
		assert.False(t, isStale(above, []string{"new", source}, check), source)
	}
	assert.True(t, isStale(above[2:], check), "deleted writer")
	assert.True(t, isStale([]string{"write", `os.WriteFile("in.txt", nil, 0o644);`}, above[2:], check), "edited writer")
	assert.True(t, isStale(above[2:], check, above[:2]), "moved writer")
	assert.False(t, isStale(above[:6], check), "deleted unrelated cell")

	require.False(t, isStale(above, check))
	text, err := os.ReadFile(b.path)
	require.NoError(t, err)
	b.writeFile("sales.ipynb", strings.Replace(string(text), `"id":"write","metadata":{}`, `"id":"write","metadata":{"tags":["skip-execution"]}`, 1))
	assert.Equal(t, []string{"check ✓ 1/1 · stale the tags of cell write changed"}, b.summarizeStoredResults())
	b.writeFile("lib.go", "func one() int { return 2 }")
	assert.True(t, isStale(above, check), "edited source file")
}

func TestStoredResultTracksTheInputsOfWriters(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.writeFile("prefix.txt", "a")
	cells := []string{
		"text", `text := "1"`, "write", `os.WriteFile("in.txt", []byte(text), 0o644);`,
		"read", `prefix, _ := os.ReadFile("prefix.txt")`, "set", "log.SetPrefix(string(prefix))", "other", "unrelated := 1",
		"check", `func both_test() { data, _ := os.ReadFile("in.txt"); assert(log.Prefix()+string(data) == "a1") }`,
	}
	b.runNotebook(cells...)
	summarize := func(edited []string) string {
		b.saveNotebook(edited...)
		return strings.Join(b.summarizeStoredResults(), "")
	}
	replace := func(index int, source string) []string {
		return slices.Replace(slices.Clone(cells), index, index+1, source)
	}
	assert.Contains(t, summarize(replace(1, `text := "2"`)), "the source of cell text changed")
	assert.Contains(t, summarize(slices.Insert(slices.Clone(cells), 2, "new", `text += "2"`)), "uses text")
	assert.Equal(t, "check ✓ 1/1", summarize(replace(9, "unrelated := 2")))
	b.writeFile("prefix.txt", "b")
	assert.Contains(t, summarize(cells), "the file prefix.txt changed")
}

func TestStoredResultTracksLocalPackages(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	const source = "package p\nimport \"m/q\"\nfunc Size() int { return q.Size() }\n"
	b.writeFile("go.mod", "module m\ngo 1.27\n")
	b.writeFile("p/p.go", source)
	b.writeFile("q/q.go", "package q\nimport \"embed\"\n//go:embed all:data\nvar files embed.FS\nfunc Size() int { text, _ := files.ReadFile(\"data/a\"); return len(text) }\n")
	b.writeFile("q/data/a", "1")
	b.runNotebook("import", `import "m/p"`, "check", "func size_test() { assert(p.Size() == 1) }")
	b.writeFile("p/p.go", "// A comment.\n"+source)
	b.writeFile("p/p_test.go", "package p")
	assert.Equal(t, []string{"check ✓ 1/1"}, b.summarizeStoredResults())
	b.writeFile("q/data/a", "11")
	assert.Equal(t, []string{"check ✓ 1/1 · stale the file q/data changed"}, b.summarizeStoredResults())
}

func TestTestcellOutcomeIsStored(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.runNotebook("x", "x := 1", "try", "%%testcell\nassert(x == 1)")
	assert.Equal(t, []string{"try ✓ 1/1"}, b.summarizeStoredResults())
	assert.Empty(t, b.runCell("change", "x = 2").Text)
	assert.Equal(t, []string{"try ✓ 1/1 · stale x changed"}, b.summarizeStoredResults())
	result, err := b.RunCellTests(t.Context(), b.sink, "try", testrunner.Selection{})
	assert.True(t, testrunner.IsFailure(err))
	assert.Equal(t, "✗ 0/1", result.Badge())
}

func TestPartialFailureInvalidatesEarlierSession(t *testing.T) {
	t.Parallel()
	const source = "func a_test() { assert(os.Getpid() == pid) }\nfunc b_test() {}"
	b := openFixture(t, t.TempDir())
	b.runNotebook("pid", "pid := os.Getpid()", "check", source)
	restarted := openFixture(t, b.Dir)
	restarted.Must("pid := 0")
	_, err := restarted.ExecuteTests(t.Context(), shell.Request{ID: "check", Code: source, Sink: b.sink}, testrunner.Selection{Run: "a_"})
	require.Error(t, err)
	assert.Equal(t, []string{"check ✓ 2/2 · stale a later run of some of its tests failed"}, b.summarizeStoredResults())
}

func TestUndoneDeletionKeepsResult(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	setup := []string{"x", "x := 1"}
	check := []string{"check", "func x_test() { assert(x == 1) }"}
	b.runNotebook(slices.Concat(setup, check)...)
	getBadge := func(cells ...[]string) string {
		file := &notebook.Notebook{}
		for cell := range slices.Chunk(slices.Concat(cells...), 2) {
			file.Cells = append(file.Cells, &notebook.Cell{ID: cell[0], Source: cell[1], Type: "code", Position: len(file.Cells) + 1})
		}
		results, warning := b.ListEditorTestResults(t.Context(), b.sink, file)
		require.NoError(t, warning)
		require.Len(t, results, 1)
		assert.Equal(t, results[0].Badge(), b.getTestStates()[0].Badge())
		return results[0].Badge()
	}
	assert.Empty(t, b.runCell("other", "y := 1", "check").Bundles)
	assert.Equal(t, []string{"check ✓ 1/1"}, b.summarizeStoredResults())
	assert.Equal(t, "✓ 1/1", getBadge(setup, check))
}

func TestFrontEndsWithoutCellIDs(t *testing.T) {
	t.Parallel()
	directory := filepath.Join(t.TempDir(), "my notes")
	require.NoError(t, os.Mkdir(directory, 0o777))
	b := openFixture(t, directory)
	b.saveNotebook("sum", "total := 3")
	b.writeFile("_tests/sales/sum_test.go", "func total_test() { assert(total == 3) }")
	unnamed := shelltest.New(t, func(o *shell.Options) { o.Dir = b.Dir })
	assert.Contains(t, unnamed.Must("total := 3").Text, "the test file _tests/sales/sum_test.go was not run")

	uri := "vscode-notebook-cell:" + (&url.URL{Path: b.path}).EscapedPath() + "#W0sZmlsZQ%3D%3D"
	assert.Contains(t, unnamed.Send(t.Context(), shell.Request{ID: uri, Code: "total := 3"}).Text, "✓ 1/1")
	assert.Equal(t, []string{"sum ✓ 1/1"}, b.summarizeStoredResults())
	assert.NoDirExists(t, filepath.Join(b.Dir, ".testcell", "_unnamed"))
}

func TestUnrunTestFileOfLauncherArgumentIsNamed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the launcher's arguments are read from /proc")
	}
	b := openFixture(t, t.TempDir())
	b.saveNotebook("sum", "total := 3")
	b.writeFile("_tests/sales/sum_test.go", "func total_test() { assert(total == 3) }")
	launcher := exec.Command("sh", "-c", "echo; read line", "sales.ipynb")
	launcher.Dir = b.Dir
	stdin, err := launcher.StdinPipe()
	require.NoError(t, err)
	stdout, err := launcher.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, launcher.Start())
	defer func() { _ = launcher.Wait() }() // read fails at the end of its input
	defer func() { _ = stdin.Close() }()
	_, err = stdout.Read(make([]byte, 1)) // its arguments are visible once it runs
	require.NoError(t, err)
	t.Setenv("JPY_PARENT_PID", strconv.Itoa(launcher.Process.Pid))
	assert.Contains(t, shelltest.New(t).Must("total := 3").Text, "_tests/sales/sum_test.go was not run")
}

func TestStoredResultTracksCellsAbovePositionalCells(t *testing.T) {
	t.Parallel()
	for _, above := range [][]string{
		{"x", "x := 1", "write", "x = 2", "positional", "%undo"},
		{"other", "other := 1", "value", "0 + 1", "positional", "x := _"},
	} {
		b := openFixture(t, t.TempDir())
		cells := append(above, "check", "func x_test() { assert(x == 1) }")
		b.runNotebook(cells...)
		summarizeInsertion := func(index int, source string) string {
			b.saveNotebook(slices.Insert(slices.Clone(cells), index, "new", source)...)
			return strings.Join(b.summarizeStoredResults(), "")
		}
		assert.Contains(t, summarizeInsertion(4, "y := 2\ny"), "cell new is new or edited, and precedes")
		assert.Equal(t, "check ✓ 1/1", summarizeInsertion(4, "// A comment."))
		assert.Equal(t, "check ✓ 1/1", summarizeInsertion(6, "y := 2"))
		b.saveNotebook(slices.Concat(cells[:2], cells[4:])...)
		assert.Contains(t, b.summarizeStoredResults()[0], "stale")
	}
}

func TestListingReportsCompileErrors(t *testing.T) {
	t.Parallel()
	var tests *service.Service
	shelltest.New(t, func(o *shell.Options) { tests = service.New(o.Options) })
	defer tests.Close()
	b := openFixture(t, t.TempDir())
	cells := []string{"x", "x := 1", "check", "func x_test() { assert(x == 1) }"}
	b.runNotebook(cells...)
	for source, isValid := range map[string]bool{"y := 2": true, "y := (": false, `var y int = "a"`: false, "y := missing": false} {
		b.saveNotebook(append([]string{"new", source}, cells...)...)
		listing, err := tests.ListCells(t.Context(), b.path)
		require.NoError(t, err)
		assert.Equal(t, isValid, listing.Cells[0].CompileError == "", source)
		assert.Equal(t, isValid, listing.Cells[2].IsGreen(), source)
	}
}

func TestImplicitInputsInvalidate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, test, unrelated, change string }{
		"import":   {"", `image.Decode(strings.NewReader(""))`, `import _ "strings"`, `import _ "image/png"`},
		"capacity": {"s := make([]int, 1, 2)", "assert(s[:2][1] == 0)", "_ = append(s, 0)", "_ = append(s, 1)"},
		"umask":    {"", `os.Mkdir(t.TempDir()+"/a", 0o777)`, "n := 1", "syscall.Umask(0o077)"},
		"time":     {`os.WriteFile("a", nil, 0o666);`, `f, _ := os.Open("a"); info, _ := f.Stat(); info.ModTime()`, "n := 1", `os.Chtimes("a", time.Now(), time.Unix(1, 0));`},
		"flag":     {`flag.Int("n", 1, "");`, `assert(flag.Lookup("n").DefValue == "1")`, `flag.Lookup("n").Value.String()`, `flag.Lookup("n").DefValue = "2"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openFixture(t, t.TempDir())
			b.runNotebook("setup", c.setup, "check", "func TestInput(t *testing.T) { "+c.test+" }")
			b.Must(c.unrelated)
			require.Equal(t, "✓ 1/1", b.getTestStates()[0].Badge())
			b.Must(c.change)
			assert.True(t, b.getTestStates()[0].Stale)
		})
	}
}

func TestLateFailureOfGoroutine(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"nil map":        "time.Sleep(100 * time.Millisecond); var m map[int]int; m[0] = 1",
		"notebook write": `count++; time.Sleep(1200 * time.Millisecond); t.Error("late")`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openFixture(t, t.TempDir())
			b.Must("count := 0")
			assert.Contains(t, b.runCell("check", "func TestLate(t *testing.T) { go func() { "+body+" }() }").Text, "✗ 0/1")
		})
	}
}

func TestRetainedGoroutineIsNoInputOfLaterCells(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.runNotebook("poll", `func TestPoll(t *testing.T) { go func() { for { if _, err := os.Stat("a"); err == nil { t.Error("a") }; os.Stat("b"); time.Sleep(time.Millisecond) } }() }`,
		"check", "func later_test() { time.Sleep(50 * time.Millisecond) }")
	b.writeFile("b", "")
	assert.Equal(t, "check ✓ 1/1", b.summarizeStoredResults()[1])
}
