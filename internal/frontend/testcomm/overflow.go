package testcomm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"gotestcell/internal/output"
)

// JupyterLab copies a cell's whole text for each line that it appends, so its time is quadratic. These
// limits keep that below about a second.
const (
	maxHeadLines = 10_000
	maxHeadBytes = 1 << 20

	maxTailLines    = 20
	maxTailBytes    = 4 << 10
	refreshInterval = 250 * time.Millisecond
)

// overflowSink forwards the head of a cell's stream text. Past that, it writes all of the text to a
// file, and updates one display with the file's path and the last lines.
type overflowSink struct {
	output.Sink
	// getTempDir returns the directory of the file, which is removed with the kernel.
	getTempDir func() (string, error)

	mu        sync.Mutex // guards the fields below
	lineCount int
	// unwritten is the text that is not in the file yet.
	unwritten []byte
	tail      []byte
	// displayID is empty until the text overflows.
	displayID string
	path      string
	writeErr  error
	// timer is non-nil while a refresh is scheduled.
	timer *time.Timer
}

// Stream implements output.Sink.
func (s *overflowSink) Stream(name, text string) {
	if name == output.Progress {
		s.Sink.Stream(name, text)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	headLength := s.measureHead(text)
	s.lineCount += strings.Count(text, "\n")
	s.unwritten = append(s.unwritten, text...)
	if headLength > 0 {
		s.Sink.Stream(name, text[:headLength])
	}
	if headLength == len(text) {
		return
	}
	s.tail = trimToTail(append(s.tail, text[headLength:]...))
	if s.displayID == "" {
		s.displayID = uuid.NewString()
		s.writeFile()
		s.Display(s.renderTail())
	}
	if len(s.unwritten) > maxHeadBytes {
		s.writeFile()
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(refreshInterval, func() { s.refresh() })
	}
}

// measureHead returns the length of the whole lines at the start of text that are within the limits.
func (s *overflowSink) measureHead(text string) (length int) {
	if s.displayID != "" {
		return 0
	}
	lineCount := s.lineCount
	for line := range strings.Lines(text) {
		if lineCount == maxHeadLines || len(s.unwritten)+length+len(line) > maxHeadBytes {
			break
		}
		lineCount++
		length += len(line)
	}
	return length
}

func trimToTail(text []byte) []byte {
	text = text[max(0, len(text)-maxTailBytes):]
	for range bytes.Count(text, []byte("\n")) - maxTailLines {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text
}

// Clear implements output.Sink. The cleared text no longer counts toward the limits.
func (s *overflowSink) Clear(wait bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lineCount = 0
	s.unwritten = nil
	s.tail = nil
	s.displayID = ""
	if s.path != "" {
		_ = os.Remove(s.path) // the user may have moved it
	}
	s.path = ""
	s.Sink.Clear(wait)
}

// refresh brings the file and the display up to date. It returns the file's path, or "".
func (s *overflowSink) refresh() (path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil && s.displayID != "" {
		s.writeFile()
		s.Update(s.renderTail())
	}
	s.timer = nil
	return s.path
}

// writeFile opens the file for each write, since goroutines may print at any time after the cell's end.
func (s *overflowSink) writeFile() {
	text := s.unwritten
	s.unwritten = s.unwritten[:0]
	var file *os.File
	switch {
	case s.writeErr != nil:
	case s.path == "":
		file, s.writeErr = s.createFile()
	default:
		file, s.writeErr = os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	if s.writeErr == nil {
		s.path = file.Name()
		_, err := file.Write(text)
		s.writeErr = errors.Join(err, file.Close())
	}
}

func (s *overflowSink) createFile() (*os.File, error) {
	dir, err := s.getTempDir()
	if err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "output-*.txt")
}

func (s *overflowSink) renderTail() output.Bundle {
	location := "Until the kernel exits, all of it is in " + s.path
	if s.writeErr != nil {
		location = "It could not be saved: " + s.writeErr.Error()
	}
	tail := strings.ToValidUTF8(string(s.tail), "")
	bundle := output.Text(fmt.Sprintf("… The output has %d lines, and these are the last. %s\n%s", s.lineCount, location, tail))
	bundle.ID = s.displayID
	return bundle
}
