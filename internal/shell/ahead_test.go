package shell_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

// makeUncached returns code with a comment that no build cache has seen.
func makeUncached(code string) string { return code + " // " + rand.Text() }

func TestQueuedCellsAreCompiledInAdvance(t *testing.T) {
	t.Parallel()
	cells := []string{
		"func() { fmt.Print(0) }()",
		"type Row struct{ n int }\nfunc (r Row) Get() int { return r.n }\nfunc getAll() []Row { return []Row{{1}, {2}} }",
		"rows := getAll()\nfmt.Print(len(rows))",
		"total := 0\nfor _, r := range rows { func() { total += r.Get() }() }\nfmt.Print(total)",
		"%%testcell\nfunc() { rows[0].n = 9 }()\nfmt.Print(rows[0].Get())",
		"func (r Row) Get() int { return 10 * r.n }\nfunc() { fmt.Print(rows[0].Get()) }()",
		"func rows_test() { assert(total == 3) }",
	}
	for i := range cells {
		cells[i] = makeUncached(cells[i])
	}
	n := shelltest.New(t)
	var stdout strings.Builder
	var reply shelltest.Reply
	var buildCount int64
	for i, code := range cells {
		reply = n.Send(t.Context(), shell.Request{Code: code, Queue: slices.Values(cells[i+1:])})
		require.Nil(t, reply.Err, reply.Text)
		stdout.WriteString(reply.Stdout)
		if i == 1 {
			buildCount = n.Session.Workspace().CountBuilds()
		}
	}
	assert.Equal(t, "023910", stdout.String())
	assert.Contains(t, reply.Text, "✓ 1/1")
	assert.Equal(t, buildCount, n.Session.Workspace().CountBuilds(), "a cell after the second has missed the cache")
}

func TestDraftHasNoEffect(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	n.Must("x := 1")
	n.CompileDraft(makeUncached(fmt.Sprintf("func f() { x = 2 }\nfunc() { f(); os.Remove(%q) }()", n.Dir)))
	assert.False(t, n.Session.Namespace().Lookup("x").Storage.Escapes)
	assert.Nil(t, n.Session.Namespace().Lookup("f"))
	assert.Equal(t, "1", n.Must("x").Value)
	assert.DirExists(t, n.Dir)
}
