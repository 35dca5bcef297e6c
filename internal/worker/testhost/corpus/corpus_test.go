package corpus

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseFile(t *testing.T) {
	for line, expected := range map[string]any{
		`string("a\")\n")`: "a\")\n", "string(`a\\`) // comment": `a\`, `[]byte("\xff")`: []byte{255},
		`bool(true)`: true, `byte('\xff')`: byte(255), `byte('ÿ')`: byte(255), `rune('\'')`: '\'', `rune(-1)`: rune(-1),
		`int8(-128)`: int8(-128), `int( 0x10 )`: 16, `uint64(18446744073709551615)`: uint64(math.MaxUint64),
		`float32(1.5e+10)`: float32(1.5e10), `float64(-Inf)`: math.Inf(-1), `math.Float32frombits(0x3f800000)`: float32(1),
		`math.Float64frombits(0x3ff0000000000000)`: 1.0,
	} {
		values, err := ParseFile(corpusHeader + "\r\n\r\n" + line + "\r\n")
		require.NoError(t, err, line)
		assert.Equal(t, []any{expected}, values, line)
	}
	for _, line := range []string{`int8(128)`, `byte('世')`, `rune('ab')`, `string('a')`, `string(1)`, `bool(1)`, `uintptr(1)`, `int(1, 2)`, `1`} {
		_, err := ParseFile(corpusHeader + "\n" + line)
		assert.ErrorContains(t, err, "malformed line", line)
	}
	_, err := ParseFile("")
	assert.ErrorContains(t, err, "unknown encoding version")
}
