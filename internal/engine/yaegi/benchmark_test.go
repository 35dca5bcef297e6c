package yaegi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

// BenchmarkCell times whole cells. The target for the first is 0.5 ms.
func BenchmarkCell(b *testing.B) {
	for _, cell := range []struct{ name, code string }{
		{"assignment", "x := a + 1"},
		{"result", "double(a) + len(words)"},
		{"print", `fmt.Println(strings.Join(words, "-"), a)`},
		{"loop", "total := 0\nfor i := range 100 { total += i * a }"},
	} {
		b.Run(cell.name, func(b *testing.B) {
			n := shelltest.New(b)
			n.Must("func double(n int) int { return 2 * n }\na, words := 1, []string{\"x\", \"y\"}")
			n.Must(cell.code)
			require.True(b, n.Session.LastEngine().Interpreted)
			for b.Loop() {
				n.Must(cell.code)
			}
		})
	}
}

// BenchmarkFirstResult starts a worker and runs one cell. The target is 100 ms.
func BenchmarkFirstResult(b *testing.B) {
	for b.Loop() {
		shelltest.New(b).Must("1 + len(os.Args)")
	}
}
