package magic

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"gotestcell/internal/output"
)

// teeSink copies the text of the output that it forwards to file.
type teeSink struct {
	output.Sink
	mu   sync.Mutex // guards the fields below
	file *os.File
	err  error
}

func (s *teeSink) Stream(name, text string) {
	if name != output.Progress {
		s.writeText(text)
	}
	s.Sink.Stream(name, text)
}

// getFullText returns the plain text of bundle. If that is only a placeholder for another text type, it
// returns the data of that type.
func getFullText(bundle output.Bundle) string {
	for mimeType, data := range bundle.Data {
		if text, ok := data.(string); ok && strings.HasPrefix(mimeType, "text/") && strings.HasPrefix(bundle.Plain(), "<"+mimeType+", ") {
			return text
		}
	}
	return bundle.Plain()
}

func (s *teeSink) Display(bundle output.Bundle) {
	s.writeText(getFullText(bundle) + "\n")
	s.Sink.Display(bundle)
}

func (s *teeSink) Result(bundle output.Bundle) {
	s.writeText(getFullText(bundle) + "\n")
	s.Sink.Result(bundle)
}

func (s *teeSink) writeText(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = s.file.WriteString(text)
	}
}

// closeFile returns the first error of a write or of the close.
func (s *teeSink) closeFile() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.err, s.file.Close())
}

func captureOutput(ctx context.Context, c *Call) error {
	target, err := parseFileTarget(c.Command)
	if err != nil {
		return err
	}
	file, err := target.openFile(ctx, c)
	if err != nil {
		return err
	}
	tee := &teeSink{file: file}
	restore := c.Session.RedirectOutput(func(sink output.Sink) output.Sink {
		tee.Sink = sink
		return tee
	})
	c.Host.Defer(func(_ context.Context, err error) error {
		restore()
		return cmp.Or(err, tee.closeFile())
	})
	return nil
}
