//go:build unix

package toolchain

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestToolsExitWithTheKernel(t *testing.T) {
	const role = "TOOLCHAIN_TEST_KERNEL"
	if os.Getenv(role) != "" {
		tool := exec.CommandContext(t.Context(), "sh", "-c", "sleep 120 & echo started; wait")
		tool.Stdout = os.Stdout
		require.NoError(t, runInProcessGroup(tool))
		return
	}
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	kernel := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	kernel.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	kernel.Stdout = writer
	require.NoError(t, kernel.Start())
	require.NoError(t, writer.Close())
	line, err := bufio.NewReader(reader).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "started\n", line)

	require.NoError(t, kernel.Process.Kill())
	require.Error(t, kernel.Wait())
	require.NoError(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(reader)
	require.NoError(t, err, "the pipe ends only when the tool and its child have")
}
