package snapshot

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// Saving should take at most twice as long as copying.
func BenchmarkPointerFree(b *testing.B) {
	data := make([]float64, 32<<20)
	for i := range data {
		data[i] = float64(i)
	}
	s := mustSave(b, &data)
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"copy", func() { copy(make([]float64, len(data)), data) }},
		{"save", func() { mustSave(b, &data) }},
		{"restore", s.Restore},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(8 * len(data)))
			for b.Loop() {
				c.run()
			}
		})
	}
}

// The time and the bytes for each object should be the same at both sizes.
func BenchmarkObjects(b *testing.B) {
	type item struct {
		value int
		next  *item
	}
	for _, count := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var head *item
			for i := range count {
				head = &item{i, head}
			}
			b.ReportAllocs()
			for b.Loop() {
				mustSave(b, &head).Restore()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/object")
		})
	}
}

// Every small testcell pays this cost, within a total budget of 0.2 ms.
func BenchmarkSmall(b *testing.B) {
	n := 1
	xs := []int{1, 2, 3}
	m := map[string]int{"a": 1}
	for b.Loop() {
		s := mustSave(b, &n, &xs, &m)
		xs[0]++
		m["a"]++
		s.Restore()
	}
}

// BenchmarkMeasureOverLimit times the traversal that finds a graph too large for an undo step.
func BenchmarkMeasureOverLimit(b *testing.B) {
	type item struct {
		value int
		next  *item
	}
	var list *item
	pointers := make([]*item, 5_000_000)
	for i := range pointers {
		list = &item{i, list}
	}
	for i := range pointers {
		pointers[i] = &item{value: i}
	}
	for name, pointer := range map[string]any{"list": &list, "pointers": &pointers} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := Save(makeRoots(pointer), Options{Limit: 256 << 20, Overflows: newOverflowCache()})
				require.Error(b, err)
			}
		})
	}
}
