package testcomm_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/testcomm"
)

func TestEditsAboveInvalidateLiveResults(t *testing.T) {
	e := newEditor(t, "a: x := 2", "b: y := 1", "t: func x_test() { assert(x == 2) }")
	passingBadges := badges{"t": "✓ 1/1"}
	stale := badges{"t": "✓ 1/1 · stale"}
	e.run("a", "b", "t")
	original := slices.Clone(e.cells)
	assert.Equal(t, passingBadges, e.getBadges())

	e.cell("b").Source = "x = 3"
	assert.Equal(t, stale, e.getBadges(), "an edited cell writes x")
	e.cells = slices.Insert(slices.Clone(original), 1, testcomm.EditorCell{ID: "new", Source: "x++"})
	assert.Equal(t, stale, e.getBadges(), "an inserted cell writes x")
	e.cells = []testcomm.EditorCell{original[1], original[2], original[0]}
	assert.Equal(t, stale, e.getBadges(), "x is declared below")
	e.cells = []testcomm.EditorCell{original[0], original[2], original[1]}
	assert.Equal(t, passingBadges, e.getBadges(), "an unrelated cell moved")

	e.cells = slices.Clone(original)
	e.cell("b").Source = "y := x"
	e.run("b")
	assert.Equal(t, passingBadges, e.getBadges(), "a cell that only reads x has run")
}

func TestTestsFollowTheNotebook(t *testing.T) {
	e := newEditor(t, "a: x := 2")
	const source = "func TestX(t *testing.T) { assert(x == 2) }"
	e.write("_tests/book/a_test.go", source)
	e.requirePass("a", "a")

	e.write("copy.ipynb", e.read("book.ipynb"))
	e.restart(filepath.Join(e.dir, "copy.ipynb"))
	assert.Equal(t, badges{"a": "✓ 1/1"}, e.getBadges())
	assert.Equal(t, source, e.read("_tests/copy/a_test.go"))
	assert.Equal(t, source, e.read("_tests/book/a_test.go"))

	e.write("unrelated.ipynb", e.read("book.ipynb"))
	e.restart(filepath.Join(e.dir, "unrelated.ipynb"))
	e.sendAndReceive(object{"type": "notebook_get_state", "cells": []testcomm.EditorCell{{ID: "a", Source: "y := 1"}}})
	assert.NoDirExists(t, filepath.Join(e.dir, "_tests/unrelated"))

	require.NoError(t, os.Mkdir(filepath.Join(e.dir, "sub"), 0o700))
	require.NoError(t, os.Rename(e.path, filepath.Join(e.dir, "sub/moved.ipynb")))
	e.restart("")
	state := e.sendAndReceive(object{"type": "notebook_get_state", "notebook": "sub/moved.ipynb", "previous_notebook": "book.ipynb"})
	assert.Equal(t, badges{"a": "✓ 1/1"}, state.getBadges())
	assert.Equal(t, source, e.read("sub/_tests/moved/a_test.go"))
	assert.NoDirExists(t, filepath.Join(e.dir, "_tests/book"))
}

func TestTestcellWithoutTestsHasAResult(t *testing.T) {
	e := newEditor(t, "a: x := 2", "t: %%testcell\nassert(x == 2)")
	e.requirePass("t", "a", "t")
	e.cell("a").Source = "x := 3"
	assert.Equal(t, badges{"t": "✓ 1/1 · stale"}, e.getBadges())
	result := e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "t", "cells": e.cells})
	assert.Equal(t, 1, result.Failed, "%+v", result)
}
