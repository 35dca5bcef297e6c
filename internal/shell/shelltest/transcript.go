package shelltest

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// RunTranscripts runs the files that match pattern. In them, "=== name" starts a notebook and "---"
// a cell, optionally followed by the cell's id. A cell must succeed unless it expects an error.
// These directives, in which \n is a line break, add expectations:
//
//	#> result TEXT     the result is exactly TEXT; "#> noresult" expects none
//	#> stdout TEXT     standard output is TEXT, ignoring trailing line breaks
//	#> shows TEXT      the output contains TEXT; "#> hides TEXT" is the negation
//	#> error TEXT      the cell fails, and its output contains TEXT outside quoted source lines
//	#> mime TYPE       a bundle has this MIME type
//	#> interrupt TEXT  the cell is interrupted when TEXT is printed. TEXT defaults to "started"
//	                   if the code contains that word; otherwise the interrupt comes after 2 s.
//	#> stdin TEXT      a prompt is answered with TEXT
//
// A notebook that uses a synchronization function of prelude.txt gets that file as cell 0.
func RunTranscripts(t *testing.T, pattern string, configure ...func(*shell.Options)) {
	runTranscriptFiles(t, pattern, func(t *testing.T) *Notebook { return New(t, configure...) })
}

// RunInstrumentedTranscripts is RunTranscripts with the hooks of the debugger, which must not change a
// result. If alternates is true, only every second cell has them. Otherwise the traced copies run,
// and the stop of each panic is resumed immediately.
func RunInstrumentedTranscripts(t *testing.T, pattern string, alternates bool) {
	mode := session.DebugMode{IsInstrumented: true, OnEvent: func(worker *workerclient.Client, event wire.DebugEvent) {
		if event.Reason != "" {
			go worker.Resume(wire.ResumeRequest{StopID: event.StopID})
		}
	}}
	mode.StopsOnPanic = !alternates
	runTranscriptFiles(t, pattern, func(t *testing.T) *Notebook {
		n := New(t)
		n.beforeCell = func() {
			if alternates && n.count%2 == 1 {
				n.Session.SetDebugMode(session.DebugMode{})
			} else {
				n.Session.SetDebugMode(mode)
			}
		}
		return n
	})
}

func runTranscriptFiles(t *testing.T, pattern string, newNotebook func(*testing.T) *Notebook) {
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, notebook := range notebookStart.Split(string(text), -1)[1:] {
			name, cells, _ := strings.Cut(notebook, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txt")+"/"+name, func(t *testing.T) {
				t.Parallel()
				n := newNotebook(t)
				if preludeUsePattern.MatchString(cells) {
					require.NoError(t, n.Execute(t.Context(), shell.Request{Code: prelude, Sink: &recorder{}}))
				}
				for _, cell := range cellStart.Split(cells, -1)[1:] {
					n.runTranscriptCell(t, cell)
					if t.Failed() {
						return
					}
				}
			})
		}
	}
}

//go:embed prelude.txt
var prelude string

var (
	notebookStart     = regexp.MustCompile(`(?m)^=== `)
	cellStart         = regexp.MustCompile(`(?m)^---`)
	directivePattern  = regexp.MustCompile(`\n#> (\w+) ?(.*)`)
	quotedLinePattern = regexp.MustCompile(`(?m)^ *\d+ \| .*$`)
	preludeUsePattern = regexp.MustCompile(`\b(waitForGoroutine|waitForExit|interruptAt|fireTimer)\(`)
)

// runTranscriptCell runs the text after a "---", and checks its directives.
func (n *Notebook) runTranscriptCell(t *testing.T, cell string) {
	id, code, _ := strings.Cut(strings.TrimRight(directivePattern.ReplaceAllString(cell, ""), "\n"), "\n")
	directives := directivePattern.FindAllStringSubmatch(cell, -1)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	sink := &recorder{}
	expectsError := false
	for _, directive := range directives {
		argument := directive[2]
		switch directive[1] {
		case "stdin":
			sink.input = append(sink.input, argument)
		case "interrupt":
			expectsError = true
			sink.interrupt = cancel
			sink.interruptTrigger = cmp.Or(argument, "started")
			if argument == "" && !strings.Contains(code, "started") {
				defer time.AfterFunc(2*time.Second, cancel).Stop()
			}
		case "error":
			expectsError = true
		}
	}
	reply := n.sendTo(ctx, shell.Request{Code: code, ID: strings.TrimSpace(id)}, sink)
	description := fmt.Sprintf("cell %d:\n%s\noutput:\n%.3000s", n.count, code, reply.Text)
	require.Equal(t, expectsError, reply.Err != nil, description)
	for _, directive := range directives {
		expected := strings.ReplaceAll(directive[2], `\n`, "\n")
		switch name := directive[1]; name {
		case "result", "noresult":
			assert.Equal(t, expected, reply.Value, description)
		case "stdout":
			assert.Equal(t, expected, strings.TrimRight(reply.Stdout, "\n"), description)
		case "shows", "hides":
			assert.Equal(t, name == "shows", strings.Contains(reply.Text, expected), "%s, in %s", directive[0], description)
		case "error":
			assert.Contains(t, quotedLinePattern.ReplaceAllString(reply.Text, ""), expected, description)
		case "mime":
			assert.True(t, slices.ContainsFunc(reply.Bundles, func(b output.Bundle) bool { return b.Data[expected] != nil }), description)
		case "interrupt":
			assert.Equal(t, "interrupted", reply.Err.Name, description)
			assert.ErrorIs(t, ctx.Err(), context.Canceled, "the interrupt was never triggered in %s", description)
		case "stdin":
		default:
			t.Fatalf("unknown directive %q", name)
		}
	}
	assert.NotContains(t, reply.Text, "ᐧ", "the output contains a mangled name")
}
