package snapshot

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func newOverflowCache() *OverflowCache {
	cache := &OverflowCache{}
	cache.Expire()
	return cache
}

func TestOverflowCopiesOnlyTheTrial(t *testing.T) {
	type node struct {
		values [8]int
		next   *node
	}
	var list, last *node
	for i := range 200_000 {
		list = &node{next: list}
		if i == 0 {
			last = list
		}
	}
	const limit = 16 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Save(makeRoots(&list), Options{Limit: limit, Overflows: newOverflowCache()})
	runtime.ReadMemStats(&after)
	require.ErrorAs(t, err, new(*TooLargeError))
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(limit/4))

	s, err := Save(makeRoots(&list), Options{Limit: 4 * limit, Overflows: newOverflowCache()})
	require.NoError(t, err)
	last.values[0] = 1
	s.Restore()
	require.Zero(t, last.values[0])
}

func TestMeasurementReportsOnlyGraphsThatExceedTheLimit(t *testing.T) {
	type node struct {
		text string
		next *node
	}
	buildList := func(nodeCount int, text string) (list *node) {
		for range nodeCount {
			list = &node{strings.Clone(text), list}
		}
		return list
	}
	const limit = 1 << 20
	large := buildList(50_000, "")
	listWithinLimit := buildList(10_000, strings.Repeat("x", 200)) // a snapshot copies no string
	cache := newOverflowCache()
	cache.StartMeasurement(makeRoots(&large, &listWithinLimit), limit)
	cache.FinishMeasurement(makeRoots(&large))
	require.NotNil(t, cache.findOverflow(makeRoots(&large), &addressSet{}, limit))
	_, err := Save(makeRoots(&listWithinLimit), Options{Limit: limit, Overflows: cache})
	require.NoError(t, err)

	large.next = nil
	_, err = Save(makeRoots(&large), Options{Limit: limit, Overflows: cache})
	require.NoError(t, err)
}
