package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"gotestcell/kernel/message"
)

// Process is a kernel that Launch started.
type Process struct {
	*Client
	cmd    *exec.Cmd
	exited context.Context
	err    error // the exit error; valid once exited is canceled
}

// Launch replaces "{connection_file}" in the arguments of cmd, starts it, and connects to it. ctx
// applies only to the startup.
func Launch(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	tempDir, err := os.MkdirTemp("", "kernel-")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(tempDir, "connection.json")
	for i, arg := range cmd.Args {
		cmd.Args[i] = strings.ReplaceAll(arg, "{connection_file}", path)
	}
	if runtime.GOOS != "windows" { // Windows requires a handle instead
		cmd.Env = append([]string{"JPY_PARENT_PID=" + strconv.Itoa(os.Getpid())}, cmd.Environ()...)
	}
	connection, err := writeConnection(path)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(tempDir))
	}
	startCtx, cancelStart := context.WithCancelCause(ctx)
	defer cancelStart(nil)
	exited, markExited := context.WithCancel(context.Background())
	p := &Process{cmd: cmd, exited: exited}
	go func() {
		defer markExited()
		p.err = errors.Join(cmd.Wait(), os.RemoveAll(tempDir))
		cancelStart(fmt.Errorf("the kernel exited with %v", cmd.ProcessState))
	}()
	if p.Client, err = Connect(startCtx, connection); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// writeConnection writes a connection file with free loopback ports and a new key.
func writeConnection(path string) (message.Connection, error) {
	connection := message.Connection{Transport: "tcp", IP: "127.0.0.1", Key: uuid.NewString(), SignatureScheme: "hmac-sha256"}
	for _, port := range connection.Ports() {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(connection.IP)})
		if err != nil {
			return connection, err
		}
		defer func() { _ = listener.Close() }() // kept open so that the five ports differ
		*port = int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	data, err := json.Marshal(connection)
	if err != nil {
		return connection, err
	}
	return connection, os.WriteFile(path, data, 0o600)
}

// Wait blocks until the process exits, and returns its exit error.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited.Done():
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("waiting for the kernel to exit: %w", ctx.Err())
	}
}

// Stop shuts the kernel down, and kills it if that takes 5 s. It returns nil after a clean exit.
func (p *Process) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	defer p.Close()
	defer p.kill()
	_ = p.Shutdown(ctx) // the exit status is more informative
	return p.Wait(ctx)
}

func (p *Process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited.Done()
}
