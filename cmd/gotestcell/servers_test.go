package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
)

// newServerCommand returns a gotestcell command whose directory has a notebook with a test that fails if the
// environment variable tokenName is set.
func newServerCommand(t *testing.T, tokenName string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), "gotestcell", args...)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), tokenName+"=word")
	jupytertest.SaveNotebook(t, command.Dir, jupytertest.ParseCells(
		"loud: fmt.Println(\"not JSON\")\n!echo neither; cat",
		`env: func env_test() { assert(os.Getenv("`+tokenName+`") == "") }`))
	return command
}

func TestMCPOnStandardIO(t *testing.T) {
	transport := &mcp.CommandTransport{Command: newServerCommand(t, "JUPYTER_TOKEN", "mcp")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		names = append(names, tool.Name)
	}
	assert.ElementsMatch(t, []string{"run_tests", "set_tests", "list_cells", "run_cell", "add_cell", "edit_cell"}, names)
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_tests", Arguments: map[string]string{"notebook": "book.ipynb"}})
	require.NoError(t, err)
	assert.Subset(t, result.StructuredContent, map[string]json.Number{"passed": "1", "failed": "0", "errored": "0"})
	require.NoError(t, session.Close())
}

func TestServePrintsItsAddressButNotAGivenToken(t *testing.T) {
	command := newServerCommand(t, tokenVariable, "serve", ".")
	pipe, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	output := bufio.NewReader(pipe)
	banner, err := output.ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^Serving \. at http://127\.0\.0\.1:\d+\n$`, banner)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Fields(banner)[3]+"/v1/notebooks", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer word")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.JSONEq(t, `{"notebooks": [{"id": "book.ipynb", "cells_url": "/v1/notebooks/book.ipynb/cells"}]}`, string(body))

	require.NoError(t, command.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(output)
	assert.Empty(t, rest)
	require.NoError(t, command.Wait())
}
