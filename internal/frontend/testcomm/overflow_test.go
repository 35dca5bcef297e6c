package testcomm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
)

type screenSink struct {
	output.Sink
	streamed, displayed string
}

func (s *screenSink) Stream(_, text string)        { s.streamed += text }
func (s *screenSink) Display(bundle output.Bundle) { s.displayed = bundle.Plain() }
func (s *screenSink) Update(bundle output.Bundle)  { s.displayed = bundle.Plain() }
func (s *screenSink) Clear(bool)                   { *s = screenSink{} }

func formatNumberLines(from, to int) string {
	var text strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

func TestOverflowKeepsAllTextInAFile(t *testing.T) {
	screen := &screenSink{}
	tempDir := t.TempDir()
	sink := &overflowSink{Sink: screen, getTempDir: func() (string, error) { return tempDir, nil }}
	for from := 0; from < 300_000; from += 3000 {
		sink.Stream(output.Stdout, formatNumberLines(from, from+3000))
	}
	sink.refresh()

	assert.Equal(t, formatNumberLines(0, 10_000), screen.streamed)
	assert.Equal(t, "… The output has 300000 lines, and these are the last. Until the kernel exits, all of it is in "+sink.path+"\n"+formatNumberLines(299_980, 300_000), screen.displayed)
	assert.Equal(t, tempDir, filepath.Dir(sink.path))
	saved, err := os.ReadFile(sink.path)
	require.NoError(t, err)
	assert.Equal(t, formatNumberLines(0, 300_000), string(saved))

	path := sink.path
	sink.Clear(false)
	sink.Stream(output.Stdout, "next")
	assert.Equal(t, screenSink{streamed: "next"}, *screen)
	assert.NoFileExists(t, path)
}

func TestOverflowReportsAFailedWrite(t *testing.T) {
	screen := &screenSink{}
	sink := &overflowSink{Sink: screen, getTempDir: func() (string, error) { return os.DevNull, nil }}
	sink.Stream(output.Stdout, strings.Repeat("é", maxHeadBytes)+"end")
	sink.refresh()
	assert.Contains(t, screen.displayed, "could not be saved")
	assert.True(t, strings.HasSuffix(screen.displayed, "éend"))
}
