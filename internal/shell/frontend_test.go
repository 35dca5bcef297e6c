package shell_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

func TestLoadReplacesOnlyItsLine(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir, "a.go"), []byte("a := 1\r\nb := 2\r\n"), 0o600))
	var cell string
	reply := n.Send(t.Context(), shell.Request{Code: "// top\n%load a.go\n%load a.go\n// end", Replace: func(text string) { cell = text }})
	require.Nil(t, reply.Err)
	assert.Equal(t, "// top\n// %load a.go\na := 1\nb := 2\n// %load a.go\na := 1\nb := 2\n// end", cell)
	assert.Contains(t, n.Run("a").Text, "undefined: a")
}

// interruptingSink interrupts a prompt instead of answering it.
type interruptingSink struct {
	output.Sink
	interrupt func()
}

func (interruptingSink) Stream(string, string) {}

func (s interruptingSink) Input(ctx context.Context, _ string) (string, error) {
	s.interrupt()
	<-ctx.Done()
	return "", ctx.Err()
}

func TestInterruptedPromptEndsTheCell(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	n.Must("word, continued := ``, false")
	for _, code := range []string{"fmt.Scan(&word)\ncontinued = true", "func() { fmt.Scan(&word) }()\ncontinued = true"} {
		ctx, interrupt := context.WithCancel(t.Context())
		var failure *output.Error
		require.ErrorAs(t, n.Execute(ctx, shell.Request{Code: code, Sink: interruptingSink{interrupt: interrupt}}), &failure)
		assert.Equal(t, "interrupted", failure.Name)
		assert.Equal(t, `next false`, n.Send(t.Context(), shell.Request{Code: "fmt.Scan(&word)\nfmt.Print(word, ` `, continued)"}, "next").Stdout)
	}
}

func TestLongInputLine(t *testing.T) {
	t.Parallel()
	reply := shelltest.New(t).Send(t.Context(), shell.Request{Code: "all, _ := io.ReadAll(os.Stdin)\nlen(all)"}, strings.Repeat("x", 1<<20))
	assert.Equal(t, "1048577", reply.Value)
}
