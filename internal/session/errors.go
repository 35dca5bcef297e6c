package session

import (
	"errors"
	"fmt"
	"go/scanner"
	"regexp"
	"strconv"
	"strings"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

const (
	maxErrors = 10
	maxFrames = 30
	// maxQuotedBytes is the length above which a quoted source line is truncated.
	maxQuotedBytes = 200
)

// FormatCompileError formats an error of the parser or the type checker. It returns nil if err is nil.
func (s *Session) FormatCompileError(err error) error {
	var list scanner.ErrorList
	if !errors.As(err, &list) {
		return err
	}
	var messages []string
	for _, e := range list[:min(len(list), maxErrors)] {
		messages = append(messages, e.Error())
	}
	if len(list) > maxErrors {
		messages = append(messages, fmt.Sprintf("and %d more errors", len(list)-maxErrors))
	}
	return s.NewError("compile error", messages...)
}

var positionPattern = regexp.MustCompile(`^(` + cellFilePattern.String() + `):(\d+)(?::(\d+))?`)

// NewError returns an error with this name. Each message that starts with a position in a cell is
// followed by that source line.
func (s *Session) NewError(name string, messages ...string) *output.Error {
	e := &output.Error{Name: name, Value: s.Demangle(messages[0])}
	for _, message := range messages {
		e.Traceback = append(e.Traceback, s.Demangle(message))
		if match := positionPattern.FindStringSubmatch(message); match != nil {
			line, _ := strconv.Atoi(match[2])
			column, _ := strconv.Atoi(match[3])
			e.Traceback = append(e.Traceback, s.quoteLine(match[1], line, column)...)
		}
	}
	return e
}

// GetSourceLine returns the text of a 1-based line of the cell with this file name.
func (s *Session) GetSourceLine(file string, line int) (string, bool) {
	source, _ := s.router.lookupSource(file)
	for text := range strings.Lines(source.text) {
		line--
		if line == 0 {
			return strings.TrimSuffix(text, "\n"), true
		}
	}
	return "", false
}

// quoteLine formats a source line, with a caret under column unless that is 0.
func (s *Session) quoteLine(file string, line, column int) []string {
	text, ok := s.GetSourceLine(file, line)
	if !ok {
		return nil
	}
	before := text[:min(max(column-1, 0), len(text))]
	if len(text) > maxQuotedBytes {
		from := max(len(before)-maxQuotedBytes/2, 0)
		text = "…" + strings.ToValidUTF8(text[from:min(from+maxQuotedBytes, len(text))], "") + "…"
		before = "…" + strings.ToValidUTF8(before[from:], "")
	}
	quoted := []string{fmt.Sprintf("%5d | %s", line, text)}
	if column > 0 {
		indent := strings.Map(func(r rune) rune {
			if r == '\t' {
				return r
			}
			return ' '
		}, before)
		quoted = append(quoted, "      | "+indent+"^")
	}
	return quoted
}

func (s *Session) newRunError(outcome wire.Outcome) error {
	fault := *outcome.Fault
	if outcome.Abandoned {
		fault.Message = "a library call could not be stopped, and was abandoned; the rest of the cell will not run"
	}
	return s.NewFaultError(&fault)
}

const timeoutErrorName = "timeout"

func (s *Session) newTimeoutError(frames []wire.Frame) *output.Error {
	err := s.NewError(timeoutErrorName, fmt.Sprintf("the cell timed out after %v", s.options.RunTimeout))
	err.Traceback = append(err.Traceback, s.FormatTraceback(frames)...)
	return err
}

// IsTimeout reports whether err is the error of a cell that exceeded Options.RunTimeout.
func IsTimeout(err error) bool {
	cellErr, ok := errors.AsType[*output.Error](err)
	return ok && cellErr.Name == timeoutErrorName
}

// NewFaultError formats fault with its stack trace, innermost frame first.
func (s *Session) NewFaultError(fault *wire.Fault) *output.Error {
	e := &output.Error{Name: string(fault.Kind), Value: s.Demangle(fault.Message)}
	switch {
	case fault.Kind == wire.Exit:
		e.Traceback = []string{e.Value}
	case fault.Kind == wire.Interrupted && e.Value == "":
		e.Value = "the cell was stopped, and the variables are kept"
		fallthrough
	default:
		e.Traceback = []string{e.Error()}
	}
	e.Traceback = append(e.Traceback, s.FormatTraceback(fault.Frames)...)
	return e
}
