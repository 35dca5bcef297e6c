package mcpserver

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gotestcell/internal/output"
	"gotestcell/internal/shell"
)

type runCellInput struct {
	notebookRef
	Code     string `json:"code" jsonschema:"Go declarations and statements; the value of a final expression is shown"`
	Isolated *bool  `json:"isolated,omitempty" jsonschema:"default true; if false, the code's changes to the session persist, and it may use any magic"`
	Timeout  string `json:"timeout,omitempty" jsonschema:"the duration after which the code is interrupted; default 2m"`
}

type runCellOutput struct {
	Isolated bool `json:"isolated"`
	// Output is the cell's printed and displayed output, as text.
	Output string `json:"output"`
	Error  string `json:"error,omitempty"`
}

func (t tools) runCell(ctx context.Context, _ *mcp.CallToolRequest, in runCellInput) (_ *mcp.CallToolResult, run runCellOutput, err error) {
	timeout, err := time.ParseDuration(cmp.Or(in.Timeout, "2m"))
	if err != nil || timeout <= 0 {
		return nil, run, fmt.Errorf("invalid value %q for timeout: expected a duration such as 30s", in.Timeout)
	}
	if err := in.validate(); err != nil {
		return nil, run, err
	}
	run.Isolated = in.Isolated == nil || *in.Isolated
	if run.Isolated {
		if in.Code, err = shell.IsolateCode(in.Code); err != nil {
			return nil, run, err
		}
	}
	execute := func(ctx context.Context, sink output.Sink) error {
		return t.Kernels.executeCode(ctx, in.Notebook, in.Code, sink)
	}
	if in.Session != "" {
		session, err := t.dialSession(ctx, in.Session)
		if err != nil {
			return nil, run, err
		}
		defer session.Close()
		execute = func(ctx context.Context, sink output.Sink) error { return session.Execute(ctx, in.Code, sink) }
	} else if err := t.Files.Prepare(ctx, io.Discard); err != nil { // timeout excludes the worker's build
		return nil, run, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var recorder outputRecorder
	err = execute(ctx, &recorder)
	cellErr, isCellError := errors.AsType[*output.Error](err)
	if isCellError {
		run.Error = cmp.Or(strings.Join(cellErr.Traceback, "\n"), cellErr.Error())
	}
	if errors.Is(err, context.DeadlineExceeded) {
		run.Error = strings.TrimSpace("timed out after " + timeout.String() + "\n" + run.Error)
	} else if err != nil && !isCellError {
		return nil, run, err
	}
	run.Output = recorder.getText()
	run.Error = truncateText(run.Error)
	content := []mcp.Content{&mcp.TextContent{Text: cmp.Or(run.Output+run.Error, "The code ran and produced no output.")}}
	return &mcp.CallToolResult{Content: append(content, recorder.listImages()...), IsError: run.Error != ""}, run, nil
}

// The output of one cell is limited, because all of it enters the model's context.
const (
	maxTextBytes = 64 << 10
	maxImages    = 4
)

func truncateText(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return fmt.Sprintf("%s\n… (%d more bytes are omitted)\n", strings.ToValidUTF8(text[:maxTextBytes], ""), len(text)-maxTextBytes)
}

// outputRecorder is an output.Sink that is safe for concurrent use.
type outputRecorder struct {
	mu      sync.Mutex
	bundles []output.Bundle
}

func (t *outputRecorder) Stream(name, text string) {
	if name == output.Progress {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bundles = append(t.bundles, output.Text(text))
}

func (t *outputRecorder) Display(bundle output.Bundle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bundles = append(t.bundles, addTrailingNewline(bundle))
}

func (t *outputRecorder) Result(bundle output.Bundle) { t.Display(bundle) }

func (t *outputRecorder) Update(bundle output.Bundle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if index := slices.IndexFunc(t.bundles, func(old output.Bundle) bool { return old.ID == bundle.ID }); index >= 0 && bundle.ID != "" {
		t.bundles[index] = addTrailingNewline(bundle)
	}
}

func (t *outputRecorder) Clear(bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bundles = nil
}

func (*outputRecorder) Input(context.Context, string) (string, error) { return "", io.EOF }

func addTrailingNewline(bundle output.Bundle) output.Bundle {
	if plain := bundle.Plain(); plain != "" {
		bundle.Data["text/plain"] = strings.TrimSuffix(plain, "\n") + "\n"
	}
	return bundle
}

func (t *outputRecorder) getText() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var fullText strings.Builder
	for _, bundle := range t.bundles {
		fullText.WriteString(bundle.Plain())
	}
	return truncateText(fullText.String())
}

func (t *outputRecorder) listImages() (images []mcp.Content) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, bundle := range t.bundles {
		for _, mimeType := range []string{"image/png", "image/jpeg"} {
			encoded, _ := bundle.Data[mimeType].(string)
			if data, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(data) > 0 && len(images) < maxImages {
				images = append(images, &mcp.ImageContent{MIMEType: mimeType, Data: data})
			}
		}
	}
	return images
}
