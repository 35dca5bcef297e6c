package export_test

import (
	"encoding/json"
	"fmt"
	"go/format"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"gotestcell/internal/export"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/testrunner"
)

func newSessionOptions(t *testing.T) session.Options {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	return session.Options{Toolchain: tools, Engine: session.Auto}
}

// extractArchive writes the files of archive. Those named "cell [id [tags]]" become the notebook
// book.ipynb, and those named "expected ..." are returned as the expected results.
func extractArchive(t *testing.T, archive *txtar.Archive) (*notebook.Notebook, map[string][]string) {
	dir := t.TempDir()
	expected := map[string][]string{}
	var cells []map[string]any
	for _, file := range archive.Files {
		switch words := strings.Fields(file.Name); words[0] {
		case "cell":
			words = append(words, fmt.Sprint("c", len(cells)+1))
			cells = append(cells, map[string]any{"cell_type": "code", "id": words[1], "source": string(file.Data), "metadata": map[string]any{"tags": words[2:]}})
		case "expected":
			expected[words[1]] = strings.Split(strings.TrimSpace(string(file.Data)), "\n")
		default:
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file.Name)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o600))
		}
	}
	text, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "cells": cells})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "book.ipynb"), text, 0o600))
	file, err := nbexec.Read(filepath.Join(dir, "book.ipynb"))
	require.NoError(t, err)
	return file, expected
}

func runGo(t *testing.T, dir string, args ...string) string {
	command := exec.CommandContext(t.Context(), "go", args...)
	var stderr strings.Builder
	command.Dir = dir
	command.Env = append(os.Environ(), "GOPROXY=off", "GOFLAGS=", "GOWORK=off")
	command.Stderr = &stderr
	out, err := command.Output()
	require.NoError(t, err, "go %s:\n%s%s\n%s", args, out, &stderr, readSources(t, dir, "*.go"))
	return string(out)
}

func readSources(t *testing.T, dir, pattern string) (sources string) {
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		if filepath.Ext(name) == ".go" {
			formatted, err := format.Source(text)
			require.NoError(t, err)
			assert.Equal(t, string(formatted), string(text))
		}
		sources += string(text)
	}
	return sources
}

// transcript records the standard output and results of the persistent cells.
type transcript struct {
	output.Sink
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Stream(name, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == output.Stdout {
		s.text.WriteString(text)
	}
}

func (s *transcript) Result(bundle output.Bundle) { s.Stream(output.Stdout, bundle.Plain()+"\n") }

func runNotebook(t *testing.T, file *notebook.Notebook) string {
	runner, err := nbexec.Open(file, newSessionOptions(t))
	require.NoError(t, err)
	defer runner.Close()
	var recorder notebook.Recorder
	shown := &transcript{Sink: recorder.Start(file.Cells[0], 1)}
	require.NoError(t, runner.Run(t.Context(), file.Cells, nbexec.Hooks{
		Start: func(cell *notebook.Cell, _ int) output.Sink {
			if strings.HasPrefix(cell.Source, "%%testcell\n") {
				return shown.Sink
			}
			return shown
		},
		Done: func(outcome nbexec.Outcome) error {
			require.False(t, outcome.Failed(), "%s: %v", nbexec.FormatCellName(outcome.Cell), outcome.Err)
			return nil
		},
	}))
	return regexp.MustCompile(`(?m)^(Wrote|Appended to|CPU times:|Wall time:) .*\n`).ReplaceAllString(shown.text.String(), "")
}

// Each archive's program must print the same as its notebook, unless the archive has a "expected output"
// file.
func TestArchives(t *testing.T) {
	names, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(name)
			require.NoError(t, err)
			file, expected := extractArchive(t, archive)
			out := filepath.Join(t.TempDir(), "out")
			report, err := export.Export(t.Context(), file, export.Options{Options: newSessionOptions(t), Out: out, Main: true, Progress: io.Discard})
			if expected["rejections"] != nil {
				require.ErrorAs(t, err, new(export.RejectionError))
				for _, line := range expected["rejections"] {
					assert.ErrorContains(t, err, line)
				}
				assert.NoDirExists(t, out)
				return
			}
			require.NoError(t, err)
			assert.Empty(t, report.Findings)
			assert.Equal(t, expected["warnings"], report.Warnings)
			code := readSources(t, out, "*.go") + readSources(t, out, "go.mod")
			for _, line := range expected["source"] {
				assert.Contains(t, code, line)
			}
			for _, line := range append(expected["absent"], "gotestcell") {
				assert.NotContains(t, code+readSources(t, out, "internal/*/*.go"), line)
			}
			if expected["tests"] != nil {
				testOutput := runGo(t, out, "test", "-v", "-count=2", "-shuffle=1", "-bench=.", "-benchtime=1x")
				for _, test := range expected["tests"] {
					assert.Contains(t, testOutput, test)
				}
			}
			if expected["output"] == nil {
				expected["output"] = []string{strings.TrimSuffix(runNotebook(t, file), "\n")}
			}
			assert.Equal(t, strings.Join(expected["output"], "\n"), strings.TrimSuffix(runGo(t, out, "run", "."), "\n"), code)
		})
	}
}

func TestExamples(t *testing.T) {
	paths, err := notebook.Find("../../examples")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			file, err := nbexec.Read(path)
			require.NoError(t, err)
			tests := 0
			for _, cell := range file.Cells {
				if nbexec.IsExecutable(cell) {
					if strings.HasPrefix(cell.Source, "%%testcell\n") {
						tests++
					}
					tests += len(testrunner.ScanCases(cell.Source))
				}
			}
			if tests == 0 {
				t.Skip("it has no tests")
			}
			out := t.TempDir()
			_, err = export.Export(t.Context(), file, export.Options{Options: newSessionOptions(t), Out: out, Progress: io.Discard})
			require.NoError(t, err)
			runGo(t, out, "vet", "./...")
			testOutput := runGo(t, out, "test", "-v", "-bench=.", "-benchtime=1x")
			assert.GreaterOrEqual(t, strings.Count(testOutput, "\n--- PASS")+strings.Count(testOutput, "ns/op"), tests, testOutput)
		})
	}
}
