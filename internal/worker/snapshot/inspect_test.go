package snapshot

import (
	"io"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListChangedRootsIncludesAliases(t *testing.T) {
	xs := []int{1, 2}
	other := []int{3}
	head := xs[:1]
	tail := xs[1:]
	s := mustSave(t, &xs, &head, &tail, &other)
	tail[0] = 5
	assert.Equal(t, []string{"a", "c"}, s.ListChangedRoots())
}

func TestDetach(t *testing.T) {
	xs := []int{3, 1, 2}
	unmodified := &[]int{1}
	n := 1
	s := mustSave(t, &xs, &unmodified, &n)
	slices.Sort(xs)
	n = 2
	sorted := xs
	excluded := map[string]any{"tail": xs[1:], "err": io.EOF, "same": unmodified}
	s.Detach(reflect.ValueOf(&sorted), reflect.ValueOf(&excluded), reflect.ValueOf(&n))
	s.Restore()
	assert.Equal(t, []int{3, 1, 2}, xs)
	assert.Equal(t, []int{1, 2, 3}, sorted)
	assert.Equal(t, 2, n)
	assert.Same(t, &sorted[1], &excluded["tail"].([]int)[0])
	assert.Same(t, io.EOF, excluded["err"])
	assert.Same(t, unmodified, excluded["same"])
}

func TestDetachedStringOutlivesItsBuilder(t *testing.T) {
	var builder strings.Builder
	builder.Grow(64)
	s := mustSave(t, &builder)
	builder.WriteString("kept text")
	text := builder.String()
	boxed := any(map[string]int{builder.String(): 1})
	s.Detach(reflect.ValueOf(&text), reflect.ValueOf(&boxed))
	s.Restore()
	builder.WriteString("other text")
	assert.Equal(t, "kept text", text)
	assert.Equal(t, map[string]int{"kept text": 1}, boxed)
}

func TestSizeAndRegions(t *testing.T) {
	text := strings.Repeat("a", 1000)
	xs := make([]int64, 100)
	combined := struct {
		a, b string
		xs   []int64
	}{text, text, xs}
	assert.EqualValues(t, 56+1000+800, MeasureSize(makeRoot(&combined)))

	findRegions := func(pointer any) Regions { return FindRegions(makeRoot(pointer), 100) }
	head := xs[:50:50]
	tail := xs[50:]
	long := make([]*int, 1000)
	assert.True(t, findRegions(&combined).Overlaps(findRegions(&tail)))
	assert.False(t, findRegions(&head).Overlaps(findRegions(&tail)))
	assert.False(t, findRegions(&combined).Overlaps(findRegions(&text)))
	assert.True(t, findRegions(&combined).Complete)
	assert.False(t, findRegions(&long).Complete)
}

func TestDigest(t *testing.T) {
	type key struct{ id int }
	newValues := func() []any {
		byPointer := map[*key]int{}
		cyclic := map[string]any{}
		for i := range 50 {
			byPointer[&key{i % 5}] = i
		}
		cyclic["self"] = cyclic
		return []any{
			nil, 1, int8(1), "1", []string{"a", "b"}, []string{"ab", ""}, []int{}, []int(nil), byPointer, cyclic,
			io.EOF, io.ErrUnexpectedEOF, time.Unix(1, 0), time.Unix(1, 0).UTC(), os.Stdin,
			reflect.TypeFor[int](), reflect.TypeFor[bool](), big.NewInt(1), big.NewInt(2),
		}
	}
	digest := func(v any) string {
		sum := ComputeDigest(makeRoot(&v), 1<<20).Hash
		require.NotEmpty(t, sum)
		return sum
	}
	seen := map[string]bool{}
	secondValues := newValues()
	for i, v := range newValues() {
		assert.Equal(t, digest(v), digest(secondValues[i]), i)
		assert.False(t, seen[digest(v)], i)
		seen[digest(v)] = true
	}
	large := make([]byte, 100)
	assert.Empty(t, ComputeDigest(makeRoot(&large), 50).Hash)
}

func TestDigestOfAChannel(t *testing.T) {
	queue := make(chan int, 1)
	empty := ComputeDigest(makeRoot(&queue), 1000)
	assert.False(t, empty.Opaque)
	assert.Equal(t, empty, ComputeDigest(makeRoot(&queue), 1000))
	queue <- 1
	assert.True(t, ComputeDigest(makeRoot(&queue), 1000).Opaque)
	<-queue
	close(queue)
	assert.NotEqual(t, empty.Hash, ComputeDigest(makeRoot(&queue), 1000).Hash)
}

type (
	oldPoint  struct{ x, y int }
	newPoint  struct{ x, y int }
	versioned interface{ getVersion() string }
)

func (oldPoint) getVersion() string { return "old" }
func (newPoint) getVersion() string { return "new" }

func TestRetype(t *testing.T) {
	p := &oldPoint{3, 4}
	boxed := []any{oldPoint{1, 2}, p}
	keyed := map[any]versioned{oldPoint{1, 2}: p}
	nested := []any{[]oldPoint{{}}}
	alias := nested
	migrations := map[reflect.Type]reflect.Type{reflect.TypeFor[oldPoint](): reflect.TypeFor[newPoint]()}
	unmigrated, _ := Retype(Heap{Roots: makeRoots(&boxed, &keyed, &nested, &alias)}, migrations)
	assert.Equal(t, []string{"c", "d"}, unmigrated)
	assert.Equal(t, newPoint{1, 2}, boxed[0])
	assert.Same(t, (*newPoint)(p), boxed[1])
	assert.Equal(t, "new", keyed[newPoint{1, 2}].getVersion())
}

func TestDigestBudgetLimitsLinkedObjects(t *testing.T) {
	type node struct{ next *node }
	var list *node
	for range 5000 {
		list = &node{list}
	}
	assert.Empty(t, ComputeDigest(makeRoot(&list), 128<<10).Hash)
	assert.NotEmpty(t, ComputeDigest(makeRoot(&list), 1<<20).Hash)
}
