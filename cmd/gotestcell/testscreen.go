package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// screen serializes the output of notebooks that run in parallel. It streams the first unfinished notebook
// and buffers the later ones. On a terminal it draws a progress line below the output.
type screen struct {
	mu             sync.Mutex
	stdout, stderr *os.File
	panes          []*pane
	// activeIndex is the index of the pane whose output is streamed.
	activeIndex, finishedCount int
	isTerminal, progressDrawn  bool
}

// pane buffers the output and progress of one notebook.
type pane struct {
	*screen
	notebook string
	buffer   bytes.Buffer
	progress string
	done     bool
}

func newScreen(stdout, stderr *os.File, notebooks []string) *screen {
	s := &screen{stdout: stdout, stderr: stderr, isTerminal: term.IsTerminal(int(stderr.Fd())) && os.Getenv("TERM") != "dumb"}
	for _, notebook := range notebooks {
		s.panes = append(s.panes, &pane{screen: s, notebook: notebook})
	}
	return s
}

// applyUpdate calls change with s.mu held, flushes the panes up to the first unfinished one, and redraws the
// progress line.
func (s *screen) applyUpdate(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progressDrawn {
		fmt.Fprint(s.stderr, "\r\x1b[K")
	}
	change()
	for ; s.activeIndex < len(s.panes); s.activeIndex++ {
		_, _ = s.panes[s.activeIndex].buffer.WriteTo(s.stdout) // the exit status still reports the outcome
		if !s.panes[s.activeIndex].done {
			break
		}
	}
	s.progressDrawn = s.isTerminal && s.activeIndex < len(s.panes)
	if s.progressDrawn {
		fmt.Fprint(s.stderr, s.formatProgressLine())
	}
}

func (s *screen) formatProgressLine() string {
	line := fmt.Sprintf("[%d/%d]", s.finishedCount, len(s.panes))
	for _, p := range s.panes[s.activeIndex:] {
		if p.progress != "" {
			line += "  " + p.progress
		}
	}
	width, _, _ := term.GetSize(int(s.stderr.Fd()))
	var truncated strings.Builder
	usedWidth := 0
	for graphemes := uniseg.NewGraphemes(line); graphemes.Next(); {
		usedWidth += graphemes.Width()
		if width > 0 && usedWidth >= width { // a line that wraps could not be erased
			break
		}
		truncated.WriteString(graphemes.Str())
	}
	return truncated.String()
}

func (p *pane) Write(text []byte) (int, error) {
	if len(text) > 0 {
		p.applyUpdate(func() { p.buffer.Write(text) })
	}
	return len(text), nil
}

func (p *pane) setProgress(doneCount, total int) {
	p.applyUpdate(func() { p.progress = fmt.Sprintf("%s: %d of %d cells", filepath.Base(p.notebook), doneCount, total) })
}

func (p *pane) markDone() {
	p.applyUpdate(func() {
		p.progress = ""
		p.done = true
		p.finishedCount++
	})
}

// newNoticeWriter returns a writer that writes to standard error without buffering.
func (s *screen) newNoticeWriter() io.Writer { return noticeWriter{s} }

type noticeWriter struct{ *screen }

func (n noticeWriter) Write(text []byte) (byteCount int, err error) {
	n.applyUpdate(func() { byteCount, err = n.stderr.Write(text) })
	return byteCount, err
}
