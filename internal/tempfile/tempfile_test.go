package tempfile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewNameRemovesOnlyTheFilesOfExitedProcesses(t *testing.T) {
	exitedProcess := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	require.NoError(t, exitedProcess.Run())
	dir := t.TempDir()
	orphan := filepath.Join(dir, fmt.Sprint(prefix, exitedProcess.Process.Pid, "-a"))
	inUse := filepath.Join(dir, fmt.Sprint(prefix, os.Getpid(), "-a"))
	unrelated := filepath.Join(dir, fmt.Sprint(exitedProcess.Process.Pid, "-a"))
	for _, path := range []string{orphan, inUse, unrelated} {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	assert.NoFileExists(t, filepath.Join(dir, NewName(dir)))
	assert.NoFileExists(t, orphan)
	assert.FileExists(t, inUse)
	assert.FileExists(t, unrelated)
}
