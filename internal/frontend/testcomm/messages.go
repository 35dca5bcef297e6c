// Package testcomm is the Jupyter comm adapter through which clients run, edit and subscribe to
// cell tests. docs/live.md describes its messages.
//
// It is a request dispatcher with publish-subscribe: after each request or cell, it recomputes the
// state of each subscriber that may be affected, and sends it if it differs. The notebook's cells
// are an overlay, from the editor or the saved file, merged with later executions by timestamp.
// Package live schedules the cells that a test run needs.
package testcomm

import (
	"context"
	"errors"
	"fmt"

	"gotestcell/internal/engine/cover"
	"gotestcell/testrunner"
	"gotestcell/testrunner/live"
)

// Target is the name that clients open.
const Target = "testcell"

// The request types.
const (
	RunTests     = "cell_run_tests"
	GetTests     = "cell_get_tests"
	SetTests     = "cell_set_tests"
	GetState     = "notebook_get_state"
	GetCells     = "notebook_get_cells"
	RunStale     = "notebook_run_stale"
	SetReactive  = "notebook_set_reactive"
	FormatSource = "source_format"
	CheckSource  = "source_check"
)

// The reply types.
const (
	StatusType      = "cell_test_status"
	ResultsType     = "cell_test_results"
	SourceType      = "cell_test_source"
	StateType       = "notebook_test_state"
	CellsType       = "notebook_cells"
	OutputsType     = "cell_outputs"
	FormattedType   = "source_formatted"
	DiagnosticsType = "source_diagnostics"
	ErrorType       = "error"
)

// Header starts every message.
type Header struct {
	Type      string `json:"type"`
	RequestID string `json:"request_id,omitempty"`
}

// Request is any message from a client.
type Request struct {
	Header
	CellID string `json:"cell_id,omitempty"`
	// Source is a pointer, so that omitting it cannot delete a file.
	Source   *string      `json:"source,omitempty"`
	Notebook string       `json:"notebook,omitempty"`
	Cells    []EditorCell `json:"cells,omitempty"`
	// PreviousNotebook is the path that Notebook had before a rename or a copy.
	PreviousNotebook string `json:"previous_notebook,omitempty"`
	// IsEditor is set by a client that displays the cells. It gets EditorState and Outputs.
	IsEditor bool  `json:"editor,omitempty"`
	Reactive *bool `json:"reactive,omitempty"`
	// Run and Timeout have the syntax of the go test flags -run and -timeout.
	Run     string `json:"run,omitempty"`
	Timeout string `json:"timeout,omitempty"`
	// Race runs the tests with the race detector.
	Race bool `json:"race,omitempty"`
	testrunner.ToolFlags
}

func (r *Request) newReplyHeader(messageType string) Header {
	return Header{Type: messageType, RequestID: r.RequestID}
}

// EditorCell is a code cell as the front end has it, saved or not.
type EditorCell struct {
	ID     string   `json:"id"`
	Source string   `json:"source"`
	Tags   []string `json:"tags,omitempty"`
	// Position counts cells of all types from 1. It defaults to the position in the list.
	Position int `json:"position,omitempty"`
}

// Cells is the reply that lists the kernel's view of the code cells.
type Cells struct {
	Header
	Cells []EditorCell `json:"cells"`
}

// Status reports that a test run has started or ended.
type Status struct {
	Header
	CellID string `json:"cell_id"`
	Status string `json:"status"`
}

// Results is the reply to RunTests.
type Results struct {
	Header
	testrunner.Result
	Reran    []live.Rerun   `json:"reran"`
	Coverage *cover.Summary `json:"coverage,omitempty"`
}

// Source is a cell's test file.
type Source struct {
	Header
	CellID string `json:"cell_id"`
	Source string `json:"source"`
	// Path is relative to the notebook's directory.
	Path string `json:"path"`
}

// State holds the result of every tested cell.
type State struct {
	Header
	Results []testrunner.Result `json:"results"`
	// TestFiles are the IDs of the cells that have a test file.
	TestFiles []string `json:"test_files"`
	// Warning names stored results that could not be read.
	Warning string `json:"warning,omitempty"`
	// Editor is nil unless the client is an editor.
	Editor *EditorState `json:"editor,omitempty"`
}

// EditorState is the part of State that only an editor needs. Its maps are keyed by cell ID.
type EditorState struct {
	// StaleCells holds the reason of each stale cell, tested or not.
	StaleCells map[string]string `json:"stale_cells"`
	IsReactive bool              `json:"reactive"`
	// Badges holds the MIME bundle of each result.
	Badges      map[string]map[string]any `json:"badges"`
	TestSources map[string]string         `json:"test_sources"`
	// Counts holds the execution counts that each cell has had in this session.
	Counts map[string][]int `json:"execution_counts"`
	// IsRemote is true if the notebook's file does not exist on the kernel's file system.
	IsRemote bool `json:"remote"`
}

// Outputs replaces the outputs of a cell that the kernel runs without an execute request.
type Outputs struct {
	Header
	CellID         string `json:"cell_id"`
	ExecutionCount int    `json:"execution_count"`
	Outputs        []any  `json:"outputs"`
	Done           bool   `json:"done"`
}

// FormattedSource is the reply to FormatSource.
type FormattedSource struct {
	Header
	Source string `json:"source"`
}

// Diagnostics is the reply to CheckSource.
type Diagnostics struct {
	Header
	Diagnostics []Diagnostic `json:"diagnostics"`
}

// Diagnostic is a compile error. Line and Column, which counts bytes, start at 1.
type Diagnostic struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// The error codes.
const (
	Busy            = "ENVIRONMENT_BUSY"
	BadRequest      = "BAD_REQUEST"
	NotebookUnknown = "NOTEBOOK_UNKNOWN"
	CellNotFound    = "CELL_NOT_FOUND"
	NoTests         = "NO_TESTS"
	UpstreamFailed  = "UPSTREAM_FAILED"
	Interrupted     = "INTERRUPTED"
	Failed          = "FAILED"
)

// Error is the reply to a request that failed.
type Error struct {
	Header
	CellID  string `json:"cell_id,omitempty"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func newError(code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// newErrorReply converts err to the reply to r.
func (r *Request) newErrorReply(err error) *Error {
	reply := &Error{Header: r.newReplyHeader(ErrorType), CellID: r.CellID, Code: Failed, Message: err.Error()}
	if codedErr, ok := errors.AsType[*Error](err); ok {
		reply.Code = codedErr.Code
		reply.Message = codedErr.Message
	} else if _, isDependency := errors.AsType[*live.DependencyError](err); isDependency {
		reply.Code = UpstreamFailed
	} else if errors.Is(err, context.Canceled) {
		reply.Code = Interrupted
		reply.Message = "the kernel was interrupted"
	}
	return reply
}
