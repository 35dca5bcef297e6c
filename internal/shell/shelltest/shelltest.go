// Package shelltest runs notebooks on a real worker, for tests.
package shelltest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/toolchain"
)

// Toolchain is shared by all of a test binary's notebooks.
var Toolchain = sync.OnceValues(func() (*toolchain.Toolchain, error) {
	tools, err := toolchain.Open(toolchain.Options{})
	if err == nil {
		_, err = tools.EnsureWorker(context.Background(), io.Discard)
	}
	return tools, err
})

// Notebook is a shell in an empty directory.
type Notebook struct {
	*shell.Shell
	Dir   string
	t     testing.TB
	count int
	// beforeCell, if not nil, is called before each cell.
	beforeCell func()
}

// New starts a notebook that is closed at the end of the test.
func New(t testing.TB, configure ...func(*shell.Options)) *Notebook {
	t.Helper()
	tools, err := Toolchain()
	require.NoError(t, err)
	options := shell.Options{Options: session.Options{Toolchain: tools, Dir: t.TempDir(), Engine: session.Auto}}
	for _, apply := range configure {
		apply(&options)
	}
	shell, err := shell.NewShell(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, shell.Close()) })
	return &Notebook{Shell: shell, Dir: options.Dir, t: t}
}

// Send runs request, after setting its Count and Sink. Each element of input answers one prompt.
func (n *Notebook) Send(ctx context.Context, request shell.Request, input ...string) Reply {
	return n.sendTo(ctx, request, &recorder{input: input})
}

func (n *Notebook) sendTo(ctx context.Context, request shell.Request, sink *recorder) Reply {
	n.count++
	if n.beforeCell != nil {
		n.beforeCell()
	}
	request.Count = n.count
	request.Sink = sink
	err := n.Execute(ctx, request)
	sink.mu.Lock()
	defer sink.mu.Unlock()
	reply := sink.Reply
	if errors.As(err, &reply.Err) {
		reply.Text += reply.Err.Error() + "\n" + strings.Join(reply.Err.Traceback, "\n") + "\n"
	}
	return reply
}

// Run runs a cell.
func (n *Notebook) Run(code string) Reply { return n.Send(n.t.Context(), shell.Request{Code: code}) }

// Must runs a cell and fails the test on an error.
func (n *Notebook) Must(code string) Reply {
	n.t.Helper()
	reply := n.Run(code)
	require.Nil(n.t, reply.Err, "%s\n%s", code, reply.Text)
	return reply
}

// Reply is the output of a cell.
type Reply struct {
	Err *output.Error
	// Value is the plain form of the result, or empty.
	Value  string
	Stdout string
	// Text has the streams, the plain form of every bundle, and the error.
	Text    string
	Bundles []output.Bundle
}

type recorder struct {
	mu sync.Mutex
	Reply
	text, stdout strings.Builder
	input        []string
	// interrupt, if not nil, is called when the output contains interruptTrigger.
	interrupt        func()
	interruptTrigger string
}

func (r *recorder) Stream(name, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text.WriteString(text)
	if name == output.Stdout {
		r.stdout.WriteString(text)
	}
	if r.interrupt != nil && strings.Contains(text, r.interruptTrigger) {
		r.interrupt()
	}
	r.Text = r.text.String()
	r.Stdout = r.stdout.String()
}

func (r *recorder) Display(bundle output.Bundle) {
	r.Stream(output.Stderr, bundle.Plain()+"\n")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Bundles = append(r.Bundles, bundle)
}

func (r *recorder) Result(bundle output.Bundle) {
	r.Display(bundle)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Value = bundle.Plain()
}

func (r *recorder) Update(bundle output.Bundle) { r.Display(bundle) }
func (r *recorder) Clear(bool)                  {}

func (r *recorder) Input(context.Context, string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.input) == 0 {
		return "", io.EOF
	}
	line := r.input[0]
	r.input = r.input[1:]
	return line, nil
}
