package snapshot

import (
	"bufio"
	"bytes"
	"container/list"
	"context"
	"encoding/csv"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/rt"
)

func TestMain(m *testing.M) {
	notebookPackage = reflect.TypeFor[Root]().PkgPath()
	m.Run()
}

// makeRoots names the variables a, b, c and so on.
func makeRoots(pointers ...any) []Root {
	var roots []Root
	for i, pointer := range pointers {
		roots = append(roots, Root{Name: string(rune('a' + i)), Pointer: reflect.ValueOf(pointer)})
	}
	return roots
}

func makeRoot(pointer any) Root { return makeRoots(pointer)[0] }

func mustSave(t testing.TB, pointers ...any) *Snapshot {
	t.Helper()
	s, err := Save(makeRoots(pointers...), Options{})
	require.NoError(t, err)
	return s
}

func TestSpareCapacityAndOverlaps(t *testing.T) {
	backingArray := []int{0, 1, 2, 3, 4, 5}
	middle := backingArray[2:4:5]
	head := backingArray[:1]
	last := &backingArray[5]
	s := mustSave(t, &middle, &last, &head)
	head = append(head, 9, 9, 9, 9, 9)
	middle = nil
	s.Restore()
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, backingArray)
	assert.Same(t, &backingArray[2], &middle[0])
	assert.Len(t, head, 1)
}

func TestSubslicesOfOneArrayAreSavedOnce(t *testing.T) {
	backingArray := make([]int64, 100_000)
	subslices := make([][]int64, len(backingArray))
	for i := range backingArray {
		subslices[i] = backingArray[len(backingArray)-1-i:]
	}
	assert.EqualValues(t, 24+len(backingArray)*(8+24), mustSave(t, &subslices).Reports[0].Bytes)
}

func TestMaps(t *testing.T) {
	nan := map[float64]int{math.NaN(): 1, 2: 2}
	sets := map[any]struct{}{1: {}, "a": {}}
	alias := sets
	empty := map[int]int{}
	var shared sync.Map
	shared.Store("k", []int{1})
	s := mustSave(t, &nan, &sets, &empty, &shared)
	assert.Empty(t, s.ListChangedRoots())

	clear(nan)
	nan[math.NaN()] = 7
	nan[2] = 2
	empty[1] = 1
	sets[2] = struct{}{}
	delete(sets, 1)
	stored, _ := shared.Load("k")
	stored.([]int)[0] = 2
	shared.Store("k", nil)
	assert.Equal(t, []string{"a", "b", "c", "d"}, s.ListChangedRoots())
	s.Restore()

	var values []int
	for _, value := range nan {
		values = append(values, value)
	}
	assert.ElementsMatch(t, []int{1, 2}, values)
	assert.Equal(t, map[any]struct{}{1: {}, "a": {}}, alias)
	assert.Empty(t, empty)
	stored, _ = shared.Load("k")
	assert.Equal(t, []int{1}, stored)
}

func TestRestoreReleasesMemoryOfGrownMap(t *testing.T) {
	measureHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	m := map[int]int{-1: 1}
	alias := m
	before := measureHeap()
	s := mustSave(t, &m)
	for i := range 500_000 {
		m[i] = i
	}
	s.Restore()
	assert.InDelta(t, before, measureHeap(), 1<<20)
	m[2] = 2
	assert.Equal(t, map[int]int{-1: 1, 2: 2}, alias)
}

func TestLibraryValues(t *testing.T) {
	var buffer bytes.Buffer
	var builder strings.Builder
	var current atomic.Pointer[[]int]
	var once sync.Once
	var mu sync.Mutex
	builder.WriteString("a")
	current.Store(&[]int{1})
	n := big.NewInt(5)
	random := rand.New(rand.NewPCG(1, 2))
	queue := list.New()
	queue.PushBack(os.Stdin)
	reader := csv.NewReader(strings.NewReader("x\ny\n"))
	pattern := regexp.MustCompile("a+")
	live := time.Now()
	s := mustSave(t, &buffer, &builder, &current, &once, &mu, &n, &random, &reader, &pattern, &live, &queue)
	for _, report := range s.Reports[:len(s.Reports)-1] {
		assert.Empty(t, report.SkipReasons, report.Name)
	}
	mutateAndRead := func() []any {
		hasRun := false
		buffer.WriteString("b")
		builder.WriteString("b")
		(*current.Load())[0]++
		once.Do(func() { hasRun = true })
		queue.PushBack(1)
		record, _ := reader.Read()
		return []any{
			buffer.String(), strings.Clone(builder.String()), (*current.Load())[0], hasRun, mu.TryLock(),
			n.Mul(n, n).String(), random.Int(), record[0], pattern.FindString("baa"), queue.Len(),
		}
	}
	first := mutateAndRead()
	s.Restore()
	assert.Equal(t, first, mutateAndRead())
}

func TestPackageStateIsSkipped(t *testing.T) {
	err := io.EOF
	client := http.DefaultClient
	constant := any([2]string{"read", "only"})
	s := mustSave(t, &err, &client, &constant)
	defer func(old time.Duration) { http.DefaultClient.Timeout = old }(client.Timeout)
	client.Timeout = time.Hour
	err = nil
	constant = nil
	s.Restore()
	assert.Same(t, io.EOF, err)
	assert.Empty(t, s.Reports[0].SkipReasons)
	assert.Equal(t, []SkipReason{PackageState}, s.Reports[1].SkipReasons)
	assert.Equal(t, time.Hour, http.DefaultClient.Timeout)
	assert.Equal(t, [2]string{"read", "only"}, constant)
}

func TestResourcesAreSkipped(t *testing.T) {
	in, out, err := os.Pipe()
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	type source struct {
		count   int
		scanner bufio.Scanner
		events  chan int
		after   []int
	}
	src := &source{scanner: *bufio.NewScanner(in), events: make(chan int, 1), after: []int{1}}
	_, err = out.WriteString("one\n")
	require.NoError(t, err)
	src.scanner.Scan()
	line := src.scanner.Bytes()
	ctx, cancel := context.WithCancel(context.Background())
	transport := &http.Transport{}
	s := mustSave(t, &line, &src, &ctx, &cancel, &transport)

	_, err = out.WriteString("two\nthree\n")
	require.NoError(t, err)
	require.NoError(t, out.Close())
	src.scanner.Scan()
	src.count = 1
	src.after[0] = 2
	src.events <- 1
	cancel()
	s.Restore()

	src.scanner.Scan()
	assert.Equal(t, "three", src.scanner.Text())
	assert.Equal(t, []int{0, 1, 0}, []int{src.count, src.after[0], len(src.events)})
	require.NoError(t, ctx.Err())
	for i, expected := range [][]SkipReason{nil, {Resource}, nil, nil, {Resource}} {
		assert.Equal(t, expected, s.Reports[i].SkipReasons)
	}
}

func TestStructWithHeldLockIsSkipped(t *testing.T) {
	guarded := &struct {
		sync.Mutex
		n int
	}{}
	guarded.Lock()
	s := mustSave(t, &guarded)
	guarded.n++
	guarded.Unlock()
	s.Restore()
	assert.Equal(t, 1, guarded.n)
	assert.True(t, guarded.TryLock())
	assert.Equal(t, []SkipReason{Locked}, s.Reports[0].SkipReasons)
}

func TestConcurrentlyWrittenMemoryIsSkipped(t *testing.T) {
	type state struct {
		counts map[int]int
		log    []*int
		last   any
		steps  atomic.Int64
	}
	live := &state{counts: map[int]int{}}
	iface := struct {
		live   *state
		counts map[int]int
		n      int
	}{live: live, counts: live.counts}
	var stop atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; !stop.Load(); i++ {
			live.counts[i%1000]++
			live.log = append(live.log[:i%100], &i)
			live.last = []any{"a", live, 1.5, nil}[i%4]
			live.steps.Add(1)
		}
	})
	for range 500 {
		s, err := Save(makeRoots(&iface), Options{Concurrent: makeRoots(&live)})
		require.NoError(t, err)
		iface.n++
		runtime.Gosched()
		s.Restore()
		require.Equal(t, []SkipReason{ConcurrentlyWritten}, s.Reports[0].SkipReasons)
	}
	assert.Empty(t, ComputeDigest(makeRoot(&iface), 1<<20, makeRoot(&live)).Hash)
	stop.Store(true)
	running.Wait()
	total := 0
	for _, count := range live.counts {
		total += count
	}
	assert.EqualValues(t, live.steps.Load(), total)
	assert.Zero(t, iface.n)
}

func newCounter[T int | float64](step T) func() (T, int) {
	var n T
	seen := map[T]bool{}
	return func() func() (T, int) {
		vars := rt.Capture2(&n, &seen)
		return func() (T, int) { _ = vars; n += step; seen[n] = true; return n, len(seen) }
	}()
}

func TestClosures(t *testing.T) {
	hidden := 0
	next := newCounter(1)
	reflectFunc := reflect.MakeFunc(reflect.TypeFor[func()](), func([]reflect.Value) []reflect.Value { hidden++; return nil }).Interface()
	plain := strings.ToUpper
	next()
	before := ComputeDigest(makeRoot(&next), 1000)
	s := mustSave(t, &next, &reflectFunc, &plain)
	reflectFunc.(func())()
	next()
	next()
	after := ComputeDigest(makeRoot(&next), 1000)
	assert.NotEqual(t, before, after)
	s.Restore()
	n, seen := next()
	assert.Equal(t, []int{2, 2, 0}, []int{n, seen, hidden})
	for _, report := range s.Reports {
		assert.Empty(t, report.SkipReasons)
	}
}

func TestShallowRootCopiesOnlyTheVariable(t *testing.T) {
	xs := make([]byte, 1<<20)
	s, err := Save([]Root{{Name: "xs", Pointer: reflect.ValueOf(&xs), Shallow: true}}, Options{})
	require.NoError(t, err)
	xs = nil
	assert.Equal(t, []string{"xs"}, s.ListChangedRoots())
	s.Restore()
	assert.Len(t, xs, 1<<20)
	assert.EqualValues(t, 24, s.Reports[0].Bytes)
}

func TestTooLarge(t *testing.T) {
	small := 1
	large := make([]byte, 3<<20)
	_, err := Save(makeRoots(&small, &large), Options{Limit: 1 << 20})
	var tooLarge *TooLargeError
	require.ErrorAs(t, err, &tooLarge)
	assert.EqualError(t, err, "saving b needs at least 3 MB of memory, and 1 MB is available")
}

func TestAvailableMemory(t *testing.T) {
	system := fstest.MapFS{}
	for _, step := range []struct {
		file, content string
		expected      int64
	}{
		{"proc/self/cgroup", "4:memory:/old\n0::/a/b\n", math.MaxInt64},
		{"proc/meminfo", "MemTotal: 9 kB\nMemAvailable:   8 kB\n", 8192},
		{"sys/fs/cgroup/a/b/memory.max", "max\n", 8192},
		{"sys/fs/cgroup/a/memory.max", "5000\n", 5000},
		{"sys/fs/cgroup/a/memory.current", "3000\n", 2000},
		{"sys/fs/cgroup/a/memory.stat", "anon 1\ninactive_file 500\n", 2500},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "100\n", 100},
	} {
		system[step.file] = &fstest.MapFile{Data: []byte(step.content)}
		assert.Equal(t, step.expected, getAvailableMemory(system), step.file)
	}
}
