// Package jupytertest starts real kernels for tests, and a stub Jupyter server that proxies one.
package jupytertest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyter"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/kernel"
	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

// Kernel is a kernel in this process, and a client on its sockets.
type Kernel struct {
	*client.Client
	// Stop stops the kernel and the client. It is also registered as a test cleanup.
	Stop func()
}

// Start starts a kernel in dir. notebook is the value of $JPY_SESSION_NAME.
func Start(t testing.TB, dir, notebook string) *Kernel {
	t.Helper()
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	return StartWithOptions(t, shell.Options{Options: session.Options{Toolchain: tools, Dir: dir}, Notebook: notebook})
}

// StartWithOptions is Start with any options.
func StartWithOptions(t testing.TB, options shell.Options) *Kernel {
	t.Helper()
	server, err := kernel.Listen(message.Connection{Transport: "tcp", IP: "127.0.0.1", Key: "secret"})
	require.NoError(t, err)
	shell, err := shell.NewShell(options)
	require.NoError(t, err)
	jupyter.RegisterDebugger(server, shell)
	handler := testcomm.Register(server, jupyter.Handler{Shell: shell}, shell, options.Options)
	ctx, cancel := context.WithCancel(context.Background())
	var servers sync.WaitGroup
	servers.Go(func() { server.Serve(ctx, handler) })
	connected, err := client.Connect(t.Context(), server.Connection())
	require.NoError(t, err)
	k := &Kernel{Client: connected, Stop: sync.OnceFunc(func() {
		cancel()
		servers.Wait()
		connected.Close()
		assert.NoError(t, shell.Close())
	})}
	t.Cleanup(k.Stop)
	return k
}

// ParseCells parses texts of the form "id: source" into code cells.
func ParseCells(texts ...string) (cells []testcomm.EditorCell) {
	for _, text := range texts {
		id, source, _ := strings.Cut(text, ": ")
		cells = append(cells, testcomm.EditorCell{ID: id, Source: source})
	}
	return cells
}

// SaveNotebook writes book.ipynb in dir, and returns its path.
func SaveNotebook(t testing.TB, dir string, cells []testcomm.EditorCell) string {
	t.Helper()
	saved := []any{}
	for _, cell := range cells {
		saved = append(saved, map[string]any{"cell_type": "code", "id": cell.ID, "source": cell.Source, "metadata": map[string]any{"tags": cell.Tags}})
	}
	data, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "cells": saved})
	require.NoError(t, err)
	path := filepath.Join(dir, "book.ipynb")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// RunCells runs cells as a front end does. Each must succeed. It returns the last one's response.
func (k *Kernel) RunCells(t testing.TB, cells ...testcomm.EditorCell) (response *client.Response) {
	t.Helper()
	for _, cell := range cells {
		var err error
		response, err = k.Do(t.Context(), client.ExecuteRequest{ID: cell.ID, Code: cell.Source}.Request())
		require.NoError(t, err)
		require.Equal(t, "ok", response.Reply.Status, response.Text())
	}
	return response
}

// EvaluateExpression returns the kernel's result text for expression.
func (k *Kernel) EvaluateExpression(t testing.TB, expression string) string {
	t.Helper()
	return k.RunCells(t, testcomm.EditorCell{Source: expression}).Result()
}
