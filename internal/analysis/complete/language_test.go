package complete_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/shell/shelltest"
)

func TestGenericMethodsAndPromotedKeys(t *testing.T) {
	n := shelltest.New(t)
	n.Must(`type Base struct{ ID, Size int }
type Linked struct{ Next int }
type Item struct { Name string; Base; *Linked }
func (b *Base) Convert[T any](value T) (result struct{ Value T }) { return result }
var item Item`)
	for marked, expected := range map[string][]string{
		"item.Con▮":                  {"Convert"},
		"(*Item).Con▮":               {"Convert"},
		"item.Convert(1).▮":          {"Value"},
		"item.Convert[string](``).▮": {"Value"},
		"Item{▮}":                    {"Name", "Base", "Linked", "ID", "Size"},
		"[]*Item{{ID: 1, ▮}}":        {"Name", "Linked", "Size"},
		"Item{Base: Base{}, ▮}":      {"Name", "Linked"},
		"Item{Name: ``, Si▮}":        {"Size"},
	} {
		before, after, _ := strings.Cut(marked, "▮")
		var actual []string
		for _, match := range n.Complete(t.Context(), before+after, len(before)).Matches {
			actual = append(actual, match.Text)
		}
		assert.Equal(t, expected, actual, marked)
	}
}
