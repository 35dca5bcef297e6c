package isolate_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

const heapFuncs = `
func readMemStats() (m runtime.MemStats) { runtime.ReadMemStats(&m); return }
func countAllocatedBytes() int { return int(readMemStats().TotalAlloc) }
func countLiveBytes() int { runtime.GC(); runtime.GC(); return int(readMemStats().HeapAlloc) }
`

func evaluateNumber(b *testing.B, n *shelltest.Notebook, code string) float64 {
	value, err := strconv.ParseFloat(n.Must(code).Value, 64)
	require.NoError(b, err)
	return value
}

// measureOverhead alternates between running code as a testcell and as an ordinary cell. It returns
// the difference of their minimum times, and the bytes that the worker allocates per iteration.
func measureOverhead(b *testing.B, n *shelltest.Notebook, code string) (overhead time.Duration, bytes float64) {
	measureCell := func(code string) time.Duration {
		start := time.Now()
		n.Must(code)
		return time.Since(start)
	}
	measureCell(code)
	measureCell("%%testcell\n" + code)
	before := evaluateNumber(b, n, "countAllocatedBytes()")
	var testcellTimes, ordinaryTimes []time.Duration
	for b.Loop() {
		testcellTimes = append(testcellTimes, measureCell("%%testcell\n"+code))
		ordinaryTimes = append(ordinaryTimes, measureCell(code))
	}
	return slices.Min(testcellTimes) - slices.Min(ordinaryTimes), (evaluateNumber(b, n, "countAllocatedBytes()") - before) / float64(b.N)
}

// The target is under 200 µs added.
func BenchmarkSmallWriteWithLargeState(b *testing.B) {
	for _, code := range []string{"small[0] + 1", "small[0]++", "increment()", "n := small[0] + 1\nsmall[0] = n"} {
		b.Run(code, func(b *testing.B) {
			n := shelltest.New(b)
			n.Must(heapFuncs + "other, small := make([]byte, 2<<30), []int{1}\nincrement := func() { small[0]++ }")
			overhead, _ := measureOverhead(b, n, code)
			b.ReportMetric(float64(overhead.Microseconds()), "added-µs")
		})
	}
}

// The target is that none of the gigabyte is copied.
func BenchmarkReadingAGigabyte(b *testing.B) { measureGigabyteRead(b, "") }

// The target is the same, although the server's handler can read the gigabyte.
func BenchmarkReadingAGigabyteWithAServer(b *testing.B) {
	measureGigabyteRead(b, `hits := 0
server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { hits++; fmt.Fprint(w, data[hits]) }))`)
}

// measureGigabyteRead reports the worker's allocations for a testcell that sums data, after the cell setup.
func measureGigabyteRead(b *testing.B, setup string) {
	n := shelltest.New(b)
	n.Must(heapFuncs + "data := make([]int, 1<<27)")
	n.Must(setup)
	_, bytes := measureOverhead(b, n, "sum := data[7]\nfor _, x := range data { sum += x }\nsum")
	b.ReportMetric(bytes/1e6, "worker-MB")
}

// The target is half the speed of copy. Saving is measureCell up to the first statement of the cell.
func BenchmarkSavingPlainData(b *testing.B) {
	n := shelltest.New(b)
	n.Must(heapFuncs + `data := bytes.Repeat([]byte{1}, 256<<20)
func copyTime() int {
	to := bytes.Clone(data)
	start := time.Now()
	copy(to, data)
	return int(time.Since(start))
}`)
	copyTime := min(evaluateNumber(b, n, "copyTime()"), evaluateNumber(b, n, "copyTime()"), evaluateNumber(b, n, "copyTime()"))
	const cell = "%%testcell\nclear(data[:1])\ntime.Now().UnixNano()"
	n.Must(cell)
	var saveTimes []float64
	for b.Loop() {
		start := time.Now().UnixNano()
		saveTimes = append(saveTimes, evaluateNumber(b, n, cell)-float64(start))
	}
	b.ReportMetric(copyTime/slices.Min(saveTimes), "of-copy-speed")
}

// The target is the same time and memory for each object at both sizes.
func BenchmarkSavingObjects(b *testing.B) {
	for _, count := range []int{1e6, 10e6} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			n := shelltest.New(b)
			n.Must("%config undo.memory=off") // or the plain cell would save the list too
			n.Must(heapFuncs + fmt.Sprintf("type node struct{ v int; next *node }\nvar list *node\nfor i := range %d { list = &node{i, list} }", count))
			n.Must("func increment() { list.v++ }") // a write in a function saves all that list reaches
			overhead, bytes := measureOverhead(b, n, "increment()")
			b.ReportMetric(float64(overhead)/float64(count), "ns/object")
			b.ReportMetric(bytes/float64(count), "B/object")
		})
	}
}

// The target is no growth of the heap.
func BenchmarkAThousandLargeTestcells(b *testing.B) {
	n := shelltest.New(b)
	n.Must(heapFuncs + "var kept []byte")
	const cell = "%%testcell\nbig := make([]byte, 50<<20)\nkept = big\nlen(big)"
	n.Must(cell)
	before := evaluateNumber(b, n, "countLiveBytes()")
	for b.Loop() {
		for range 1000 {
			n.Must(cell)
		}
	}
	b.ReportMetric((evaluateNumber(b, n, "countLiveBytes()")-before)/1e6, "MB-grown")
}
