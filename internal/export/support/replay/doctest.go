package replay

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"gotestcell/internal/export/support/notebook"
	"gotestcell/internal/worker/render"
	"gotestcell/testrunner/doctext"
)

// Doctest checks the >>> steps of a doc comment.
type Doctest struct {
	t      *testing.T
	stdout *os.File
	values []any
}

// NewDoctest redirects standard output until the test ends.
func NewDoctest(t *testing.T) *Doctest {
	file, err := os.CreateTemp(t.TempDir(), "stdout")
	notebook.Must(err)
	undo := redirectStdout(file)
	t.Cleanup(func() {
		undo()
		notebook.Must(file.Close())
	})
	return &Doctest{t: t, stdout: file}
}

// SetActual records the result of a step.
func (d *Doctest) SetActual(values ...any) { d.values = values }

// Expect ends a step. Its result may be written as a cell shows it, or as fmt prints it.
func (d *Doctest) Expect(expected string) {
	d.t.Helper()
	printed, err := os.ReadFile(d.stdout.Name())
	notebook.Must(err)
	notebook.Must(d.stdout.Truncate(0))
	_, err = d.stdout.Seek(0, io.SeekStart)
	notebook.Must(err)
	if last := len(d.values) - 1; last > 0 && d.values[last] == nil {
		d.values = d.values[:last]
	}
	var shown []string
	for _, value := range d.values {
		shown = append(shown, render.Text(value))
	}
	forms := []string{strings.Join(shown, ", "), fmt.Sprintln(d.values...)}
	d.values = nil
	for _, form := range forms {
		if doctext.Equal(string(printed)+"\n"+form, expected) {
			return
		}
	}
	d.t.Errorf("got:\n%s%s\nwant:\n%s", printed, forms[0], expected)
}
