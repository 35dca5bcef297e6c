package render

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCSVIdentifiersWithSpacesStayText(t *testing.T) {
	for _, identifier := range []string{"02134", " 02134", "12345678901234567 "} {
		table := newCSVTable([][]string{{"count", "id"}, {" 1", identifier}})
		require.NotNil(t, table)
		require.Equal(t, 1.0, table.GetCell(0, 0).Interface())
		require.Equal(t, identifier, table.GetCell(0, 1).Interface())
	}
}
