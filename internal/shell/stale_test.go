package shell_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

func runCell(t *testing.T, n *shelltest.Notebook, request shell.Request) shelltest.Reply {
	t.Helper()
	reply := n.Send(t.Context(), request)
	require.Nil(t, reply.Err, "%s\n%s", request.Code, reply.Text)
	return reply
}

// newEditorNotebook returns a notebook whose cell IDs are the indexes of sources.
func newEditorNotebook(sources ...string) *notebook.Notebook {
	file := &notebook.Notebook{}
	for index, source := range sources {
		file.Cells = append(file.Cells, &notebook.Cell{ID: strconv.Itoa(index), Type: "code", Source: source})
	}
	return file
}

func runAllCells(t *testing.T, n *shelltest.Notebook, file *notebook.Notebook) {
	t.Helper()
	for _, cell := range file.Cells {
		require.Empty(t, runCell(t, n, shell.Request{ID: cell.ID, Code: cell.Source}).Text, cell.Source)
	}
}

// streamSink keeps the text of the streams.
type streamSink struct {
	output.Sink
	text strings.Builder
}

func (s *streamSink) Stream(_, text string) { s.text.WriteString(text) }

func TestRerunObserverRoutesOutput(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	file := newEditorNotebook("x := 1", "y := 2", "if x > 1 { fmt.Println(x) }")
	runAllCells(t, n, file)
	file.Cells[0].Source = "x := 7"
	n.SetEditorCells(file)
	stale := n.ListStaleNotebookCells()
	require.Len(t, stale, 2)
	require.Equal(t, "it was edited", stale[0].Reason)

	sinks := map[string]*streamSink{}
	var endedCounts []int
	n.OnRerun(func(rerun shell.Rerun) (output.Sink, func(error)) {
		sinks[rerun.CellID] = &streamSink{}
		return sinks[rerun.CellID], func(error) { endedCounts = append(endedCounts, rerun.Count) }
	})
	require.Equal(t, "No cell is stale.\n", n.Must("%stale run").Text)
	require.Equal(t, []int{1, 3}, endedCounts)
	require.Equal(t, "7\n", sinks["2"].text.String())
}

func TestExternalFileChangeMakesCellStale(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	path := filepath.Join(n.Dir, "a.txt")
	require.NoError(t, os.WriteFile(path, []byte("1"), 0o600))
	runAllCells(t, n, newEditorNotebook(`data, _ := os.ReadFile("a.txt")`, "size := len(data)"))
	require.NoError(t, os.WriteFile(path, []byte("22"), 0o600))
	n.Must("!echo unrelated")
	require.Contains(t, n.Must("size").Text, "warning: size is from the stale cell In[2]")
	require.Contains(t, n.Must("%stale run").Text, "In[1]: the file a.txt changed")
	require.Equal(t, "2\n", n.Must("size").Text)
}

func TestConsoleRedeclarationReplacesCell(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	run := func(code string) string { return runCell(t, n, shell.Request{Code: code, IsConsole: true}).Text }
	for _, code := range []string{"size := 10", "area := size * size", "area++", "size := 20"} {
		run(code)
	}
	require.Contains(t, run("%stale"), "size changed in In[4]")
	run("%stale run")
	require.Equal(t, "401\n", run("area"))
}

// After random edits, re-runs, moves and deletions, %stale run gives the values of a fresh run.
func TestStaleRunEqualsFreshRun(t *testing.T) {
	declarations := []string{
		"a := #", "b := a + #", "xs := []int{#, b}", "ys := xs", "m := map[int]int{0: #}", "p := &b", "func f(n int) int { return n + # }", "c := 0",
	}
	statements := []string{
		"a += #", "a = #", "b = f(a) + #", "c += xs[0] * #", "xs[0] += #", "ys[1] = a + #", "xs = append([]int{#}, xs...)",
		"m[#] += b", "*p += #", "c = c*2 + len(m) + m[0] + ys[0]", "a := c + #", "if b%2 == 0 { c = # }", "ys = []int{c, #}", "c += *p",
	}
	const printValues = "fmt.Println(a, b, c, xs, ys, m, *p, f(0))"
	for _, seed := range []uint64{0, 1, 2, 27, 44, 62} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			generateSource := func(index int) string {
				template := statements[random.IntN(len(statements))]
				if index < len(declarations) {
					template = declarations[index]
				}
				return strings.ReplaceAll(template, "#", strconv.Itoa(random.IntN(3)))
			}
			sources := make([]string, len(declarations)+7)
			for index := range sources {
				sources[index] = generateSource(index)
			}
			file := newEditorNotebook(sources...)
			live := shelltest.New(t)
			newShell := shelltest.New(t)
			runAllCells(t, live, file)
			require.Empty(t, live.ListStaleNotebookCells())

			trace := strings.Join(sources, "\n")
			for range 4 {
				for range 3 {
					index := random.IntN(len(file.Cells))
					cell := file.Cells[index]
					action := []string{"edit", "rerun", "edit and rerun", "move", "delete"}[random.IntN(5)]
					if strings.Contains(action, "edit") {
						cell.Source = generateSource(index)
					}
					switch {
					case strings.Contains(action, "rerun"):
						runCell(t, live, shell.Request{ID: cell.ID, Code: cell.Source})
					case action == "move" && index > len(declarations):
						file.Cells[index] = file.Cells[index-1]
						file.Cells[index-1] = cell
					case action == "delete" && index >= len(declarations):
						file.Cells = append(file.Cells[:index], file.Cells[index+1:]...)
					}
					live.SetEditorCells(file)
					trace += fmt.Sprintf("\n%s %d: %s", action, index, cell.Source)
				}
				trace += "\n" + live.Must("%stale run").Text
				newShell.Must("%reset")
				for _, cell := range file.Cells {
					newShell.Must(cell.Source)
				}
				require.Equal(t, newShell.Must(printValues).Stdout, live.Must(printValues).Stdout, trace)
				require.Empty(t, live.ListStaleNotebookCells(), trace)
			}
		})
	}
}
