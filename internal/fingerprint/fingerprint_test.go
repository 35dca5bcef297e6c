package fingerprint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHashCellIgnoresOnlyCommentsAndFormatting(t *testing.T) {
	for _, equivalentPair := range [][2]string{
		{"a := 1; f(a, 2)", "\uFEFFa := 1 // one\r\n\r\nf(\r\n\ta,\r\n\t2,\r\n)\r\n"},
		{"%%profile\nf()", "%%profile\nf() // one"},
		{"func f() { g() }", "/* f */\nfunc f() {\n\tg()\n}"},
	} {
		assert.Equal(t, HashCell(equivalentPair[0]), HashCell(equivalentPair[1]), equivalentPair[0])
	}
	for _, different := range [][2]string{
		{"return\nf()", "return f()"},
		{`s := "a b"`, `s := "a  b"`},
		{"f()\n// Output:\n// 1", "f()\n// Output:\n// 2"},
		{"// >>> f()\n// 1\nfunc f()", "// >>> f()\n// 2\nfunc f()"},
		{"//testcell:input a", "//testcell:input b"},
		{"//gonb:%env A=1", "//gonb:%env A=2"},
		{"!cat x//a", "!cat x//b"},
		{"%%writefile f\n// a", "%%writefile f\n// b"},
	} {
		assert.NotEqual(t, HashCell(different[0]), HashCell(different[1]), different[0])
	}
}

func TestCacheDetectsRewriteWithinTimestampResolution(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	cache := new(Cache)
	for i := range byte(50) {
		before := cache.Compute(path, Content)
		require.NoError(t, os.WriteFile(path, []byte{i}, 0o600))
		require.True(t, cache.HasChanged(before))
	}
}
