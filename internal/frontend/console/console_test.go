package console

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"console": func() {
		if err := runConsole(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}})
}

func runConsole() error {
	tools, err := shelltest.Toolchain()
	if err != nil {
		return err
	}
	dir, _ := os.Getwd()
	shell, err := shell.NewShell(shell.Options{Options: session.Options{Toolchain: tools, Dir: dir, Engine: session.Auto}})
	if err != nil {
		return err
	}
	defer shell.Close()
	return Run(context.Background(), shell, "banner")
}

func TestPiped(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Vars = append(append(env.Vars, os.Environ()...), "GOTESTCELL_HISTORY="+filepath.Join(env.WorkDir, "history"), "PWD="+env.WorkDir)
		return nil
	}})
}

func TestHistorySkipsCorruptLinesAndOtherVersions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	t.Setenv("GOTESTCELL_HISTORY", path)
	before := "\uFEFF{\"version\":1,\"code\":\"a\"}\r\n{\"version\":2,\"code\":\"b\"}\n{\"version\":1,\"co"
	require.NoError(t, os.WriteFile(path, []byte(before), 0o600))
	h, err := openHistory()
	require.NoError(t, err)
	_, err = h.Write("c\nd")
	require.NoError(t, err)
	h, err = openHistory()
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c\nd"}, h.cells)
	after, _ := os.ReadFile(path)
	assert.True(t, strings.HasPrefix(string(after), before))
}

var escapePattern = regexp.MustCompile(`\x1b\[[0-9;?]* ?[a-zA-Z]|\x1bD`)

func TestHighlightAddsOnlyColors(t *testing.T) {
	s := &screen{useColor: true}
	assert.Equal(t, "\x1b[35m%time\x1b[0m if\n\x1b[32mvar\x1b[0m s = \x1b[33m`a\x1b[0m\n\x1b[33mb`\x1b[0m", s.highlightCode("%time if\nvar s = `a\nb`"))
	random := rand.New(rand.NewPCG(1, 2))
	fragments := []string{"func", "é", " ", "\n", "\"", "`", "//", "/*", "%", "!", "1", "int", "\t"}
	for range 2000 {
		var code string
		for range random.IntN(10) {
			code += fragments[random.IntN(len(fragments))]
		}
		require.Equal(t, code, escapePattern.ReplaceAllString(s.highlightCode(code), ""))
	}
}
