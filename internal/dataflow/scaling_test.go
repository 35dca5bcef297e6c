package dataflow_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/upstream"
)

// workloads generate the notebooks in which a naive alias or version model is quadratic.
var workloads = map[string]func(index int) string{
	"aliases":   func(index int) string { return fmt.Sprintf("view%d := xs[:1]\nview%[1]d[0]++", index) },
	"mutations": func(int) string { return "xs = append(xs, 1)" },
}

func generateWorkload(t testing.TB, name string, cellCount int) *notebook.Notebook {
	sources := []string{"xs := []int{0}"}
	for index := range cellCount {
		sources = append(sources, workloads[name](index))
	}
	return newNotebook(t, append(sources, "func xs_test() { assert(len(xs) > 0) }"))
}

// buildAndQueryLog records the checked cells in a new log, and computes the largest slice in each direction.
func buildAndQueryLog(t testing.TB, cells []*upstream.RecordedCell) {
	log := history.NewLog()
	for _, cell := range cells {
		execution := log.Begin(cell.ID, cell.Source, cell.Position)
		log.AddSegment(execution, cell.Steps[0].Go, cell.Steps[0].Effects, history.Persistent)
		log.Commit(execution, cell.After, history.Evidence{})
		log.End(execution)
	}
	executions := log.Executions()
	require.Equal(t, len(cells), len(dataflow.Slice(log, executions[len(executions)-1])))
	require.Equal(t, len(cells)-1, len(dataflow.Dependents(executions, executions[0])))
}

func measureAllocatedBytes(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// TestAllocationIsLinear must not be parallel, because it measures the allocations of the process.
func TestAllocationIsLinear(t *testing.T) {
	const smallCount, factor = 100, 8
	for name := range workloads {
		cells := analyzeNotebook(t, generateWorkload(t, name, smallCount*factor)).Cells
		smallBytes := measureAllocatedBytes(func() { buildAndQueryLog(t, cells[:smallCount]) })
		largeBytes := measureAllocatedBytes(func() { buildAndQueryLog(t, cells[:smallCount*factor]) })
		assert.Less(t, largeBytes, smallBytes*factor*3/2, name)
	}
}

func forEachWorkload(b *testing.B, run func(b *testing.B, file *notebook.Notebook)) {
	for _, name := range []string{"aliases", "mutations"} {
		for _, cellCount := range []int{1000, 4000} {
			b.Run(fmt.Sprint(name, "/", cellCount), func(b *testing.B) {
				b.ReportAllocs()
				run(b, generateWorkload(b, name, cellCount))
			})
		}
	}
}

// BenchmarkLog measures recording and slicing without type checking. B/op must grow linearly.
func BenchmarkLog(b *testing.B) {
	forEachWorkload(b, func(b *testing.B, file *notebook.Notebook) {
		cells := analyzeNotebook(b, file).Cells
		for b.Loop() {
			buildAndQueryLog(b, cells[:len(cells)-1])
		}
	})
}

// BenchmarkScheduler measures the search for stale cells in a live session that has none. It also
// reports the heap that the session retains. Both must grow linearly.
func BenchmarkScheduler(b *testing.B) {
	forEachWorkload(b, func(b *testing.B, file *notebook.Notebook) {
		heapBefore := measureLiveHeap()
		session := shelltest.New(b)
		for _, cell := range file.Cells {
			require.Nil(b, session.Send(b.Context(), shell.Request{ID: cell.ID, Code: cell.Source}).Err)
		}
		retainedBytes := measureLiveHeap() - heapBefore

		request := dataflow.SliceRequest{File: file}
		for _, cell := range analyzeNotebook(b, file).Cells {
			request.Steps = append(request.Steps, dataflow.Step{Cell: cell.Cell, Static: cell.Execution})
		}
		sink := new(notebook.Recorder).Start(&notebook.Cell{}, 0)
		request.ListStaleCells = func() []dataflow.StaleCell {
			staleCells, _ := session.ListStaleCells(b.Context(), sink, file.Cells[len(file.Cells)-1].ID)
			return staleCells
		}
		request.Execute = func(cell *notebook.Cell, reason string) error {
			return fmt.Errorf("cell %s is stale: %s", cell.ID, reason)
		}
		for b.Loop() {
			require.NoError(b, session.RunSlice(request))
		}
		b.ReportMetric(retainedBytes/1e6, "retained-MB")
	})
}

func measureLiveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkCellGraph measures a cell that no other depends on, and then %stale. The tracking of that
// cell must take under 1 ms, and %stale must grow linearly.
func BenchmarkCellGraph(b *testing.B) {
	forEachWorkload(b, func(b *testing.B, file *notebook.Notebook) {
		session := shelltest.New(b)
		for _, cell := range file.Cells {
			require.Nil(b, session.Send(b.Context(), shell.Request{ID: cell.ID, Code: cell.Source}).Err)
		}
		b.Run("unrelated", func(b *testing.B) {
			for b.Loop() {
				require.Nil(b, session.Send(b.Context(), shell.Request{ID: "unrelated", Code: "unrelated := 1"}).Err)
			}
		})
		b.Run("list", func(b *testing.B) {
			for b.Loop() {
				require.Empty(b, session.ListStaleNotebookCells())
			}
		})
	})
}
