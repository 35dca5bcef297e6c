package traceback

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseGoroutinesAcceptsEachHeaderForm(t *testing.T) {
	for header, expectedBlocked := range map[string]bool{
		"goroutine 7 [chan receive]:":                    true,
		"goroutine 7 [select, 3 minutes]:":               true,
		"goroutine 7 gp=0xc0 m=nil [sync.Mutex.Lock]:":   true,
		`goroutine 7 [running] {job: "[chan receive]"}:`: false,
		"goroutine 7 [sleep]:":                           false,
	} {
		goroutines := ParseGoroutines(header + "\nmain.f(0x1)\n\t/a b/f.go:12 +0x1d\n")
		require.Len(t, goroutines, 1, header)
		assert.EqualValues(t, 7, goroutines[0].ID)
		assert.Equal(t, expectedBlocked, goroutines[0].IsBlocked(), header)
		assert.Equal(t, []Frame{{"main.f", "/a b/f.go", 12}}, goroutines[0].ParseFrames())
	}
}
