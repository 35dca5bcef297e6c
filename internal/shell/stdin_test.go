package shell_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
)

// eofInterruptSink interrupts the cell at a prompt, and immediately reports the end of input.
type eofInterruptSink struct {
	output.Sink // nil, except for the methods below
	interrupt   context.CancelFunc
}

func (*eofInterruptSink) Stream(string, string) {}

func (s *eofInterruptSink) Input(context.Context, string) (string, error) {
	s.interrupt()
	return "", io.EOF
}

func TestInterruptAtPromptEndsCell(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t)
	execute := func(code string) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return n.Execute(ctx, shell.Request{Code: code, Sink: &eofInterruptSink{interrupt: cancel}})
	}
	require.NoError(t, execute(`line := "kept"`))
	for range 100 {
		require.ErrorContains(t, execute(`line, _ = bufio.NewReader(os.Stdin).ReadString('\n')`), "interrupted")
	}
	require.NoError(t, execute(`assert(line == "kept")`))
}
