package shell_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

// soak runs a seeded mix of cells, and models the expected values of the variables.
type soak struct {
	*shelltest.Notebook
	testing.TB
	random *rand.Rand

	counts        [8]int
	list          []int
	factor        int
	compiledCount int
}

func newSoak(tb testing.TB) *soak {
	s := &soak{Notebook: shelltest.New(tb), TB: tb, random: rand.New(rand.NewPCG(5, 5000)), factor: 1}
	s.Must("var counts [8]int\nvar list []int\nfunc factor() int { return 1 }\nscale := func(n int) int { return n * factor() }")
	return s
}

func (s *soak) runRandomCell(n int) {
	index := s.random.IntN(len(s.counts))
	k := s.random.IntN(1000)
	switch kind := s.random.IntN(100); {
	case kind < 3:
		s.factor = k
		s.compiledCount++
		s.Must(fmt.Sprintf("func factor() int { return %d } // %d", k, n))
	case kind < 7:
		s.counts[index] += k * s.factor
		s.compiledCount++
		s.Must(fmt.Sprintf("func() { counts[%d] += scale(%d) }() // %d", index, k, n))
	case kind < 8:
		s.compiledCount++
		s.runInterrupted(fmt.Sprintf("go func() { for {} }()\nfor {} // %d", n))
	case kind < 10:
		s.compiledCount++
		s.runInterrupted(fmt.Sprintf("%%%%testcell\nfor i := %d; ; i++ { counts[%d]++; list = list[:0] }", n, index))
	case kind < 20:
		s.Must(fmt.Sprintf("%%%%testcell\ncounts[%d] = %d\nlist = append(list[:0], %[2]d)", index, k))
	case kind < 30:
		s.list = append(s.list, k)
		s.Must(fmt.Sprintf("list = append(list, %d)", k))
	case kind < 50:
		require.Equal(s.TB, strconv.Itoa(s.counts[index]), s.Must(fmt.Sprintf("counts[%d]", index)).Value)
	default:
		s.counts[index] += k
		s.Must(fmt.Sprintf("v%d := %d\ncounts[%d] += v%[1]d", n, k, index))
	}
}

// runInterrupted interrupts a cell after a random delay, which may be during compilation.
func (s *soak) runInterrupted(code string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(s.random.IntN(120))*time.Millisecond)
	defer cancel()
	reply := s.Send(ctx, shell.Request{Code: code})
	require.NotNil(s.TB, reply.Err)
	require.Equal(s.TB, "interrupted", reply.Err.Name, reply.Text)
}

func (s *soak) verifyState() {
	require.Equal(s.TB, fmt.Sprintln(s.counts, s.list, s.factor), s.Must("fmt.Println(counts, list, scale(1))").Stdout)
}

func TestSoak(t *testing.T) {
	t.Parallel()
	s := newSoak(t)
	for n := range 300 {
		s.runRandomCell(n)
	}
	s.verifyState()
}

// measureLatency returns the median time of new cells generated from format.
func (s *soak) measureLatency(format string, runs int) float64 {
	times := make([]float64, runs)
	for i := range times {
		start := time.Now()
		s.Must(fmt.Sprintf(format, start.UnixNano()))
		times[i] = time.Since(start).Seconds()
	}
	slices.Sort(times)
	return times[runs/2]
}

// measurePrivateMB returns the memory of the kernel and the worker that no other process shares.
func (s *soak) measurePrivateMB() (total float64) {
	for _, pid := range []string{"self", s.Must("os.Getpid()").Value} {
		summary, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
		require.NoError(s.TB, err)
		for _, match := range regexp.MustCompile(`Private_\w+: +(\d+) kB`).FindAllSubmatch(summary, -1) {
			kB, _ := strconv.Atoi(string(match[1]))
			total += float64(kB) / 1024
		}
	}
	return total
}

// BenchmarkSoak has the targets 1.5 for both ratios, and 0.5 MB for each compiled cell.
func BenchmarkSoak(b *testing.B) {
	const small, compiled = "counts[0] + %d", "func() int { return scale(%d) }()"
	for b.Loop() {
		s := newSoak(b)
		smallBefore := s.measureLatency(small, 201)
		compiledBefore := s.measureLatency(compiled, 21)
		memoryBefore := s.measurePrivateMB()
		for n := 0; n < 5000 || s.compiledCount < 500; n++ {
			s.runRandomCell(n)
		}
		s.verifyState()
		b.ReportMetric(float64(s.compiledCount), "compiled-cells")
		b.ReportMetric((s.measurePrivateMB()-memoryBefore)/float64(s.compiledCount), "MB/compiled-cell")
		b.ReportMetric(s.measureLatency(small, 201)/smallBefore, "small-latency-ratio")
		b.ReportMetric(s.measureLatency(compiled, 21)/compiledBefore, "compiled-latency-ratio")
	}
}
