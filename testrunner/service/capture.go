package service

import (
	"context"
	"io"
	"regexp"
	"strings"
	"sync"

	"gotestcell/internal/output"
)

// maxOutputBytes is the number of trailing bytes of a cell's output that are stored.
const maxOutputBytes = 64 << 10

var (
	benchmarkLine = regexp.MustCompile(`(?m)^Benchmark\S* *\t *\d+\t`)
	// noticePattern matches the kernel's progress messages and warnings, which are not the cell's output.
	noticePattern = regexp.MustCompile(`^(fuzz: Fuzz\S*: elapsed: |Warning: test results )`)
)

// captureSink is a sink that records a cell's text output. It discards displays, which a test report cannot
// show.
type captureSink struct {
	progress io.Writer

	mu         sync.Mutex
	text       []byte
	truncated  bool
	benchmarks strings.Builder
}

func (c *captureSink) Stream(name, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case name == output.Progress, name == output.Stderr && noticePattern.MatchString(text):
		_, _ = io.WriteString(c.progress, text)
	case name == output.Stdout && strings.Contains(text, "Benchmark") && benchmarkLine.MatchString(text):
		c.benchmarks.WriteString(text)
	default:
		c.text = append(c.text, text...)
		if len(c.text) > 2*maxOutputBytes {
			c.text = append(c.text[:0], c.text[len(c.text)-maxOutputBytes:]...)
			c.truncated = true
		}
	}
}

func (c *captureSink) getOutput() (printed, benchmarks string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	printed = string(c.text)
	if c.truncated {
		printed = "… (earlier output is omitted) …\n" + printed
	}
	return strings.ToValidUTF8(printed, "\uFFFD"), c.benchmarks.String()
}

func (*captureSink) Display(output.Bundle) {}
func (*captureSink) Update(output.Bundle)  {}
func (*captureSink) Result(output.Bundle)  {}
func (*captureSink) Clear(bool)            {}

func (*captureSink) Input(context.Context, string) (string, error) { return "", io.EOF }
