package export_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/export"
	"gotestcell/internal/nbexec"
)

// The third cell can write scores but does not, so the saved output shows that %undo skipped it.
const undoNotebook = `{"nbformat": 4, "nbformat_minor": 4, "cells": [
{"cell_type": "code", "execution_count": 1, "source": "scores := []int{3, 1, 2}"},
{"cell_type": "code", "execution_count": 2, "source": "slices.Sort(scores)"},
{"cell_type": "code", "execution_count": 3, "source": "slices.Sort(scores[:2])"},
{"cell_type": "code", "execution_count": 4, "source": "%undo\nfmt.Println(scores)",
 "outputs": [{"output_type": "stream", "name": "stdout", "text": "Undid In[2]: scores.\n[3 1 2]\n"}]}]}`

func TestUndoFollowsSavedOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "book.ipynb")
	require.NoError(t, os.WriteFile(path, []byte(undoNotebook), 0o600))
	file, err := nbexec.Read(path)
	require.NoError(t, err)
	outputDir := t.TempDir()
	report, err := export.Export(t.Context(), file, export.Options{Options: newSessionOptions(t), Out: outputDir, Progress: io.Discard})
	require.NoError(t, err)
	assert.Equal(t, []string{"cell 2: a later cell reverts it, so it is left out", "cell 3: a later cell reverts it, so it is left out"}, report.Warnings)
	assert.NotContains(t, readSources(t, outputDir, "*.go"), "Sort")
}
