package testrunner_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

// BenchmarkTestedCell runs a tested cell again beside n others. Its time and B/op must be nearly independent of n.
func BenchmarkTestedCell(b *testing.B) {
	const format = "func f%d(n int) int { return n + 1 }\nv%[1]d := f%[1]d(%[1]d)\nfunc v%[1]d_test() { assert(v%[1]d == %[1]d+1) }"
	session := shelltest.New(b)
	runCell := func(index int) {
		require.Nil(b, session.Send(b.Context(), shell.Request{ID: fmt.Sprint("cell", index), Code: fmt.Sprintf(format, index)}).Err)
	}
	declaredCount := 0
	for _, cellCount := range []int{40, 400} {
		for ; declaredCount < cellCount; declaredCount++ {
			runCell(declaredCount)
		}
		b.Run(fmt.Sprint(cellCount), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				runCell(0)
			}
		})
	}
}
