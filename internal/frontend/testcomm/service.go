package testcomm

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/kernel"
	"gotestcell/testrunner"
	"gotestcell/testrunner/live"
)

// service is the comm target of one kernel. It wraps the kernel's handler, to publish the state after
// each cell. All methods except filterRequest are called in the order of the shell channel.
type service struct {
	kernel.Handler
	shell   *shell.Shell
	options session.Options

	runner *live.Runner

	// previousPath is the notebook's path before a rename, until its test files have been moved.
	previousPath string
	// inheritedPath is the last notebook path that testrunner.InheritTests was called for.
	inheritedPath string
	// editorSink is the sink of the request in progress if that comes from an editor, and else nil.
	editorSink output.Sink

	subscribers []*subscriber
	// hasChanges is true if a result or a test file has changed since the last publishState.
	hasChanges bool
	// ranAt holds the time of this session's result by cell ID, to distinguish it from a stored one.
	ranAt map[string]time.Time
	// overflowPaths holds the file of the last run of each cell whose text overflowed, by cell ID.
	overflowPaths map[string]string
}

// Register serves Target on server. The returned handler replaces handler, which drives shell. options
// are those of the session of shell.
func Register(server *kernel.Server, handler kernel.Handler, shell *shell.Shell, options session.Options) kernel.Handler {
	s := &service{Handler: handler, shell: shell, options: options, ranAt: map[string]time.Time{}, overflowPaths: map[string]string{}}
	s.runner = &live.Runner{Shell: s.shell, Options: options, NextCount: server.AddToHistory, Observe: s.observeRerun}
	shell.OnRerun(s.observeRerun)
	shell.OnTestResult(func(result testrunner.Result) {
		s.hasChanges = true
		s.ranAt[result.CellID] = result.RanAt
	})
	server.RegisterComm(Target, s.handleMessage)
	server.SetCommFilter(Target, s.filterRequest)
	return s
}

// Execute implements kernel.Handler.
func (s *service) Execute(ctx context.Context, cell kernel.ExecuteRequest, sink output.Sink) ([]kernel.Payload, error) {
	s.editorSink = nil
	if cell.ID != "" {
		s.editorSink = sink
	}
	payloads, err := s.executeWithOverflow(ctx, cell, sink)
	s.hasChanges = s.hasChanges || len(cell.Deleted) > 0
	s.publishState(ctx, sink)
	return payloads, err
}

// executeWithOverflow runs cell, and limits its stream text if it comes from JupyterLab.
func (s *service) executeWithOverflow(ctx context.Context, cell kernel.ExecuteRequest, sink output.Sink) ([]kernel.Payload, error) {
	if cell.ID == "" || len(s.subscribers) == 0 {
		return s.Handler.Execute(ctx, cell, sink)
	}
	if path := s.overflowPaths[cell.ID]; path != "" {
		_ = os.Remove(path) // the user may have moved it
	}
	overflow := &overflowSink{Sink: sink, getTempDir: s.shell.Session.Workspace().TempDir}
	payloads, err := s.Handler.Execute(ctx, cell, overflow)
	s.overflowPaths[cell.ID] = overflow.refresh()
	return payloads, err
}

// filterRequest rejects RunTests without queuing it while a cell that fetches modules blocks the shell
// channel.
func (s *service) filterRequest(data json.RawMessage) any {
	var request Request
	if s.runner.IsPreparing() && json.Unmarshal(data, &request) == nil && request.Type == RunTests {
		return request.newErrorReply(errBusy)
	}
	return nil
}

var errBusy = newError(Busy, "modules are being fetched or the worker is being built; retry when that has finished")

// requestContext is the state of one request.
type requestContext struct {
	*service
	Request
	comm kernel.Comm
	sink output.Sink
	// overlay is nil unless the client sent its cells.
	overlay *overlay
}

var handlers = map[string]func(*requestContext, context.Context) error{
	RunTests:     (*requestContext).runTests,
	GetTests:     (*requestContext).getTests,
	SetTests:     (*requestContext).setTests,
	GetState:     (*requestContext).getState,
	GetCells:     (*requestContext).getCells,
	RunStale:     (*requestContext).runStaleCells,
	SetReactive:  (*requestContext).setReactive,
	FormatSource: (*requestContext).formatSource,
	CheckSource:  (*requestContext).checkSource,
}

func (s *service) handleMessage(ctx context.Context, comm kernel.Comm, data json.RawMessage, sink output.Sink) error {
	defer s.publishState(ctx, sink)
	x := &requestContext{service: s, comm: comm, sink: sink}
	if err := x.dispatch(ctx, data); err != nil {
		return comm.Send(x.newErrorReply(err))
	}
	return nil
}

func (x *requestContext) dispatch(ctx context.Context, data json.RawMessage) (err error) {
	if err := json.Unmarshal(data, &x.Request); err != nil {
		return newError(BadRequest, "malformed request: %v", err)
	}
	handle, isKnown := handlers[x.Type]
	if !isKnown {
		return newError(BadRequest, "unknown request type %q; expected one of %s", x.Type, strings.Join(slices.Sorted(maps.Keys(handlers)), ", "))
	}
	if x.overlay, err = newOverlay(x.Cells); err != nil {
		return err
	}
	if err := x.updateNotebookPath(ctx); err != nil {
		return err
	}
	if client := x.findSubscriber(); client != nil && x.overlay != nil {
		client.overlay = x.overlay
		x.hasChanges = true
	}
	x.editorSink = nil
	if x.IsEditor {
		if x.overlay == nil {
			return newError(BadRequest, "a request with editor needs cells")
		}
		x.editorSink = x.sink
		x.shell.SetEditorCells(&notebook.Notebook{Cells: x.overlay.cells})
	}
	return handle(x, ctx)
}

func (x *requestContext) getCells(context.Context) error {
	file, err := x.mergeCells(x.overlay)
	if err != nil {
		return err
	}
	reply := Cells{Header: x.newReplyHeader(CellsType), Cells: []EditorCell{}}
	for _, cell := range file.Cells {
		reply.Cells = append(reply.Cells, EditorCell{ID: cell.ID, Source: cell.Source, Tags: cell.Tags, Position: cell.Position})
	}
	return x.comm.Send(reply)
}

// findTestFileCell returns the ID of the cell whose test file the request refers to.
func (x *requestContext) findTestFileCell() (string, error) {
	if x.shell.NotebookPath() == "" {
		return "", errNoNotebook
	}
	_, cell, err := x.findCell()
	if err != nil {
		return "", err
	}
	if cell.ID == "" {
		return "", newError(BadRequest, "cell %d has no id, which a test file's name requires; save the notebook as nbformat 4.5", cell.Position)
	}
	return cell.ID, nil
}

func (x *requestContext) getTests(context.Context) error {
	id, err := x.findTestFileCell()
	if err != nil {
		return err
	}
	path := x.shell.NotebookPath()
	source, err := testrunner.ReadTestFile(path, id)
	if err != nil {
		return err
	}
	return x.comm.Send(Source{Header: x.newReplyHeader(SourceType), CellID: id, Source: source, Path: testrunner.GetTestFilePath(path, id)})
}

func (x *requestContext) setTests(ctx context.Context) error {
	if x.Source == nil {
		return newError(BadRequest, "%s needs a source; an empty one removes the file", SetTests)
	}
	if len(*x.Source) > parse.MaxBytes {
		return newError(BadRequest, "the source has %d bytes; the limit is %d", len(*x.Source), parse.MaxBytes)
	}
	id, err := x.findTestFileCell()
	if err != nil {
		return err
	}
	if err := testrunner.WriteTestFile(x.shell.NotebookPath(), id, *x.Source); err != nil {
		return err
	}
	x.hasChanges = true
	x.shell.ListStaleCells(ctx, x.sink, id) // polling the inputs invalidates the cell's badge
	return x.getTests(ctx)
}
