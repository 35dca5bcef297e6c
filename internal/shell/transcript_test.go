package shell_test

import (
	"flag"
	"testing"

	"gotestcell/internal/shell/shelltest"
)

var transcripts = flag.String("transcripts", "testdata/*.txt", "the files that TestTranscripts runs")

var instrumented = flag.String("instrumented", "testdata/debug_hooks.txt", "the files that TestInstrumentedTranscripts runs")

func TestInstrumentedTranscripts(t *testing.T) {
	t.Run("alternating", func(t *testing.T) { shelltest.RunInstrumentedTranscripts(t, *instrumented, true) })
	t.Run("traced", func(t *testing.T) { shelltest.RunInstrumentedTranscripts(t, *instrumented, false) })
}

func TestTranscripts(t *testing.T) { shelltest.RunTranscripts(t, *transcripts) }
