package shell_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
)

func TestScanCellsEndsLongUnindentedCells(t *testing.T) {
	rows := strings.Repeat("a,b\n", 50_000)
	expected := []string{"%%writefile rows.csv\n" + rows, "text := `" + rows + "` +\n`\nend`", "len(text)"}
	var actual []string
	require.NoError(t, shell.ScanCells(strings.NewReader(strings.Join(expected, "\n")), func(cell string) bool {
		actual = append(actual, cell)
		return true
	}))
	assert.Equal(t, expected, actual)
}
