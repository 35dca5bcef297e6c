package inspect_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/shell/shelltest"
)

func TestDescribeQualifiedAndIncompleteNames(t *testing.T) {
	n := shelltest.New(t)
	n.Must("// Stack is a LIFO list.\ntype Stack[T any] struct{ items []T }\n\n// Pop removes the top item.\nfunc (s *Stack[T]) Pop() {}")
	for marked, expected := range map[string]string{
		"strings.Builder.WriteString▮": "WriteString appends",
		"http.Server.Addr▮":            "Addr optionally specifies",
		"Stack.Pop▮":                   "Pop removes the top item.",
		"slices.Collect[[]int](▮":      "Collect collects",
		"Stack[int]{▮}":                "Stack is a LIFO list.",
		"strings.▮":                    "Package strings",
		`import "net/ht▮tp"`:           "Package http",
		"nil▮":                         "nil is a predeclared",
		"math.Pi▮":                     "= 3.141592653589793\n",
		"strings.Builder▮":             "using Builder.Write methods",
	} {
		before, after, _ := strings.Cut(marked, "▮")
		assert.Contains(t, n.Inspect(t.Context(), before+after, len(before), 0), expected, marked)
	}
	assert.Contains(t, n.Must(`"net/http"?`).Stdout, "Package http")
	assert.Equal(t, "strings.CutPrefix func(s string, prefix string) (after string, found bool)\n", n.Must("strings.C*Prefix?").Stdout)
	assert.Equal(t, "Stack struct\n", n.Must("*tack*?").Stdout)
	assert.Contains(t, n.Must(`"some text"?`).Stdout, "has the type untyped string")
}

func TestGenericMethodsAndPromotedKeys(t *testing.T) {
	n := shelltest.New(t)
	n.Must(`type Box[T any] struct {
	// Value is the content.
	Value T
}
// Apply calls f.
func (b Box[T]) Apply[U any](f func(T) U) U { return f(b.Value) }
type Outer struct{ Box[int] }
var outer Outer`)
	for marked, expected := range map[string]string{
		"outer.Apply▮":          "Apply[U any](f func(int) U) U",
		"outer.Apply(▮":         "Apply calls f.",
		"outer.Apply[string](▮": "Apply calls f.",
		"Box.Apply▮":            "Apply calls f.",
		"Outer▮":                "Apply[U any](f func(int) U) U",
		"Outer{Val▮ue: 1}":      "Value is the content.",
	} {
		before, after, _ := strings.Cut(marked, "▮")
		assert.Contains(t, n.Inspect(t.Context(), before+after, len(before), 0), expected, marked)
	}
}
