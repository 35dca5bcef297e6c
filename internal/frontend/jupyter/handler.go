// Package jupyter adapts a notebook's shell to the Jupyter protocol.
package jupyter

import (
	"context"
	"runtime"
	"strings"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
	"gotestcell/kernel"
)

// Handler implements kernel.Handler.
type Handler struct {
	Shell   *shell.Shell
	Version string
}

// Info implements kernel.Handler.
func (h Handler) Info() kernel.Info {
	version := strings.TrimPrefix(runtime.Version(), "go")
	return kernel.Info{
		Implementation: "gotestcell", Version: h.Version,
		Banner: "Go (testcell) " + h.Version + ", on Go " + version + ". %help lists the magics.",
		Language: kernel.Language{
			Name: "go", Version: version, MIMEType: "text/x-go", FileExtension: ".go", PygmentsLexer: "go", CodeMirrorMode: "go",
		},
		HelpLinks: []kernel.HelpLink{{Text: "Go standard library", URL: "https://pkg.go.dev/std"}},
	}
}

// Execute implements kernel.Handler.
func (h Handler) Execute(ctx context.Context, cell kernel.ExecuteRequest, sink output.Sink) ([]kernel.Payload, error) {
	if cell.ID == "" && h.Shell.IsExitCommand(cell.Code) { // only a console exits; a notebook's cell has an id
		return []kernel.Payload{{"source": "ask_exit", "keepkernel": false}}, nil
	}
	var payloads []kernel.Payload
	err := h.Shell.Execute(ctx, shell.Request{
		Code: cell.Code, Count: cell.Count, ID: cell.ID, Deleted: cell.Deleted, Sink: sink, Queue: cell.Queue,
		// A help request has no other payload, and each replacement includes the previous one.
		Page:    func(bundle output.Bundle) { payloads = []kernel.Payload{kernel.NewPagePayload(bundle)} },
		Replace: func(text string) { payloads = []kernel.Payload{kernel.NewNextInputPayload(text, true)} },
	})
	return payloads, err
}

// Evaluate implements kernel.Handler.
func (h Handler) Evaluate(ctx context.Context, expression string) (output.Bundle, error) {
	return h.Shell.Session.Evaluate(ctx, expression)
}
