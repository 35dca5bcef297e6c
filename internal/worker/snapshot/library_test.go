package snapshot

import (
	"bytes"
	"context"
	"io"
	"iter"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnceClosuresAreRestored(t *testing.T) {
	callCount := 0
	load := sync.OnceFunc(func() { callCount++ })
	getTable := sync.OnceValue(func() map[int]int { return map[int]int{1: 1} })
	getPair := sync.OnceValues(func() (int, []int) { callCount++; return 1, []int{1} })
	getTable()
	s := mustSave(t, &load, &getTable, &getPair)
	for range 2 {
		load()
		getTable()[1]++
		_, values := getPair()
		values[0]++
		assert.Equal(t, []int{2, 2, 2}, []int{getTable()[1], values[0], callCount})
		s.Restore()
	}
	assert.Zero(t, callCount)
}

func TestMethodValueReceiversAreRestored(t *testing.T) {
	readByte := strings.NewReader("abc").ReadByte
	read := io.Reader(bytes.NewBufferString("abc")).Read
	s := mustSave(t, &readByte, &read)
	for range 2 {
		first, err := readByte()
		require.NoError(t, err)
		count, err := read(make([]byte, 5))
		require.NoError(t, err)
		assert.Equal(t, []int{'a', 3}, []int{int(first), count})
		s.Restore()
	}
}

func TestChannelIsRestored(t *testing.T) {
	queue := make(chan *int, 3)
	queue <- nil
	<-queue
	queue <- new(1)
	s := mustSave(t, &queue)
	for range 2 {
		require.Len(t, queue, 1)
		first := <-queue
		assert.Equal(t, 1, *first)
		*first = 2
		queue <- nil
		queue <- nil
		close(queue)
		s.Restore()
	}
}

func TestContextIsRestoredThroughItsCancelFunc(t *testing.T) {
	parent, cancel := context.WithCancel(context.Background())
	child, cancelChild := context.WithCancel(parent)
	defer cancelChild()
	done := child.Done()
	s := mustSave(t, &cancel)
	cancel()
	s.Restore()
	require.NoError(t, child.Err())
	select {
	case <-done:
		t.Fatal("the child's channel is still closed")
	default:
	}
	cancel()
	assert.Error(t, child.Err())
}

func TestPublicFieldsOfAnOwnerAreRestored(t *testing.T) {
	transport := &http.Transport{MaxIdleConns: 1}
	client := &http.Client{Transport: transport}
	limited := &io.LimitedReader{R: os.Stdin, N: 5}
	s := mustSave(t, &client, &limited)
	client.Timeout = time.Second
	client.Transport = nil
	transport.MaxIdleConns = 2
	transport.CloseIdleConnections()
	limited.N = 4
	s.Restore()
	assert.Zero(t, client.Timeout)
	assert.Same(t, transport, client.Transport)
	assert.Equal(t, 1, transport.MaxIdleConns)
	assert.EqualValues(t, 4, limited.N)
}

func TestExcludeKeepsWhatAnAccessorReaches(t *testing.T) {
	var mu sync.Mutex
	alias := new(1)
	table := map[string]any{"a": alias}
	guarded := []int{1}
	private := 1
	s := mustSave(t, &alias, &table, &guarded, &private)
	*alias = 2
	guarded[0] = 2
	private = 2
	mu.Lock()
	defer mu.Unlock()

	view, conflicts := s.Exclude([]Accessor{{Exclusive: makeRoots(&mu, &table), Read: makeRoots(&guarded)}})
	view.Restore()
	assert.Equal(t, []int{0, 1, 2}, conflicts)
	assert.Equal(t, []int{2, 2, 1}, []int{*alias, guarded[0], private})

	s.Restore()
	assert.Equal(t, []int{1, 1}, []int{*alias, guarded[0]})
}

func TestPausesNest(t *testing.T) {
	HasBackgroundGoroutines.Store(true)
	defer HasBackgroundGoroutines.Store(false)
	value := []int{1}
	var size int64
	Pause(func() { Pause(func() { size = MeasureSize(makeRoots(&value)[0]) }) })
	assert.EqualValues(t, 32, size)
}

func TestAnOverflowIsNotTraversedAgain(t *testing.T) {
	type node struct {
		value int
		next  *node
	}
	buildList := func(length int) (list *node) {
		for range length {
			list = &node{next: list}
		}
		return list
	}
	large := buildList(100_000)
	list := large
	options := Options{Limit: 1 << 20, Overflows: &OverflowCache{}}
	_, first := Save(makeRoots(&list), options)
	require.Error(t, first)

	list = &node{1, list}
	_, second := Save(makeRoots(&list), options)
	assert.Same(t, first, second)
	_, err := Save(makeRoots(&list), Options{Limit: 1 << 30, Overflows: options.Overflows})
	assert.NoError(t, err)

	list = buildList(2000)
	_, err = Save(makeRoots(&list), options)
	assert.NoError(t, err)
	runtime.KeepAlive(large)
}

//go:noinline
func memoize[K comparable, V any](compute func(K) V) func(K) V {
	cache := map[K]V{}
	return func(key K) V {
		if _, ok := cache[key]; !ok {
			cache[key] = compute(key)
		}
		return cache[key]
	}
}

func TestClosuresWithoutCaptureListsAreRestored(t *testing.T) {
	type cell struct{ _, second int }
	// Both are in one block of the tiny allocator, unless it is full.
	count := new(int32)
	neighbor := new(int32)
	increment := func() int32 { *count++; return *count }
	lines := strings.Lines("a\nb\n")
	getCell := memoize(func(int) *cell { return &cell{} })
	getShared := sync.OnceValue(func() *cell { return &cell{} })
	getCell(0)
	getShared()
	s := mustSave(t, &increment, &lines, &getCell, &getShared)
	for _, report := range s.Reports {
		assert.Empty(t, report.SkipReasons)
	}
	for range 2 {
		*neighbor++
		getCell(0).second++
		getCell(1).second++
		getShared().second++
		assert.EqualValues(t, 1, increment())
		assert.Equal(t, []string{"a\n", "b\n"}, slices.Collect(lines))
		assert.Equal(t, []int{1, 1, 1}, []int{getCell(0).second, getCell(1).second, getShared().second})
		s.Restore()
	}
	assert.EqualValues(t, 2, *neighbor)
}

func TestAPullIteratorIsLeftWhole(t *testing.T) {
	next, stop := iter.Pull(slices.Values([]int{1}))
	s := mustSave(t, &next)
	assert.Equal(t, []SkipReason{Resource}, s.Reports[0].SkipReasons)
	stop()
	s.Restore()
	_, ok := next()
	assert.False(t, ok)
}

func TestTimersAreRestored(t *testing.T) {
	expired := time.After(0)
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	callback := time.AfterFunc(time.Hour, func() {})
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	s := mustSave(t, &expired, &ticker, &callback, &cancel)
	for range 2 {
		require.NoError(t, ctx.Err())
		<-expired
		<-ticker.C
		ticker.Stop()
		assert.True(t, callback.Stop())
		cancel()
		view, conflicts := s.Exclude(nil)
		assert.Empty(t, conflicts)
		view.Restore()
	}
}

func TestExpiredTimersAreLeft(t *testing.T) {
	callback := time.AfterFunc(time.Hour, func() {})
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	calls := make(chan bool, 2)
	expiring := time.AfterFunc(20*time.Millisecond, func() { calls <- true })
	s := mustSave(t, &callback, &ctx, &expiring)
	<-ctx.Done()
	<-calls
	callback.Stop()
	view, _ := s.Exclude(nil)
	view.Restore()
	<-ctx.Done()
	assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
	assert.False(t, expiring.Stop())
	assert.Empty(t, calls)
	assert.True(t, callback.Stop())
}
