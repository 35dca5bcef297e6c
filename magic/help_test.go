package magic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/magic"
)

func TestTestcellHelpListsEveryOption(t *testing.T) {
	text, err := magic.FormatHelp("%%testcell")
	require.NoError(t, err)
	for _, option := range magic.Lookup("%%testcell").Options {
		assert.Contains(t, text, "\n    "+option+" ")
	}
}
