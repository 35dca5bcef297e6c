// Package mcpserver exposes notebooks' tests and live sessions as tools of the Model Context Protocol.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gotestcell/internal/frontend/jupyterclient"
	"gotestcell/testrunner/service"
)

// Options configure a server.
type Options struct {
	Version string
	Files   *service.Service
	Kernels *Kernels
	// Server is the URL of the Jupyter server that hosts the live sessions. No tool accepts a URL, so that no
	// call can send the token to another host.
	Server, Token string
}

// New returns a server with all the tools. Canceling ctx cancels the calls in progress.
func New(ctx context.Context, options Options) *mcp.Server {
	t := tools{options, new(sync.Mutex)}
	server := mcp.NewServer(&mcp.Implementation{Name: "gotestcell", Title: "Go (testcell)", Version: options.Version}, nil)
	server.AddReceivingMiddleware(newCancelMiddleware(ctx))
	mcp.AddTool(server, &mcp.Tool{
		Name: "list_cells", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		Description: "List a Go notebook's cells with their ids, sources, test files and last test results. It runs nothing.",
	}, t.listCells)
	mcp.AddTool(server, &mcp.Tool{
		Name: "run_tests", InputSchema: inferSchema[runTestsInput](),
		Description: "Run the tests of one cell, or of a whole notebook file. A file runs in a fresh session. A live session " +
			"keeps its values, and only the stale cells that the tests need run first. Test files are never changed.",
	}, t.runTests)
	mcp.AddTool(server, &mcp.Tool{
		Name: "set_tests", InputSchema: inferSchema[setTestsInput](), Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
		Description: "Replace a cell's test file. Write Go test functions, such as func TestRows(t *testing.T). They see the " +
			"notebook's names, and need no package clause and no imports of the standard library or testify. It runs nothing.",
	}, t.setTests)
	mcp.AddTool(server, &mcp.Tool{
		Name: "run_cell",
		Description: "Run Go code on a notebook's names and values, in a live session or in a file's private kernel. That kernel " +
			"keeps its values, and first runs the file from its first new or edited cell. By default the code is isolated: " +
			"what it declares is dropped, and its changes to variables are rolled back. Files and the network are not isolated.",
	}, t.runCell)
	mcp.AddTool(server, &mcp.Tool{
		Name: "add_cell", Description: "Insert a cell into a notebook file, and save the file. It runs nothing.",
	}, t.addCell)
	mcp.AddTool(server, &mcp.Tool{
		Name: "edit_cell", InputSchema: inferSchema[editCellInput](), Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
		Description: "Replace the source of a cell of a notebook file, clear its outputs, and save the file. It runs nothing.",
	}, t.editCell)
	return server
}

// newCancelMiddleware returns middleware that cancels each call when serverCtx is canceled. Otherwise shutdown
// would wait for the calls.
func newCancelMiddleware(serverCtx context.Context) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(serverCtx, cancel)()
			return next(ctx, method, request)
		}
	}
}

type tools struct {
	Options
	// editMutex serializes the read-modify-write cycles on notebook files.
	editMutex *sync.Mutex
}

// notebookRef identifies a notebook: a file, or a live session.
type notebookRef struct {
	Notebook string `json:"notebook,omitempty" jsonschema:"the path of an .ipynb file; set either this or session"`
	Session  string `json:"session,omitempty" jsonschema:"a live session: its id, its kernel's id, or its notebook's path on the Jupyter server"`
}

func (r notebookRef) validate() error {
	if (r.Notebook == "") == (r.Session == "") {
		return errors.New("set either notebook or session, but not both")
	}
	return nil
}

// dispatchCall calls inFile or inSession, depending on ref, and converts the result to a tool response.
func (t tools) dispatchCall(ctx context.Context, ref notebookRef, inFile func() (any, error), inSession func(*jupyterclient.Session) (any, error)) (*mcp.CallToolResult, any, error) {
	if err := ref.validate(); err != nil {
		return nil, nil, err
	}
	if ref.Notebook != "" {
		response, err := inFile()
		if err != nil {
			err = fmt.Errorf("%s: %w", service.GetErrorCode(err), err)
		}
		return nil, response, err
	}
	session, err := t.dialSession(ctx, ref.Session)
	if err != nil {
		return nil, nil, err
	}
	defer session.Close()
	response, err := inSession(session)
	return nil, response, err
}

func (t tools) dialSession(ctx context.Context, session string) (*jupyterclient.Session, error) {
	if t.Server == "" {
		return nil, errors.New("live sessions require a Jupyter server: start the MCP server as gotestcell mcp --server URL, with JUPYTER_TOKEN set")
	}
	return jupyterclient.Dial(ctx, jupyterclient.Options{Server: t.Server, Token: t.Token, Session: session})
}
