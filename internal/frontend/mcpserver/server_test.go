package mcpserver_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
	"gotestcell/internal/frontend/mcpserver"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/testrunner/service"
)

type object = map[string]any

var shopCells = jupytertest.ParseCells("prices: prices := []int{1, 2}", `mail: os.WriteFile("sent", nil, 0o600)`,
	"total: total := prices[0] + prices[1]\nfunc total_test() { assert(total == 3) }")

const failingTestSource = "func TestMore(t *testing.T) { t.Error(total) }\n"

type client struct {
	*testing.T
	*mcp.ClientSession
}

func connectClient(t *testing.T, server, token string) client {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	files := service.New(session.Options{Toolchain: tools})
	t.Cleanup(files.Close)
	kernels := mcpserver.NewKernels(session.Options{Toolchain: tools})
	t.Cleanup(kernels.Close)
	clientTransport, serverTransport := mcp.NewInMemoryTransports()
	_, err = mcpserver.New(t.Context(), mcpserver.Options{Files: files, Kernels: kernels, Server: server, Token: token}).Connect(t.Context(), serverTransport, nil)
	require.NoError(t, err)
	connected, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientTransport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connected.Close() })
	return client{t, connected}
}

func (c client) callTool(tool string, arguments object) (result *mcp.CallToolResult, text string) {
	c.Helper()
	result, err := c.CallTool(c.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	require.NoError(c, err)
	return result, result.Content[0].(*mcp.TextContent).Text
}

func (c client) requireResult(tool string, arguments object) (response object) {
	c.Helper()
	result, text := c.callTool(tool, arguments)
	require.False(c, result.IsError, text)
	structured, err := json.Marshal(result.StructuredContent)
	require.NoError(c, err)
	require.NoError(c, json.Unmarshal(structured, &response))
	return response
}

func (c client) requireError(tool string, arguments object) string {
	c.Helper()
	result, text := c.callTool(tool, arguments)
	assert.True(c, result.IsError, text)
	return text
}

func TestNotebookFiles(t *testing.T) {
	dir := t.TempDir()
	c := connectClient(t, "", "")
	path := jupytertest.SaveNotebook(t, dir, shopCells)
	assert.Equal(t, object{"cell_id": "total", "test_file": "_tests/book/total_test.go"},
		c.requireResult("set_tests", object{"notebook": path, "cell_id": "3", "source": failingTestSource}))
	assert.Subset(t, c.requireResult("run_tests", object{"notebook": path, "cell_id": "total"}),
		object{"cell_id": "total", "passed": 1.0, "failed": 1.0, "stale": false, "left_out": []any{object{"cell_id": "mail", "position": 2.0}}})
	assert.NoFileExists(t, filepath.Join(dir, "sent"))

	listed := c.requireResult("list_cells", object{"notebook": path})["cells"].([]any)[2].(object)
	assert.Subset(t, listed, object{"test_names": []any{"total_test", "TestMore"}, "test_source": failingTestSource})
	assert.Subset(t, listed["result"], object{"failed": 1.0, "stale": false})

	assert.Subset(t, c.requireResult("run_tests", object{"notebook": path, "run": "total"}), object{"passed": 1.0, "failed": 0.0})
	assert.FileExists(t, filepath.Join(dir, "sent"))
	content, err := os.ReadFile(filepath.Join(dir, "_tests", "book", "total_test.go"))
	require.NoError(t, err)
	assert.Equal(t, failingTestSource, string(content))
}

func TestErrorsNameTheirCause(t *testing.T) {
	c := connectClient(t, "", "")
	path := jupytertest.SaveNotebook(t, t.TempDir(), shopCells)
	for cause, arguments := range map[string]object{
		"either notebook or session": {"notebook": path, "session": "s1"},
		"NOTEBOOK_NOT_FOUND":         {"notebook": path + ".ipynb"},
		"CELL_NOT_FOUND":             {"notebook": path, "cell_id": "../x"},
		"NO_TESTS":                   {"notebook": path, "cell_id": "prices"},
		"bad pattern":                {"notebook": path, "run": "("},
		"expected a duration":        {"notebook": path, "timeout": "soon"},
		"mcp --server URL":           {"session": "s1", "cell_id": "total"},
		"source":                     {"notebook": path, "source": failingTestSource},
	} {
		assert.Contains(t, c.requireError("run_tests", arguments), cause)
	}
	assert.Contains(t, c.requireError("set_tests", object{"notebook": path, "cell_id": "total"}), "source")
}

func TestLiveSessions(t *testing.T) {
	dir := t.TempDir()
	k := jupytertest.Start(t, dir, jupytertest.SaveNotebook(t, dir, shopCells))
	k.RunCells(t, shopCells[0])
	address := k.Serve(t)
	assert.Contains(t, connectClient(t, address, "wrong").requireError("list_cells", object{"session": "s1"}), "requires its token")
	c := connectClient(t, address, jupytertest.Token)
	assert.Contains(t, c.requireError("list_cells", object{"session": "s2"}), "it has s1 (book.ipynb)")

	c.requireResult("set_tests", object{"session": "k1", "cell_id": "total", "source": failingTestSource})
	run := c.requireResult("run_tests", object{"session": "book.ipynb", "cell_id": "total"})
	assert.Subset(t, run, object{"cell_id": "total", "passed": 1.0, "failed": 1.0})
	assert.Equal(t, []any{object{"cell_id": "total", "label": "In[2]", "reason": "it had not run in this session"}}, run["reran"])
	listed := c.requireResult("list_cells", object{"session": "s1"})["cells"].([]any)[2].(object)
	assert.Subset(t, listed, object{"test_names": []any{"total_test", "TestMore"}, "test_source": failingTestSource})
	assert.Subset(t, listed["result"], object{"failed": 1.0})
}

func TestRunCellIsIsolatedByDefault(t *testing.T) {
	k := jupytertest.Start(t, t.TempDir(), "")
	k.RunCells(t, shopCells[0])
	c := connectClient(t, k.Serve(t), jupytertest.Token)
	change := object{"session": "s1", "code": "prices[0] = 7\nfmt.Println(\"set\")\nprices"}
	assert.Equal(t, object{"isolated": true, "output": "set\n[7 2]\n"}, c.requireResult("run_cell", change))
	assert.Equal(t, "1", k.EvaluateExpression(t, "prices[0]"))

	for code, cause := range map[string]string{
		"%reset": "%reset cannot be isolated", "x := 1\n!touch made": "line 2: a shell command", "%%testcell shared\nprices[0] = 7": "cannot be isolated",
		"prices[0] = 7\nprices[5]": "index out of range", "missing": "undefined: missing",
	} {
		assert.Contains(t, c.requireError("run_cell", object{"session": "s1", "code": code}), cause)
	}
	assert.Contains(t, c.requireError("run_cell", object{"session": "s1", "code": "prices[0] = 7\nfor {}", "timeout": "2s"}), "timed out after 2s")
	assert.Equal(t, "1", k.EvaluateExpression(t, "prices[0]"))

	change["isolated"] = false
	c.requireResult("run_cell", change)
	assert.Equal(t, "7", k.EvaluateExpression(t, "prices[0]"))
}
