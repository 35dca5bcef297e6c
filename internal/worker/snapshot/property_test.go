package snapshot

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type node struct {
	id       int
	flag     bool
	name     string
	next     *node
	number   *int
	pair     [2]int
	subslice []int
	children []*node
	table    map[int]*node
	boxed    any
}

type box struct {
	n    *node
	rest []int
}

// mutateGraph makes one random change, which tends to create an alias.
func mutateGraph(random *rand.Rand, nodes []*node) {
	a := nodes[random.IntN(len(nodes))]
	b := nodes[random.IntN(len(nodes))]
	n := random.IntN(1000)
	switch random.IntN(15) {
	case 0:
		a.id = n
		a.flag = !a.flag
		a.name = fmt.Sprint("name", n)
	case 1:
		a.next = b
	case 2:
		a.next = &node{id: n, next: a.next}
	case 3:
		a.number = []*int{&b.id, &b.pair[1], &n}[n%3]
	case 4:
		if a.number != nil {
			*a.number = n
		}
	case 5:
		a.subslice = b.pair[n%2:]
	case 6:
		a.subslice = append(b.subslice, n) //nolint:gocritic // shares the spare capacity
	case 7:
		from := random.IntN(cap(b.subslice) + 1)
		to := from + random.IntN(cap(b.subslice)-from+1)
		a.subslice = b.subslice[from:to:to]
	case 8:
		for i := range a.subslice {
			a.subslice[i] = n + i
			b.number = &a.subslice[i]
		}
	case 9:
		a.children = append(b.children[:len(b.children)/2], a, b) //nolint:gocritic // overwrites shared elements
	case 10:
		a.table = b.table
	case 11:
		if a.table == nil {
			a.table = map[int]*node{}
		}
		a.table[n%5] = b
	case 12:
		delete(a.table, n%5)
	case 13:
		a.boxed = []any{b, b.subslice, b.table, box{b, b.subslice}, struct{ n *node }{b}, n, nil}[n%7]
	case 14:
		a.subslice = make([]int, n%20)
	}
}

// formatGraph formats the graph reachable from start without using the walker. If name is the
// identity, the text has addresses; if it is a numbering, the text shows only which pointers are
// equal.
func formatGraph(start []*node, name func(uintptr) uintptr) string {
	var text strings.Builder
	queue := slices.Clone(start)
	seen := map[*node]bool{}
	var writeValue func(any)
	writeValue = func(v any) {
		switch v := v.(type) {
		case *node:
			fmt.Fprint(&text, " node", name(reflect.ValueOf(v).Pointer()))
			queue = append(queue, v)
		case *int:
			if v != nil {
				fmt.Fprint(&text, " int", name(reflect.ValueOf(v).Pointer()), *v)
			}
		case []int:
			fmt.Fprint(&text, " slice", len(v))
			for i := range v[:cap(v)] {
				writeValue(&v[:cap(v)][i])
			}
		case map[int]*node:
			fmt.Fprint(&text, " map", name(reflect.ValueOf(v).Pointer()))
			for _, key := range slices.Sorted(maps.Keys(v)) {
				writeValue(key)
				writeValue(v[key])
			}
		case box:
			writeValue(v.n)
			writeValue(v.rest)
		case struct{ n *node }:
			writeValue(v.n)
		default:
			fmt.Fprint(&text, " ", v)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; n != nil && !seen[n] {
			seen[n] = true
			for _, v := range []any{&n.id, n.flag, n.name, n.next, n.number, n.pair[:], n.subslice, n.table, n.boxed, len(n.children)} {
				writeValue(v)
			}
			for _, child := range n.children[:cap(n.children)] {
				writeValue(child)
			}
		}
	}
	return text.String()
}

func formatAddresses(start []*node) string {
	return formatGraph(start, func(p uintptr) uintptr { return p })
}

func formatTopology(start []*node) string {
	numbers := map[uintptr]uintptr{0: 0}
	return formatGraph(start, func(p uintptr) uintptr {
		if _, ok := numbers[p]; !ok {
			numbers[p] = uintptr(len(numbers))
		}
		return numbers[p]
	})
}

func newRandomGraph(seed uint64) (*rand.Rand, []*node) {
	random := rand.New(rand.NewPCG(seed, 0))
	block := make([]node, 1+random.IntN(10))
	var nodes []*node
	for i := range block {
		nodes = append(nodes, &block[i], &node{id: i})
	}
	for range random.IntN(300) {
		mutateGraph(random, nodes)
	}
	return random, nodes
}

func TestRandomGraphsAreRestored(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(5))
	for seed := range uint64(500) {
		random, nodes := newRandomGraph(seed)
		_, duplicate := newRandomGraph(seed)
		before := formatAddresses(nodes)
		s := mustSave(t, &nodes)
		for range random.IntN(40) {
			mutateGraph(random, nodes)
		}
		outputs := slices.Clone(nodes[random.IntN(len(nodes)):])
		excluded := formatTopology(outputs)
		if seed%20 == 0 {
			runtime.GC()
		}

		s.Detach(reflect.ValueOf(&outputs))
		s.Restore()

		require.Equal(t, before, formatAddresses(nodes), "seed %d", seed)
		require.Equal(t, excluded, formatTopology(outputs), "seed %d", seed)
		require.Empty(t, s.ListChangedRoots(), "seed %d", seed)
		digest := ComputeDigest(makeRoot(&nodes), 1<<24).Hash
		duplicateDigest := ComputeDigest(makeRoot(&duplicate), 1<<24).Hash
		require.NotEmpty(t, digest)
		require.Equal(t, duplicateDigest, digest, "seed %d", seed)
	}
}

func TestAddressSetMatchesModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var c addressSet
		model := make([]bool, 4*pageSize+1<<16+1)
		for range 40 {
			from := 1 + random.IntN(4*pageSize)
			to := from + 1 + random.IntN(1<<random.IntN(17))
			require.Equal(t, slices.Contains(model[from:to], true), c.overlapsRange(uintptr(from), uintptr(to)))
			var expected [2]uintptr
			for i := from; i < to; i++ {
				if !model[i] && expected[0] == 0 {
					expected[0] = uintptr(i)
				}
				if !model[i] {
					model[i] = true
					expected[1] = uintptr(i + 1)
				}
			}
			first, end := c.addRange(uintptr(from), uintptr(to))
			require.Equal(t, expected, [2]uintptr{first, end})
		}
	}
}
