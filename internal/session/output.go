package session

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/output"
	"gotestcell/internal/symbol"
)

// MaxOutput is the maximum number of bytes of text and display data that one cell shows.
const MaxOutput = 128 << 20

// outputRouter is the output.Sink of the session. It forwards output to the sink of the latest cell,
// enforces MaxOutput, and demangles generated names.
type outputRouter struct {
	mu          sync.Mutex // guards the fields below
	sink        output.Sink
	label       string
	outputBytes int
	// sources are keyed by file name. Two cells with the same text share one, with the later label.
	sources map[string]labeledSource
}

type labeledSource struct{ label, text string }

func newOutputRouter() *outputRouter { return &outputRouter{sources: map[string]labeledSource{}} }

func (r *outputRouter) begin(label string, sink output.Sink) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.label = label
	r.sink = sink
	r.outputBytes = 0
}

func (r *outputRouter) registerSource(source parse.Source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	label := source.Label
	if label == "" {
		label = r.label
	}
	r.sources[source.FileName()] = labeledSource{label, source.Text}
}

func (r *outputRouter) lookupSource(file string) (labeledSource, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	source, ok := r.sources[file]
	return source, ok
}

var cellFilePattern = regexp.MustCompile(symbol.CellFileBase + symbol.Suffix.String())

// Demangle replaces the file names of cells in text with In[n], and strips the suffixes of generated
// names.
func (s *Session) Demangle(text string) string { return s.router.demangle(text) }

func (r *outputRouter) demangle(text string) string {
	if !strings.Contains(text, symbol.Mark) {
		return text
	}
	return symbol.Strip(cellFilePattern.ReplaceAllStringFunc(text, func(file string) string {
		if source, ok := r.lookupSource(file); ok {
			return source.label
		}
		return file
	}))
}

// reserveOutput counts size more bytes, and returns the sink for them, or nil if they exceed
// MaxOutput.
func (r *outputRouter) reserveOutput(size int) output.Sink {
	r.mu.Lock()
	sink := r.sink
	before := r.outputBytes
	r.outputBytes += size
	r.mu.Unlock()
	if before+size <= MaxOutput {
		return sink
	}
	if before <= MaxOutput {
		sink.Stream(output.Stderr, fmt.Sprintf("\nThe cell's output exceeded the limit of %d MiB; the rest is not shown.\n", MaxOutput>>20))
	}
	return nil
}

func (r *outputRouter) getSink() output.Sink {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sink
}

func (r *outputRouter) Stream(name, text string) {
	if sink := r.reserveOutput(len(text)); sink != nil && text != "" {
		sink.Stream(name, r.demangle(text))
	}
}

func (r *outputRouter) Display(bundle output.Bundle) {
	size := 0
	for _, representation := range bundle.Data {
		text, _ := representation.(string)
		size += len(text)
	}
	if sink := r.reserveOutput(size); sink != nil {
		sink.Display(bundle)
	}
}

func (r *outputRouter) Update(bundle output.Bundle) { r.getSink().Update(bundle) }
func (r *outputRouter) Result(bundle output.Bundle) { r.getSink().Result(bundle) }
func (r *outputRouter) Clear(wait bool)             { r.getSink().Clear(wait) }

func (r *outputRouter) Input(ctx context.Context, prompt string) (string, error) {
	if sink := r.getSink(); sink != nil {
		return sink.Input(ctx, prompt)
	}
	return "", io.EOF
}

// RedirectOutput sends output to wrap(sink), where sink is the cell's, until restore is called.
// Redirected output does not count toward the cell's MaxOutput, and cells executed meanwhile do not
// change LastEngine.
func (s *Session) RedirectOutput(wrap func(output.Sink) output.Sink) (restore func()) {
	r := s.router
	r.mu.Lock()
	defer r.mu.Unlock()
	sink := r.sink
	outputBytes := r.outputBytes
	engine := s.lastEngine
	r.sink = wrap(sink)
	r.outputBytes = 0
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sink = sink
		r.outputBytes = outputBytes
		s.lastEngine = engine
	}
}
