package testcomm_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/kernel/client"
)

type badges = map[string]string

func TestTestFiles(t *testing.T) {
	e := newEditor(t, "a: x := 2")
	const name, source = "_tests/book/a_test.go", "func TestX(t *testing.T) { assert(x == 2) }\r\n"
	assert.Empty(t, e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "a"}).Source)
	assert.Equal(t, name, e.sendAndReceive(object{"type": "cell_set_tests", "cell_id": "a", "source": source}).Path)
	assert.Contains(t, e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "a"}).Source, "func TestX")
	e.requirePass("a", "a")

	// RunTests ignores the source field.
	assert.Equal(t, 1, e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "a", "source": ""}).Passed)
	assert.Equal(t, source, e.read(name))

	e.sendAndReceive(object{"type": "cell_set_tests", "cell_id": "a", "source": source + "func TestY(t *testing.T) {}"})
	state := e.sendAndReceive(object{"type": "notebook_get_state"})
	assert.Equal(t, badges{"a": "✓ 1/1 · stale"}, state.getBadges())
	assert.Equal(t, []string{"a"}, state.TestFiles)
	assert.Equal(t, 2, e.requirePass("a").Passed)

	e.sendAndReceive(object{"type": "cell_set_tests", "cell_id": "a", "source": ""})
	assert.NoFileExists(t, filepath.Join(e.dir, name))
	assert.Empty(t, e.getBadges())
}

func TestStateFollowsUnsavedEditsAndRestarts(t *testing.T) {
	e := newEditor(t, "a: x := 1", "t: func x_test() { assert(x == 2) }", "u: func u_test() {}")
	e.cell("a").Source = "x := 2" // never saved
	e.run("a", "t", "u")
	for range 2 {
		assert.Equal(t, badges{"t": "✓ 1/1", "u": "✓ 1/1"}, e.getBadges())
		e.cell("a").Source = "x := 3"
		assert.Equal(t, badges{"t": "✓ 1/1 · stale", "u": "✓ 1/1"}, e.getBadges())
		e.cell("a").Source = "x := 2 // undone"
		assert.Equal(t, badges{"t": "✓ 1/1", "u": "✓ 1/1"}, e.getBadges())
		assert.Equal(t, badges{"t": "✓ 1/1"}, e.sendAndReceive(object{"type": "notebook_get_state", "cells": e.cells[:2]}).getBadges())
		e.restart(e.path)
	}
	assert.Equal(t, badges{"t": "✓ 1/1 · stale", "u": "✓ 1/1"}, e.sendAndReceive(object{"type": "notebook_get_state"}).getBadges())
}

// subscribe opens a second comm. The returned function lists the states published since its last call.
func (e *editor) subscribe() func() []badges {
	e.Send(client.CommOpen("subscriber", testcomm.Target))
	call := e.Send(client.CommMessage("subscriber", object{"type": "notebook_get_state", "cells": e.cells}))
	seen := 1
	return func() (listPublished []badges) {
		_, err := e.IsComplete(e.t.Context(), "") // flushes all earlier messages
		require.NoError(e.t, err)
		replies := decodeReplies(e.t, call.Response())
		for _, state := range replies[seen:] {
			listPublished = append(listPublished, state.getBadges())
		}
		seen = len(replies)
		return listPublished
	}
}

func TestChangesArePublished(t *testing.T) {
	e := newEditor(t, "a: x := 2", "t: func x_test() { assert(x > 1) }", "z: z := 1")
	listPublished := e.subscribe()
	e.run("a", "t")
	assert.Equal(t, []badges{{"t": "✓ 1/1"}}, listPublished())
	e.run("z")
	assert.Empty(t, listPublished())
	e.EvaluateExpression(t, "x = 0")
	assert.Equal(t, []badges{{"t": "✓ 1/1 · stale"}}, listPublished())
	e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "t"})
	assert.Equal(t, []badges{{"t": "✗ 0/1"}}, listPublished())
	_, err := e.Do(t.Context(), client.ExecuteRequest{Code: "1", Deleted: []string{"t"}}.Request())
	require.NoError(t, err)
	assert.Equal(t, []badges{{}}, listPublished())
}

func TestStoredResultsArePublishedWhenInvalidated(t *testing.T) {
	e := newEditor(t, "a: x := 2", "t: func x_test() { assert(x == 2) }", "u: text, _ := os.ReadFile(\"in\")\nfunc u_test() { assert(len(text) == 0) }")
	e.run("a", "t", "u")
	e.restart(e.path)
	listPublished := e.subscribe()
	e.RunCells(t, jupytertest.ParseCells("a: x := 3")...)
	assert.Equal(t, []badges{{"t": "✓ 1/1 · stale", "u": "✓ 1/1"}}, listPublished())
	e.EvaluateExpression(t, "!echo 1 > in")
	assert.Equal(t, []badges{{"t": "✓ 1/1 · stale", "u": "✓ 1/1 · stale"}}, listPublished())
}

func TestClientSetsNotebookPath(t *testing.T) {
	e := newEditor(t, "a: x := 2")
	const source = "func TestX(t *testing.T) { assert(x == 2) }"
	e.write("_tests/book/a_test.go", source)
	e.restart("")
	e.run("a")
	fromRoot := filepath.Base(e.dir) + "/"
	assert.Equal(t, source, e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "a", "notebook": fromRoot + "book.ipynb"}).Source)
	e.requirePass("a")

	// A copy gets its own test files.
	e.write("copy.ipynb", e.read("book.ipynb"))
	assert.Equal(t, source, e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "a", "notebook": fromRoot + "copy.ipynb"}).Source)
	e.sendAndReceive(object{"type": "cell_set_tests", "cell_id": "a", "source": ""})
	assert.Equal(t, source, e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "a", "notebook": e.path}).Source)

	// A rename moves the test files, except in a RunTests request.
	require.NoError(t, os.Mkdir(filepath.Join(e.dir, "sub"), 0o700))
	require.NoError(t, os.Rename(e.path, filepath.Join(e.dir, "sub", "new.ipynb")))
	e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "a", "notebook": fromRoot + "sub/new.ipynb"})
	assert.Equal(t, source, e.read("_tests/book/a_test.go"))
	assert.Equal(t, badges{"a": "✓ 1/1 · stale"}, e.getBadges())
	assert.Equal(t, source, e.read("sub/_tests/new/a_test.go"))
	assert.NoDirExists(t, filepath.Join(e.dir, "_tests/book"))
}
