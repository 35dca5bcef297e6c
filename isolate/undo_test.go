package isolate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/testrunner"
)

const (
	undoPrelude = "steps := 0\na := []int{1, 2, 3}\nb := a\nm := map[int][]int{0: a}\np := &a[0]\nv := 0"
	// printState also shows aliasing, through the comparisons of addresses.
	printState = "fmt.Println(steps, a, b, m, *p, v, &a[0] == &b[0], p == &a[0], p == &b[1])"
)

// cellTemplates have N in place of a random number.
var cellTemplates = []string{
	"a[1] = N", "b[0] += N", "*p = N", "a = []int{N, 0, 0}", "b = append(b, N)", "b = a", "p = &b[1]", "p = new(int)",
	"m[N%3] = b", "delete(m, N%3)", "m = map[int][]int{1: a}", "v := N", `v := "N"`, "v := a", "slices.Reverse(a)", `a[2] = N; panic("failed")`,
}

func TestUndoAndRestoreEqualTheSurvivingCells(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		notebook := shelltest.New(t)
		notebook.Must(undoPrelude)
		// A state is the list of the cells that survive in it. earlier is the model of the undo stack.
		var persistentCells, transcript []string
		var earlier [][]string
		checkpoints := map[string][]string{}
		for range 4 {
			for range 20 {
				name := fmt.Sprint("c", random.IntN(3))
				saved, isSaved := checkpoints[name]
				var code string
				switch choice := random.IntN(10); {
				case choice < 2 && len(earlier) > 0:
					stepCount := 1 + random.IntN(min(len(earlier), 3))
					code = fmt.Sprint("%undo ", stepCount)
					persistentCells = earlier[len(earlier)-stepCount]
					earlier = earlier[:len(earlier)-stepCount]
				case choice == 2:
					code = "%checkpoint " + name
					checkpoints[name] = persistentCells
				case choice == 3 && isSaved:
					code = "%restore " + name
					earlier = append(earlier, persistentCells)
					persistentCells = saved
				default:
					code = "steps++\n" + strings.ReplaceAll(cellTemplates[random.IntN(len(cellTemplates))], "N", fmt.Sprint(random.IntN(100)))
					earlier = append(earlier, persistentCells)
					persistentCells = append(slices.Clip(persistentCells), code)
				}
				transcript = append(transcript, code)
				reply := notebook.Run(code)
				require.Equal(t, strings.Contains(code, "panic"), reply.Err != nil, "seed %d: %q\n%s", seed, transcript, reply.Text)
			}
			reference := shelltest.New(t)
			reference.Must("%config undo.memory=off\n" + undoPrelude)
			for _, code := range persistentCells {
				reference.Run(code)
			}
			require.Equal(t, reference.Must(printState).Stdout, notebook.Must(printState).Stdout, "seed %d: %q", seed, transcript)
		}
		expected := notebook.Must(printState).Stdout
		notebook.Must("%replay")
		require.Equal(t, expected, notebook.Must(printState).Stdout, "replay with seed %d: %q", seed, transcript)
	}
}

func TestUndoInvalidatesOnlyTheBadgesOfRevertedValues(t *testing.T) {
	notebook := shelltest.New(t)
	isStale := map[string]bool{}
	notebook.OnTestResult(func(result testrunner.Result) { isStale[result.CellID] = result.Stale })
	notebook.Must("values := []int{1}\nalias := values\nother := 1")
	for _, test := range []shell.Request{
		{ID: "values", Code: "func values_test() { assert(values[0] > 0) }"},
		{ID: "other", Code: "func other_test() { assert(other == 1) }"},
	} {
		require.Nil(t, notebook.Send(t.Context(), test).Err)
	}
	notebook.Must("alias[0] = 2")
	notebook.Must("%tests run")
	require.Equal(t, map[string]bool{"values": false, "other": false}, isStale)
	require.Contains(t, notebook.Must("%undo").Text, "Undid In[4]")
	require.Equal(t, map[string]bool{"values": true, "other": false}, isStale)
}

func measureCellTime(notebook *shelltest.Notebook, code string) time.Duration {
	start := time.Now()
	notebook.Must(code)
	return time.Since(start)
}

func computeMedianMicroseconds(durations []time.Duration) float64 {
	slices.Sort(durations)
	return float64(durations[len(durations)/2]) / float64(time.Microsecond)
}

// The target is at most 100 µs added.
func BenchmarkUndoOverhead(b *testing.B) {
	for _, code := range []string{"small[0] + 1", "small[0]++", "n := small[0] + 1", "fmt.Println(small[0])", `_ = os.Setenv("NAME", "value")`} {
		b.Run(code, func(b *testing.B) { measureUndoOverhead(b, "small := []int{1}", code) })
	}
}

// measureUndoOverhead reports the difference of the median times of code with and without undo, after the cell setup.
func measureUndoOverhead(b *testing.B, setup, code string) {
	enabled := shelltest.New(b)
	enabled.Must(setup)
	disabled := shelltest.New(b)
	disabled.Must("%config undo.memory=off\n" + setup)
	enabled.Must(code)
	disabled.Must(code)
	var enabledTimes, disabledTimes []time.Duration
	for b.Loop() {
		enabledTimes = append(enabledTimes, measureCellTime(enabled, code))
		disabledTimes = append(disabledTimes, measureCellTime(disabled, code))
	}
	b.ReportMetric(computeMedianMicroseconds(enabledTimes)-computeMedianMicroseconds(disabledTimes), "added-µs")
}

// The target is under 2000 µs.
func BenchmarkUndoWithLargeState(b *testing.B) {
	notebook := shelltest.New(b)
	notebook.Must("other := make([]byte, 2<<30)\nsmall := []int{1}")
	var undoTimes []time.Duration
	for b.Loop() {
		notebook.Must("small[0]++")
		undoTimes = append(undoTimes, measureCellTime(notebook, "%undo"))
	}
	require.Equal(b, "1", notebook.Must("small[0]").Value)
	b.ReportMetric(computeMedianMicroseconds(undoTimes), "undo-µs")
}

// The target is that of BenchmarkUndoOverhead.
func BenchmarkUndoOverheadInLargeStructure(b *testing.B) {
	for _, code := range largeStructureWrites {
		b.Run(code, func(b *testing.B) { measureUndoOverhead(b, formatLargeStructures(1_000_000), code) })
	}
}

// The target is that of BenchmarkUndoOverhead, although the server's handler can write the list.
func BenchmarkUndoOverheadWithAServer(b *testing.B) {
	const server = "\nserver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { list.next.v++ }))"
	for _, code := range []string{"list.v + 1", "i++", "list.v++"} {
		b.Run(code, func(b *testing.B) { measureUndoOverhead(b, formatLargeStructures(1_000_000)+server, code) })
	}
}

// A write in a function has no access path, so increment may write the whole list.
const overBudgetSetup = `type node struct{ v int; next *node }
var list *node
for i := range 5_000_000 { list = &node{i, list} }
func increment() { list.v++ }`

// The target is that of BenchmarkUndoOverhead, after the first such cell.
func BenchmarkUndoOverheadOverBudget(b *testing.B) {
	measureUndoOverhead(b, overBudgetSetup, "increment()")
}

// The list is measured in the background, so only a cell that follows immediately waits. The target is the time
// without undo.
func BenchmarkFirstCellOverBudget(b *testing.B) {
	for _, variant := range []struct {
		name, budget string
		delay        time.Duration
	}{{"without undo", "off", 0}, {"at once", "256MiB", 0}, {"after a pause", "256MiB", 500 * time.Millisecond}} {
		b.Run(variant.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				notebook := shelltest.New(b)
				notebook.Must("%config undo.memory=" + variant.budget + "\n" + overBudgetSetup)
				time.Sleep(variant.delay)
				times = append(times, measureCellTime(notebook, "increment()"))
				notebook.Must("%reset")
			}
			b.ReportMetric(computeMedianMicroseconds(times), "cell-µs")
		})
	}
}
