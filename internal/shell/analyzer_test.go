package shell_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

// startAnalyzer returns an analyzer for dir, and a function that checks its next cell.
func startAnalyzer(t *testing.T, dir string) (*shell.Analyzer, func(code string) *shell.CheckedPlan) {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	analyzer, err := shell.NewAnalyzer(session.Options{Toolchain: tools, Dir: dir}, io.Discard)
	require.NoError(t, err)
	t.Cleanup(analyzer.Close)
	cellCount := 0
	return analyzer, func(code string) *shell.CheckedPlan {
		cellCount++
		return analyzer.CheckCell(t.Context(), code, "", fmt.Sprint("cell ", cellCount))
	}
}

func TestAnalyzerRunsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	analyzer, checkCell := startAnalyzer(t, dir)
	plan := checkCell("!touch a\nos.Create(`b`)\n%cd data")
	require.NoError(t, plan.Err)
	assert.Equal(t, []string{dir, filepath.Join(dir, "data")}, plan.Dirs)
	assert.NoFileExists(t, filepath.Join(dir, "a"))
	assert.NoFileExists(t, filepath.Join(dir, "b"))
	assert.False(t, analyzer.Session.Worker().HasStarted())
}

// TestAnalyzerAgreesWithShell compares the outcome of each cell and the names in scope after it.
func TestAnalyzerAgreesWithShell(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir, "part.txt"), []byte("loaded := 1"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir, "self.txt"), []byte("%load self.txt"), 0o600))
	_, checkCell := startAnalyzer(t, n.Dir)
	for _, code := range []string{
		"a, b := 1, 2",
		"%%testcell ->(kept)\nkept, dropped := 1, 2",
		"%%testcelln\nb",
		"%config skip=on",
		"%%testcell ->(skipped)\nskipped := 1",
		"%config skip=maybe",
		"%config skip=off\n%time timed := 3",
		"%timeit -n 1 -r 1 scratch := 3",
		"%rm a nosuch",
		"%remove a",
		"%%testcell\n%rm b",
		"%env PART=part\n%load $PART.txt",
		"%load self.txt",
		"c := 1\n%who\nd := := 2",
		"%reset",
	} {
		plan := checkCell(code)
		reply := n.Run(code)
		assert.Equal(t, reply.Err != nil, plan.Err != nil, "%q: shell: %s; analyzer: %v", code, reply.Text, plan.Err)
		for _, name := range []string{"a", "b", "c", "kept", "dropped", "skipped", "timed", "scratch", "loaded"} {
			assert.Equal(t, n.Session.Namespace().Lookup(name) != nil, plan.After.Lookup(name) != nil, "%s after %q", name, code)
		}
	}
}
