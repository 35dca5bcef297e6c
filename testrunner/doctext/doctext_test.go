package doctext_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/testrunner/doctext"
)

func TestEqual(t *testing.T) {
	for expected, isEqual := range map[string]bool{"a  b\n c": true, "  a  b \n\n   c\n": true, "a\tb\n c": true, "a b\n c": false, "a  b\nc": false} {
		assert.Equal(t, isEqual, doctext.Equal("a  b\n c\n", expected), expected)
	}
}
