// Package kernel serves version 5.5 of Jupyter's messaging protocol. It is independent of the
// language: a Handler runs the code.
//
// The shell and control channels each have a FIFO queue and one consumer goroutine, so an interrupt is
// handled while a cell runs. Output on iopub is batched, and a sliding-window rate limiter applies
// backpressure to keep it below the limits at which jupyter_server drops messages.
//
// Call Listen first, then build the handler, then call Serve. A client that dials a port before it is
// bound retries only after 100 ms.
package kernel

import (
	"context"
	"encoding/json"
	"iter"

	"gotestcell/internal/output"
)

// Handler implements the kernel's language. Its methods and the comm targets are called one at a time,
// in the order of the shell channel. The context is canceled on an interrupt, on shutdown, and when
// the method returns. Offsets are in bytes. An *output.Error is displayed unchanged, context.Canceled
// as an interrupt, and any other error as its message.
type Handler interface {
	// Info is called once, when serving starts.
	Info() Info
	// Execute runs a cell. The kernel publishes the error; the sink stays usable afterwards.
	Execute(ctx context.Context, cell ExecuteRequest, sink output.Sink) ([]Payload, error)
	// Evaluate returns the value of one of a request's user_expressions.
	Evaluate(ctx context.Context, expression string) (output.Bundle, error)
	// IsComplete reports whether a console should run code, or read another line with this indent.
	IsComplete(code string) (status Completeness, indent string)
	Complete(ctx context.Context, code string, cursor int) (Completions, error)
	// Inspect describes what is at the cursor, with a detail of 0 or 1. An empty bundle means
	// that nothing was found.
	Inspect(ctx context.Context, code string, cursor, detail int) (output.Bundle, error)
}

// Info describes the kernel to its clients.
type Info struct {
	Implementation string     `json:"implementation"`
	Version        string     `json:"implementation_version"`
	Banner         string     `json:"banner"`
	Language       Language   `json:"language_info"`
	HelpLinks      []HelpLink `json:"help_links"`
}

// Language is the language_info that notebooks store. Its keys are sorted, as nbformat writes them.
type Language struct {
	CodeMirrorMode string `json:"codemirror_mode,omitempty"`
	FileExtension  string `json:"file_extension"`
	MIMEType       string `json:"mimetype"`
	Name           string `json:"name"`
	PygmentsLexer  string `json:"pygments_lexer,omitempty"`
	Version        string `json:"version"`
}

// HelpLink is an entry of the front end's help menu.
type HelpLink struct {
	Text string `json:"text"`
	URL  string `json:"url"`
}

// ExecuteRequest is a request to run code.
type ExecuteRequest struct {
	Code string
	// Count is the n of In[n]. It equals the previous count unless StoreHistory is true.
	Count int
	// Silent discards the output, and implies that StoreHistory is false.
	Silent       bool
	StoreHistory bool
	AllowStdin   bool
	// ID is the front end's cellId: a URI from VS Code, and empty from nbclient and consoles.
	ID string
	// Deleted holds the ids of the cells deleted since the last request.
	Deleted []string
	// Metadata is all of the request's metadata, which in JupyterLab includes the cell's own.
	Metadata map[string]any
	// Queue yields the code of the execute requests that are waiting, in order.
	Queue iter.Seq[string]
}

// Payload is an action for the front end to perform after a cell has run.
type Payload map[string]any

// NewPagePayload displays bundle in the front end's pager.
func NewPagePayload(bundle output.Bundle) Payload {
	return Payload{"source": "page", "data": newBundleContent(bundle)["data"], "start": 0}
}

// NewNextInputPayload inserts text into a new cell or, if replace is true, into the cell that ran.
func NewNextInputPayload(text string, replace bool) Payload {
	return Payload{"source": "set_next_input", "text": text, "replace": replace}
}

// Completeness classifies code as ready to run or not.
type Completeness string

// The statuses of is_complete_reply.
const (
	Complete   Completeness = "complete"
	Incomplete Completeness = "incomplete"
	Invalid    Completeness = "invalid"
	Unknown    Completeness = "unknown"
)

// Completions are the candidates to replace code[Start:End].
type Completions struct {
	Start, End int
	Matches    []Match
}

// Match is one candidate. Type selects its icon, for example "function", "module", "class" or
// "keyword".
type Match struct {
	Text      string
	Type      string
	Signature string
}

// CommTarget handles the messages of every comm that clients open under one target name. It is called
// for each comm_msg, and for a comm_open with data. It may block. The message is the parent of the
// output to sink and of a returned error.
type CommTarget func(ctx context.Context, comm Comm, data json.RawMessage, sink output.Sink) error

// Comm is the kernel's end of a comm. It is safe for concurrent use, and stays usable after the
// target has returned.
type Comm interface {
	ID() string
	// Send publishes data, which must marshal to a JSON object.
	Send(data any) error
	Close()
}
