package testrunner_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/testrunner"
)

// notebookFixture is a session of the notebook sales.ipynb.
type notebookFixture struct {
	*shelltest.Notebook
	t    testing.TB
	path string
	sink output.Sink
}

func openFixture(t testing.TB, dir string) *notebookFixture {
	path := filepath.Join(dir, "sales.ipynb")
	n := shelltest.New(t, func(o *shell.Options) {
		o.Dir = dir
		o.Notebook = path
	})
	return &notebookFixture{Notebook: n, t: t, path: path, sink: new(notebook.Recorder).Start(&notebook.Cell{}, 0)}
}

func (b *notebookFixture) runCell(id, code string, deleted ...string) shelltest.Reply {
	return b.Send(b.t.Context(), shell.Request{ID: id, Code: code, Deleted: deleted})
}

func (b *notebookFixture) getTestStates() []testrunner.Result {
	results, warning := b.ListTestResults(b.t.Context(), b.sink)
	require.NoError(b.t, warning)
	return results
}

func (b *notebookFixture) writeFile(name, text string) {
	name = filepath.Join(b.Dir, name)
	require.NoError(b.t, os.MkdirAll(filepath.Dir(name), 0o777))
	require.NoError(b.t, os.WriteFile(name, []byte(text), 0o666))
}

// saveNotebook writes the notebook file. cells alternates ids and sources.
func (b *notebookFixture) saveNotebook(cells ...string) {
	list := []any{}
	for cell := range slices.Chunk(cells, 2) {
		list = append(list, map[string]any{"id": cell[0], "source": cell[1], "cell_type": "code", "metadata": struct{}{}, "outputs": []any{}})
	}
	text, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "metadata": struct{}{}, "cells": list})
	require.NoError(b.t, err)
	b.writeFile("sales.ipynb", string(text))
}

func (b *notebookFixture) summarizeStoredResults() (summary []string) {
	results, warning := testrunner.LoadStoredResults(b.path)
	require.NoError(b.t, warning)
	for _, result := range results {
		summary = append(summary, strings.TrimSpace(result.CellID+" "+result.Badge()+" "+result.Reason))
	}
	return summary
}

func TestTestFile(t *testing.T) {
	const source = "package sales\n\nimport \"testing\"\n\nvar want = fixture()\n\nfunc fixture() int { total++; return 4 }\n\n" +
		"func TestTotal(t *testing.T) {\n\tif total != want {\n\t\tt.Error(\"total is\", total)\n\t}\n}\n\n" +
		"func Example() {\n\tfmt.Println(`a\nb`)\n\t// Output:\n\t// a\n\t// b\n}\n"
	for name, text := range map[string]string{"clean": source, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(source, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openFixture(t, t.TempDir())
			b.writeFile("_tests/sales/sum_test.go", text)
			reply := b.runCell("sum", "total := 3\nfunc own_test() {}")
			assert.Nil(t, reply.Err, reply.Text)
			assert.Contains(t, reply.Text, "✓ 3/3")
			assert.Equal(t, "3", b.Must("total").Value)
			assert.Contains(t, b.Run("fixture()").Text, "undefined: fixture")

			b.writeFile("_tests/sales/sum_test.go", "// Only a comment.\n"+source)
			assert.NotContains(t, b.Must("1").Text, "stale")
			b.writeFile("_tests/sales/sum_test.go", strings.Replace(text, "return 4", "return 5", 1))
			assert.Contains(t, b.Must("1").Text, "stale: the file _tests/sales/sum_test.go changed")
			assert.Contains(t, b.Run("%tests run").Text, "TestTotal failed at _tests/sales/sum_test.go:11: total is 4")

			b.writeFile("_tests/sales/sum_test.go", "package sales\nfunc a_test() { nothing() }")
			assert.Contains(t, b.Run("%tests run").Text, "a_test errored at _tests/sales/sum_test.go:2")
			require.NoError(t, testrunner.WriteTestFile(b.path, "sum", " \n"))
			assert.Contains(t, b.Must("%tests run").Text, "✓ 1/1")
			require.NoError(t, testrunner.WriteTestFile(b.path, "sum", "func b_test() {}"))
			assert.Contains(t, b.Must("1").Text, "stale")
		})
	}
}

func TestTestFilePathStaysInsideTestsDirectory(t *testing.T) {
	seen := map[string]bool{}
	for _, id := range []string{"a", "..", "../../x", "/etc/x", `a\b`, "vscode-notebook-cell:/n.ipynb#W1s%3D", "\x00", strings.Repeat("a", 999)} {
		name := testrunner.GetTestFilePath("/x/my notes.ipynb", id)
		assert.Regexp(t, `^_tests/my notes/[\w.-]{1,64}_test\.go$`, name)
		assert.False(t, seen[name])
		seen[name] = true
	}
	dir := t.TempDir()
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(dir, "_tests")))
	assert.Error(t, testrunner.WriteTestFile(filepath.Join(dir, "n.ipynb"), "a", "package n"))
}

func TestStoredResultStalenessNeedsNoSession(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.writeFile("in.txt", "ab")
	cells := []string{
		"lib", "func size(b []byte) int { return len(b) }", "env", "%env UNIT=bytes", "load", `data, _ := os.ReadFile("in.txt")`,
		"show", "fmt.Println(data)", "check", `func size_test() { assert(size(data) == 2 && os.Getenv("UNIT") != "") }`,
	}
	for cell := range slices.Chunk(cells, 2) {
		require.Nil(t, b.runCell(cell[0], cell[1]).Err)
	}
	editCell := func(index int, source string) []string {
		b.saveNotebook(slices.Concat(cells[:index], []string{source}, cells[index+1:])...)
		return b.summarizeStoredResults()
	}
	assert.Equal(t, []string{"check ✓ 1/1"}, editCell(1, "// Counts.\nfunc size(b []byte) int {\n\treturn len(b)\n}"))
	assert.Equal(t, []string{"check ✓ 1/1"}, editCell(7, "unrelated := 1"))
	assert.Equal(t, []string{"check ✓ 1/1 · stale the source of cell lib changed"}, editCell(1, "func size([]byte) int { return 0 }"))
	assert.Equal(t, []string{"check ✓ 1/1 · stale the source of cell env changed"}, editCell(3, "%env UNIT="))
	assert.Equal(t, []string{"check ✓ 1/1 · stale a new or edited cell above it uses data"}, editCell(7, "data = nil"))
	assert.Equal(t, []string{"check ✓ 1/1 · stale its source changed"}, editCell(9, "func size_test() {}"))
	b.saveNotebook(cells[:8]...)
	assert.Empty(t, b.summarizeStoredResults())

	b.saveNotebook(cells...)
	restarted := openFixture(t, b.Dir)
	assert.Equal(t, "✓ 1/1  cell 5, In[5] of an earlier session (size_test)\n", restarted.Must("%tests").Text)
	b.writeFile("in.txt", "xy")
	assert.Contains(t, restarted.Must("%tests").Text, "· stale  cell 5, In[5] of an earlier session (size_test): the file in.txt changed")
	ignore, err := os.ReadFile(filepath.Join(b.Dir, ".testcell", ".gitignore"))
	require.NoError(t, err)
	assert.Equal(t, "*\n", string(ignore))
}

func TestStoredResultTracksAliasesAndIndirectWrites(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	above := []string{
		"0a1b2c3d", "xs := []int{1}", "view", "view := xs[:1]", "poke", "func set() { xs[0] = 2 }\nfunc poke() { set() }",
		"bump", "bump := func() { xs[0]++ }", "other", "func other() {}",
	}
	check := []string{"check", "func xs_test() { assert(xs[0] == 1) }"}
	for cell := range slices.Chunk(slices.Concat(above, check), 2) {
		require.Nil(t, b.runCell(cell[0], cell[1]).Err)
	}
	for name, source := range map[string]string{"view": "view[0] = 2", "poke": "poke()", "bump": "bump()"} {
		b.saveNotebook(slices.Concat(above, []string{"new", source}, check)...)
		assert.Equal(t, []string{"check ✓ 1/1 · stale a new or edited cell above it uses " + name}, b.summarizeStoredResults())
	}
	b.saveNotebook(slices.Concat(above, []string{"new", "other()"}, check)...)
	assert.Equal(t, []string{"check ✓ 1/1"}, b.summarizeStoredResults())
	b.saveNotebook(slices.Concat([]string{"0a1b2c3d", "xs := []int{2}"}, above[2:], check)...)
	assert.Equal(t, []string{"check ✓ 1/1 · stale the source of cell 1 changed"}, b.summarizeStoredResults())
}

func TestStoredResultTracksCellOrder(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	cells := map[string]string{
		"old": "x := 0", "set": "x := 1", "add": "x += 2", "double": "x *= 2", "other": "y := 1",
		"check": "func x_test() { assert(x == 6) }", "show": "x",
	}
	save := func(order string) {
		var pairs []string
		for id := range strings.FieldsSeq(order) {
			pairs = append(pairs, id, cells[strings.TrimSuffix(id, "2")])
		}
		b.saveNotebook(pairs...)
	}
	const order = "old set add double other check show"
	save(order)
	for id := range strings.FieldsSeq(order) {
		require.Nil(t, b.runCell(id, cells[id]).Err)
	}
	for _, equivalentOrder := range []string{order, "other set add double check", "old set add double check other"} {
		save(equivalentOrder)
		assert.Equal(t, []string{"check ✓ 1/1"}, b.summarizeStoredResults(), equivalentOrder)
	}
	for _, moved := range []string{"old set double add check", "set old add double check", "old set add check double", "old set add add2 double check"} {
		save(moved)
		assert.Equal(t, []string{"check ✓ 1/1 · stale a cell that it depends on was moved or copied"}, b.summarizeStoredResults(), moved)
	}
}

func TestStoreErrorPrintsOneWarning(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.writeFile(".testcell", "not a directory")
	assert.Equal(t, 1, strings.Count(b.Must("func a_test() {}").Text+b.Must("func b_test() {}").Text, "Warning"))

	b = openFixture(t, t.TempDir())
	for name, text := range map[string]string{"a": `{"version": 1, "tes`, "b": "null", "c": `{"version": 2}`, "d": ""} {
		b.writeFile(".testcell/sales/"+name+".json", text)
	}
	require.Nil(t, b.runCell("a", "func a_test() {}").Err)
	text := b.Must("%tests").Text
	assert.Equal(t, 1, strings.Count(text, "Warning"), text)
	assert.Contains(t, text, "✓ 1/1")
}

func TestTwoKernelsShareTheStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var group sync.WaitGroup
	for _, cellID := range []string{"a", "b"} {
		b := openFixture(t, dir)
		group.Go(func() {
			for range 10 {
				text := b.runCell("shared", "func shared_test() {}").Text + b.runCell(cellID, "func own_test() {}").Text + b.Run("%tests").Text
				assert.NotContains(t, text, "Warning")
			}
		})
	}
	group.Wait()
	results, warning := testrunner.LoadStoredResults(filepath.Join(dir, "sales.ipynb"))
	require.NoError(t, warning)
	assert.Len(t, results, 3)
}

func TestDeletingCellRemovesItsResult(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	b.runCell("a", "func a_test() { assert(false) }")
	require.Len(t, b.summarizeStoredResults(), 1)
	assert.Nil(t, b.runCell("run", "%tests run", "a").Err)
	assert.Empty(t, b.getTestStates())
	assert.Empty(t, b.summarizeStoredResults())
}

func TestBadgeIsUpdatedInPlaceAndEscapesHTML(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	badge := b.runCell("a", "x := 1\nfunc TestX(t *testing.T) { t.Run(\"<i>\", func(t *testing.T) { t.Error(\"<script>\", x) }) }").Bundles[0]
	assert.Contains(t, badge.Data["text/html"], " open>")
	assert.Contains(t, badge.Data["text/html"], "&lt;script&gt; 1")
	assert.NotRegexp(t, "<script|/<i>", badge.Data["text/html"])
	update := b.runCell("b", "x = 2").Bundles[0]
	assert.Equal(t, badge.ID, update.ID)
	assert.Contains(t, update.Data["text/html"], "✗ 0/1 · stale")
}

func TestLargeOutputIsTruncated(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	text := b.Must("func TestLoud(t *testing.T) { for i := range 50_000 { fmt.Println(\"line\", i) }\n" +
		"for range 500 { t.Run(\"\", func(t *testing.T) { t.Log(1) }) } }").Text
	assert.Less(t, len(text), 200_000)
	assert.Contains(t, text, "line 49999")
	assert.Len(t, b.getTestStates()[0].Tests[0].Subtests, 500)
}

func TestFrontEndAPI(t *testing.T) {
	t.Parallel()
	b := openFixture(t, t.TempDir())
	count := 0
	var notifications []string
	b.OnTestResult(func(r testrunner.Result) { notifications = append(notifications, r.CellID+" "+r.Badge()) })
	execute := func(id, code string, selection testrunner.Selection) (*testrunner.Result, error) {
		count++
		return b.ExecuteTests(t.Context(), shell.Request{ID: id, Code: code, Count: count, Sink: b.sink}, selection)
	}
	result, err := execute("load", "n := 1\nfunc off_test() { panic(n) }", testrunner.Selection{Off: true})
	require.NoError(t, err)
	assert.Nil(t, result)
	_, _ = execute("double", "m := 2 * n", testrunner.Selection{})
	_, _ = execute("other", "k := 0", testrunner.Selection{})
	const tests = "func TestM(t *testing.T) {\n\tt.Run(\"two\", func(t *testing.T) { t.Log(m + k) })\n\tt.Run(\"four\", func(t *testing.T) { assert(m == 4) })\n}"
	result, err = execute("check", tests, testrunner.Selection{Run: "M/two"})
	require.NoError(t, err)
	assert.Len(t, result.Tests[0].Subtests, 1)

	result, err = execute("check", tests, testrunner.Selection{})
	assert.True(t, testrunner.IsFailure(err))
	var fields map[string]any
	text, _ := json.Marshal(result)
	require.NoError(t, json.Unmarshal(text, &fields))
	assert.Subset(t, slices.Collect(maps.Keys(fields)), []string{"cell_id", "passed", "failed", "errored", "skipped", "stale", "ran_at", "tests"})
	assert.Equal(t, testrunner.Position{Source: "In[5]", Line: 3}, result.Tests[0].Position)
	assert.Equal(t, "In[5]:2: 2\n", result.Tests[0].Subtests[0].Output)
	assert.Positive(t, result.Tests[0].Duration)

	_, _ = execute("load", "n := 2", testrunner.Selection{})
	staleCells, _ := b.ListStaleCells(t.Context(), b.sink, "check")
	require.Len(t, staleCells, 1)
	assert.Equal(t, "double m := 2 * n: n changed", fmt.Sprintf("%s %s: %s", staleCells[0].CellID, staleCells[0].Code, staleCells[0].Reason))
	_, _ = execute("double", staleCells[0].Code, testrunner.Selection{Off: true})
	_, err = b.RunCellTests(t.Context(), b.sink, "check", testrunner.Selection{})
	require.NoError(t, err)
	assert.Equal(t, []string{"check ✗ 0/1", "check ✗ 0/1 · stale", "check ✓ 1/1"}, notifications)

	_, err = execute("broken", "panic(1)\nfunc a_test() {}", testrunner.Selection{})
	require.Error(t, err)
	assert.False(t, testrunner.IsFailure(err))
}

// The target is under 1 ms added to an unrelated cell, with 2 GB of state and 200 tested cells. Two
// notebooks run alternately, and their medians are compared. With a _tests directory, each cell's test
// file is looked up.
func BenchmarkTracking(b *testing.B) {
	plain := openFixture(b, b.TempDir())
	fixture := openFixture(b, b.TempDir())
	plain.Must("counts := map[int]int{}")
	fixture.writeFile("_tests/sales/another_test.go", "")
	fixture.Must("table := make([]float64, 1<<28)\nfor i := range table { table[i] = 1 }\ncounts := map[int]int{}")
	for i := range 200 {
		code := fmt.Sprintf("part%d := table[%[1]d<<20:]\nfunc part%[1]d_test() { assert(part%[1]d[0] == 1) }", i)
		require.Nil(b, fixture.runCell(fmt.Sprint("cell", i), code).Err)
	}
	for _, code := range []string{"x := 1", "counts[1] = 2"} {
		b.Run(code, func(b *testing.B) {
			times := map[*notebookFixture][]time.Duration{}
			for b.Loop() {
				for _, n := range []*notebookFixture{plain, fixture} {
					start := time.Now()
					require.Empty(b, n.runCell("unrelated", code).Text)
					times[n] = append(times[n], time.Since(start))
				}
			}
			computeMedian := func(n *notebookFixture) time.Duration { return slices.Sorted(slices.Values(times[n]))[b.N/2] }
			b.ReportMetric(float64((computeMedian(fixture) - computeMedian(plain)).Microseconds()), "added-µs")
		})
	}
}
