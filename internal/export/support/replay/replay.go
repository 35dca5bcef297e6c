// Package replay gives each test the values that its cell read, by running the cells up to it.
package replay

import (
	"os"
	"reflect"
	"runtime/debug"
	"testing"

	"gotestcell/internal/export/support/notebook"
)

// Notebook replays cells for tests. It continues from the previous test's cell if that test was
// earlier and read-only, and otherwise restarts from the first cell.
type Notebook struct {
	// Reset gives the variables the values that they have before the first cell.
	Reset func()
	// Cells are the statements, by the position of their cell.
	Cells []func()
	// LibraryVariables points to the variables of other packages that cells or tests may write.
	LibraryVariables []any

	// resetProcess restores the state that the process had before the first cell.
	resetProcess func()
	// next is the position of the next cell to run, or 0 if a test may have modified the variables.
	next int
}

// discard stays open, since a cell may keep os.Stdout.
var discard, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)

// Read prepares for a test of a cell that changes no variable. The test defers the result, which
// makes a panic fail it alone. An example has no t.
func (n *Notebook) Read(t testing.TB, cell int) func() { return n.prepare(t, cell, cell+1, nil) }

// Change is like Read for a test that may modify variables. It also runs setupFuncs.
func (n *Notebook) Change(t testing.TB, cell int, setupFuncs ...func()) func() {
	return n.prepare(t, cell, 0, setupFuncs)
}

func (n *Notebook) prepare(t testing.TB, cell, next int, setupFuncs []func()) func() {
	failOnPanic := func() {
		if cause := recover(); cause != nil {
			t.Fatalf("panic: %v\n%s", cause, debug.Stack())
		}
	}
	if t != nil {
		defer failOnPanic()
	}
	n.runCells(cell)
	restoreProcess := notebook.SaveProcess(n.LibraryVariables...)
	endTest := restoreProcess
	if t != nil {
		t.Cleanup(restoreProcess) // parallel subtests outlive the deferred call
		endTest = failOnPanic
	}
	defer redirectStdout(discard)()
	for _, statements := range setupFuncs {
		statements()
	}
	n.next = next
	if b, ok := t.(*testing.B); ok {
		b.ResetTimer()
	}
	return endTest
}

// runCells runs the cells up to the position lastCell.
func (n *Notebook) runCells(lastCell int) {
	defer redirectStdout(discard)()
	if n.resetProcess == nil {
		n.resetProcess = notebook.SaveProcess(n.LibraryVariables...)
	}
	from := n.next
	n.next = 0
	if from == 0 || from > lastCell+1 {
		from = 1
		n.resetProcess()
		n.Reset()
	}
	for ; from <= lastCell; from++ {
		notebook.Enter(from)
		if from < len(n.Cells) && n.Cells[from] != nil {
			n.Cells[from]()
		}
	}
}

// Zero gives variables their zero values.
func Zero(pointers ...any) {
	for _, pointer := range pointers {
		reflect.ValueOf(pointer).Elem().SetZero()
	}
}

func redirectStdout(to *os.File) (undo func()) {
	old := os.Stdout
	os.Stdout = to
	return func() { os.Stdout = old }
}
