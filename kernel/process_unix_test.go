//go:build unix

package kernel_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

func TestIPCRemovesItsFiles(t *testing.T) {
	t.Chdir(t.TempDir()) // the path of a socket must be short
	r := startKernelOn(t, message.Connection{
		Transport: "ipc", IP: "kernel", Key: "k", ShellPort: 1, ControlPort: 2, StdinPort: 3, IOPubPort: 4, HeartbeatPort: 5,
	})
	assert.Equal(t, "1", r.execute("result 1").Result())
	files, _ := filepath.Glob("*")
	assert.Equal(t, []string{"kernel-1", "kernel-2", "kernel-3", "kernel-4", "kernel-5"}, files)
	require.NoError(t, r.Shutdown(r.ctx))
	<-r.served
	files, _ = filepath.Glob("*")
	assert.Empty(t, files)
}

func launchKernelProcess(t *testing.T, env ...string) (*fixture, *client.Process, *os.Process) {
	cmd := exec.Command(os.Args[0], "serve", "{connection_file}")
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	ctx := newTimeoutContext(t)
	process, err := client.Launch(ctx, cmd)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, process.Stop()) })
	return &fixture{Client: process.Client, t: t, ctx: ctx}, process, cmd.Process
}

func TestSignals(t *testing.T) {
	r, process, osProcess := launchKernelProcess(t)
	call := r.startCell(client.ExecuteRequest{Code: "stdout a\nblock"})
	require.NoError(t, osProcess.Signal(os.Interrupt))
	assert.Equal(t, "Interrupted", r.wait(call).Reply.ErrorName)
	require.NoError(t, osProcess.Signal(os.Interrupt))
	assert.Equal(t, "ok", r.requestReply("kernel_info_request", nil).Status)
	require.NoError(t, osProcess.Signal(syscall.SIGTERM))
	assert.NoError(t, process.Wait(r.ctx))
}

func TestExitsWhenParentExits(t *testing.T) {
	parent := exec.CommandContext(t.Context(), "sleep", "60")
	require.NoError(t, parent.Start())
	r, process, _ := launchKernelProcess(t, "JPY_PARENT_PID="+strconv.Itoa(parent.Process.Pid))
	r.startCell(client.ExecuteRequest{Code: "stdout a\nblock"})
	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.NoError(t, process.Wait(r.ctx))
}

func TestLaunchReportsEarlyExit(t *testing.T) {
	_, err := client.Launch(newTimeoutContext(t), exec.Command("sh", "-c", "exit 3"))
	assert.ErrorContains(t, err, "exit status 3")
}
