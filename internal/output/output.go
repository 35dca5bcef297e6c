// Package output defines the output of a running cell, independently of the front end.
package output

import (
	"context"
	"io"
)

// The names of the streams.
const (
	Stdout = "stdout"
	Stderr = "stderr"
	// Progress has whole lines about a slow build or download. They are not part of the cell's saved output.
	Progress = "progress"
)

// Bundle is one value in several representations. Data is keyed by MIME type, and uses Jupyter's
// encoding: text as a string, binary data as a base64 string, JSON as a value.
type Bundle struct {
	Data     map[string]any `json:"data"`
	Metadata map[string]any `json:"metadata,omitempty"`
	// TableText is the value as an aligned table, if it has one and text/plain is a single line. A front end that
	// cannot show HTML may prefer it.
	TableText string `json:"table_text,omitempty"`
	// ID identifies a display so that Update can replace it later.
	ID string `json:"id,omitempty"`
	// IsRedrawOnly is true for an update that only keeps an earlier output current. A front end that cannot
	// redraw that output omits it.
	IsRedrawOnly bool `json:"-"`
}

// Text returns a bundle that has only a text/plain representation.
func Text(plain string) Bundle {
	return Bundle{Data: map[string]any{"text/plain": plain}}
}

// Plain returns the bundle's text/plain representation.
func (b Bundle) Plain() string {
	plain, _ := b.Data["text/plain"].(string)
	return plain
}

// Sink receives a cell's output. It is safe for concurrent use, and remains usable after the cell has
// finished, because its goroutines may continue to print.
type Sink interface {
	// Stream writes text, which consists of complete UTF-8 sequences, to the stream name.
	Stream(name, text string)
	Display(Bundle)
	// Update replaces the earlier display with the same ID, in any cell.
	Update(Bundle)
	Result(Bundle)
	Clear(wait bool)
	// Input prompts the user, and returns one line without its newline. It returns io.EOF if the
	// client does not allow prompts.
	Input(ctx context.Context, prompt string) (string, error)
}

// Error is the failure of a cell, formatted for display.
type Error struct {
	Name      string
	Value     string
	Traceback []string
}

func (e *Error) Error() string { return e.Name + ": " + e.Value }

// Writer returns a writer to one of the sink's streams.
func Writer(sink Sink, name string) io.Writer { return streamWriter{sink, name} }

type streamWriter struct {
	sink Sink
	name string
}

func (w streamWriter) Write(text []byte) (int, error) {
	w.sink.Stream(w.name, string(text))
	return len(text), nil
}
