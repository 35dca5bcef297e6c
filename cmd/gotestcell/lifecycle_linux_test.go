package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/toolchain"
	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

// kernelFixture is a kernel process under a parent process that simulates Jupyter.
type kernelFixture struct {
	*client.Client
	t   *testing.T
	ctx context.Context
	// dir contains the sockets and TMPDIR, and is the working directory. scratchDir is the kernel's temporary
	// directory.
	dir, scratchDir string
	pids            map[string]int
}

func startKernelFixture(t *testing.T, transport string) *kernelFixture {
	dir, err := os.MkdirTemp("", "deleted") // the path of a socket must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	k := &kernelFixture{t: t, ctx: ctx, dir: dir}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "tmp"), 0o700))

	parent := exec.Command("sh", "-c", `JPY_PARENT_PID=$$ gotestcell kernel -f "$0" & wait`, "{connection_file}")
	parent.Dir = dir
	parent.Env = append(os.Environ(), "TMPDIR="+filepath.Join(dir, "tmp"))
	if transport == "tcp" {
		launched, err := client.Launch(ctx, parent)
		require.NoError(t, err)
		k.Client = launched.Client
	} else {
		connection := message.Connection{Transport: "ipc", IP: filepath.Join(dir, "socket"), Key: "key"}
		for i, port := range connection.Ports() {
			*port = i + 1
		}
		data, err := json.Marshal(connection)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "connection.json"), data, 0o600))
		parent.Args[3] = "connection.json"
		require.NoError(t, parent.Start())
		go func() { _ = parent.Wait() }()
		k.Client, err = client.Connect(ctx, connection)
		require.NoError(t, err)
		require.Len(t, k.globFiles("socket-*"), 5)
	}
	t.Cleanup(k.Close)
	kernel, err := strconv.Atoi(k.mustExecute("os.Getppid()").Result())
	require.NoError(t, err)
	k.pids = map[string]int{"parent": parent.Process.Pid, "kernel": kernel}
	k.scratchDir = strings.TrimSpace(k.mustExecute("%%bash\ndirname \"$0\"").Stream("stdout"))
	require.DirExists(t, k.scratchDir)
	return k
}

func (k *kernelFixture) mustExecute(code string) *client.Response {
	response, err := k.Execute(k.ctx, code)
	require.NoError(k.t, err)
	require.Equal(k.t, "ok", response.Reply.Status, response.Text())
	return response
}

// startCell sends code, and returns once it has written to standard output.
func (k *kernelFixture) startCell(code string) {
	call := k.Send(client.ExecuteRequest{Code: code}.Request())
	require.NoError(k.t, call.WaitUntil(k.ctx, func(r *client.Response) bool { return r.Idle || r.Stream("stdout") != "" }))
	require.False(k.t, call.Response().Idle, call.Response().Text())
}

func (k *kernelFixture) globFiles(pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(k.dir, pattern))
	return found
}

// listProcesses returns the command lines of the processes whose working directory is under k.dir or
// k.scratchDir, which includes all the kernel's descendants.
func (k *kernelFixture) listProcesses() (lines []string) {
	processDirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processDirs {
		dir, _ := os.Readlink(process + "/cwd")
		dir = strings.TrimSuffix(dir, " (deleted)") + "/"
		if strings.HasPrefix(dir, k.dir+"/") || strings.HasPrefix(dir, k.scratchDir+"/") {
			line, _ := os.ReadFile(process + "/cmdline")
			lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return lines
}

func (k *kernelFixture) waitForProcess(name string) {
	require.EventuallyWithT(k.t, func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(k.listProcesses(), "\n"), name)
	}, 5*time.Minute, 20*time.Millisecond)
}

// kernelStates put a kernel into each state in which the test kills it.
var kernelStates = map[string]func(*kernelFixture){
	"idle":    func(*kernelFixture) {},
	"looping": func(k *kernelFixture) { k.startCell("fmt.Println(1)\nfor {}") },
	"shell": func(k *kernelFixture) {
		k.mustExecute("!sleep 101 &\n!setsid sleep 102 &")
		k.startCell("%%bash\nsleep 103 | (echo started; cat)")
		k.waitForProcess("sleep 102")
	},
	"printing with child processes": func(k *kernelFixture) { // a write to the dead kernel terminates the worker immediately
		k.mustExecute("!env -i sleep 101 &")
		k.startCell(`sameGroup := exec.Command("sleep", "102")
otherGroup := exec.Command("sleep", "103")
otherGroup.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
assert(sameGroup.Start() == nil && otherGroup.Start() == nil)
for { fmt.Println("still here") }`)
	},
	"stopped worker": func(k *kernelFixture) {
		worker, err := strconv.Atoi(k.mustExecute("!sleep 101 &\nos.Getpid()").Result())
		require.NoError(k.t, err)
		require.NoError(k.t, syscall.Kill(worker, syscall.SIGSTOP))
	},
	"compiling": func(k *kernelFixture) { // the C compiler waits for its header
		k.mustExecute(fmt.Sprintf(`!mkdir slow && mkfifo endless.h && echo 'module app' > go.mod
!printf 'package slow\n// #include "%s/endless.h"\nimport "C"\nvar N C.int\n' > slow/slow.go`, k.dir))
		k.Send(client.ExecuteRequest{Code: `import "app/slow"`}.Request())
		require.Eventually(k.t, func() bool {
			header, err := os.OpenFile(filepath.Join(k.dir, "endless.h"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
			k.t.Cleanup(func() { _ = header.Close() })
			return err == nil
		}, 5*time.Minute, 20*time.Millisecond)
	},
	"downloading": func(k *kernelFixture) {
		requested, markRequested := context.WithCancel(k.ctx)
		proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			markRequested()
			<-k.ctx.Done()
		}))
		k.t.Cleanup(proxy.Close)
		k.mustExecute("%env GONOPROXY=none\n%env GOPROXY=" + proxy.URL)
		k.Send(client.ExecuteRequest{Code: `import "example.test/slow"`}.Request())
		<-requested.Done()
		k.waitForProcess("go get")
	},
}

func TestKilledKernelLeaksNoProcessesOrFiles(t *testing.T) {
	for name, enterState := range kernelStates {
		for _, scenario := range []string{"kernel tcp", "kernel ipc", "parent tcp", "parent ipc"} {
			t.Run(name+"/"+scenario, func(t *testing.T) {
				t.Parallel()
				targetProcess, transport, _ := strings.Cut(scenario, " ")
				k := startKernelFixture(t, transport)
				enterState(k)
				k.waitForProcess("gotestcell-worker")
				require.NoError(t, syscall.Kill(k.pids[targetProcess], syscall.SIGKILL))
				require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, k.listProcesses()) }, 30*time.Second, 20*time.Millisecond)
				assert.Empty(t, k.globFiles("socket-*"))
				assert.Empty(t, k.globFiles("tmp/*"))

				_, err := toolchain.Open(toolchain.Options{})
				require.NoError(t, err)
				assert.NoDirExists(t, k.scratchDir, "after the next start")
			})
		}
	}
}
