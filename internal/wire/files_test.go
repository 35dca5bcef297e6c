package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/wire"
)

func TestSplitShellWordsKeepsNamesWithOperators(t *testing.T) {
	words := wire.SplitShellWords(`cat a.csv&&cp "sales(1).csv" b>c`)
	assert.Equal(t, []string{"cat", "a.csv&&cp", "a.csv", "cp", "sales(1).csv", "sales", "1", ".csv", "b", "c"}, words)
}
