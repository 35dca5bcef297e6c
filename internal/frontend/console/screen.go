package console

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"gotestcell/internal/output"
)

// The colors, as parameters of the terminal's SGR sequence.
const (
	red     = "31"
	green   = "32"
	yellow  = "33"
	blue    = "34"
	magenta = "35"
	cyan    = "36"
	gray    = "90"
)

// maxBufferedBytes limits the bytes of output that are buffered while a line is being edited.
const maxBufferedBytes = 1 << 20

// screen shows cells' output as text. It implements output.Sink.
type screen struct {
	interactive, useColor bool

	mu             sync.Mutex
	cellCtx        context.Context
	executionCount int
	// midLine is true if the last output did not end with a newline.
	midLine bool
	// lastDisplayID is the id of the last output if that was a one-line display, which can be redrawn.
	lastDisplayID string
	// pendingUpdate is the latest update of a display that cannot be redrawn. It is printed before any other output.
	pendingUpdate *output.Bundle
	// While a line is being edited, output is appended to buffer and passed to onBuffered.
	onBuffered func(buffered string)
	buffer     strings.Builder
}

func newScreen(interactive bool) *screen {
	return &screen{interactive: interactive, useColor: interactive && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s *screen) colorizeText(color, text string) string {
	if !s.useColor || color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

func (s *screen) beginCell(cellCtx context.Context, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cellCtx = cellCtx
	s.executionCount = count
	s.lastDisplayID = ""
}

func (s *screen) endCell(cellErr *output.Error, interrupted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushUpdate()
	s.cellCtx = nil
	s.lastDisplayID = ""
	if s.interactive {
		s.midLine = s.midLine || interrupted // the terminal has echoed ^C
		s.endLine()
	}
	if cellErr != nil {
		lines := append([]string{cellErr.Error()}, cellErr.Traceback...)
		if len(lines) > 1 {
			lines = lines[1:]
		}
		lines[0] = s.colorizeText(red, lines[0])
		fmt.Fprintln(os.Stderr, strings.Join(lines, "\n"))
	}
}

// bufferOutput buffers output until release is called.
func (s *screen) bufferOutput(onBuffered func(string)) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onBuffered = onBuffered
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		buffered := s.buffer.String()
		s.buffer.Reset()
		if len(buffered) > maxBufferedBytes {
			buffered += "\n(more output from the background was dropped)\n"
		}
		s.onBuffered = nil
		s.writeText(os.Stdout, buffered)
		s.endLine()
	}
}

func (s *screen) writeText(writer io.Writer, text string) {
	s.flushUpdate()
	switch {
	case text == "":
	case s.onBuffered == nil:
		s.lastDisplayID = ""
		if s.interactive || writer == os.Stdout {
			s.midLine = !strings.HasSuffix(text, "\n")
		}
		_, _ = io.WriteString(writer, text) // a closed pipe terminates the process with SIGPIPE
	case s.buffer.Len() <= maxBufferedBytes:
		s.buffer.WriteString(text)
		s.onBuffered(s.buffer.String())
	}
}

func (s *screen) endLine() {
	if s.midLine {
		s.writeText(os.Stdout, "\n")
	}
}

func (s *screen) printBundle(label string, bundle output.Bundle) {
	s.endLine()
	text := strings.TrimSuffix(cmp.Or(bundle.TableText, bundle.Plain()), "\n")
	oneLine := !strings.Contains(text, "\n")
	if label != "" && !oneLine {
		label += "\n"
	}
	s.writeText(os.Stdout, label+text+"\n")
	if oneLine && s.onBuffered == nil {
		s.lastDisplayID = bundle.ID
	}
}

func (s *screen) flushUpdate() {
	if update := s.pendingUpdate; update != nil {
		s.pendingUpdate = nil
		s.printBundle("", *update)
	}
}

func (s *screen) Stream(name, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name != output.Stdout {
		s.writeText(os.Stderr, text)
	} else {
		s.writeText(os.Stdout, text)
	}
}

func (s *screen) Display(bundle output.Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printBundle("", bundle)
}

func (s *screen) Update(bundle output.Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.interactive && s.lastDisplayID != "" && s.lastDisplayID == bundle.ID {
		s.writeText(os.Stdout, "\x1b[A\x1b[2K")
		s.midLine = false
		s.printBundle("", bundle)
		return
	}
	if bundle.IsRedrawOnly {
		return
	}
	if s.pendingUpdate != nil && s.pendingUpdate.ID != bundle.ID {
		s.flushUpdate()
	}
	s.pendingUpdate = &bundle
	if s.interactive && s.cellCtx != nil {
		s.flushUpdate()
	}
}

func (s *screen) Result(bundle output.Bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	label := ""
	if s.interactive {
		label = s.colorizeText(red, fmt.Sprintf("Out[%d]:", s.executionCount)) + " "
	}
	s.printBundle(label, bundle)
}

// Clear does nothing, because the screen also contains the output of earlier cells.
func (*screen) Clear(bool) {}

// Input reads a line from a separate handle of /dev/tty, so that the read can be canceled. It returns
// io.EOF if input is piped, because the pipe contains the cells.
func (s *screen) Input(ctx context.Context, prompt string) (string, error) {
	s.mu.Lock()
	cellCtx := s.cellCtx
	s.mu.Unlock()
	if !s.interactive || cellCtx == nil {
		return "", io.EOF
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return "", io.EOF
	}
	defer terminal.Close()
	for _, cancelCtx := range []context.Context{ctx, cellCtx} {
		defer context.AfterFunc(cancelCtx, func() { _ = terminal.SetReadDeadline(time.Now()) })()
	}
	s.Stream(output.Stdout, prompt)
	line, err := bufio.NewReader(terminal).ReadString('\n')
	if line == "" {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.midLine = err != nil
	s.lastDisplayID = ""
	return strings.TrimSuffix(line, "\n"), nil
}
