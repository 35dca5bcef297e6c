package nbexec_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
)

const parametersCell = `type level uint8
type window struct{ From, To int }
const fixed = 1
var (
	text, ok, small, big, month = "", false, int8(0), uint64(0), 1
	ratio, wave, grade          = float32(0), 0i, level(0)
	wait, day, severity         = time.Second, time.Time{}, slog.LevelInfo
	names, weights, span        = []string{"a", "b"}, map[string]int{"old": 1}, window{1, 2}
	json, reflect               = 1, 2
)
func double() int { return 2 * month }`

const reportCell = `line := fmt.Sprintln(text, ok, small, big, double(), ratio, wave, grade, wait, day, severity, names, weights, span, outside)
os.WriteFile("printed.txt", []byte(line), 0o600)`

func recordNotebook(t *testing.T, parameters map[string]string) (printed string, err error) {
	dir := t.TempDir()
	data, err := json.Marshal(map[string]any{"nbformat": 4, "cells": []map[string]any{
		{"cell_type": "code", "source": "outside := 7"},
		{"cell_type": "code", "source": parametersCell, "metadata": map[string]any{"tags": []string{"parameters"}}},
		{"cell_type": "code", "source": reportCell},
	}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "book.ipynb"), data, 0o600))
	file, err := nbexec.Read(filepath.Join(dir, "book.ipynb"))
	require.NoError(t, err)
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	err = nbexec.Record(t.Context(), file, nbexec.Options{Options: session.Options{Toolchain: tools, Engine: session.Auto}, Parameters: parameters})
	line, _ := os.ReadFile(filepath.Join(dir, "printed.txt"))
	return string(line), err
}

func TestParametersAreParsedByType(t *testing.T) {
	printed, err := recordNotebook(t, map[string]string{
		"text": "\"; panic(1); `\n%env", "ok": "True", "small": "-128", "big": "0xffff_ffff_ffff_ffff", "month": "09",
		"ratio": "0.1", "wave": "1+2i", "grade": "255", "wait": "1h30m", "day": "2026-01-31", "severity": "WARN",
		"names": `["x"]`, "weights": `{"new": 2}`, "span": `{"To": 9}`,
	})
	require.NoError(t, err)
	assert.Equal(t, "\"; panic(1); `\n%env true -128 18446744073709551615 18 0.1 (1+2i) 255 1h30m0s 2026-01-31 00:00:00 +0000 UTC WARN [x] map[new:2] {0 9} 7\n", printed)
}

func TestInvalidParametersAreAllReported(t *testing.T) {
	printed, err := recordNotebook(t, map[string]string{
		"ok": "maybe", "small": "128", "big": "-1", "month": "double()", "ratio": "1e39", "grade": "256", "wait": "5", "day": "01/02/2026",
		"names": "a,b", "weights": `{"a": "b"}`, "span": `{"Too": 9}`, "fixed": "2", "outside": "1", "txet": "",
	})
	assert.Empty(t, printed)
	for _, expected := range []string{
		`"maybe" is not a valid bool`, `"128" is not a valid int8: value out of range`, `"-1" is not a valid uint64: value out of range`, `"double()" is not a valid int`,
		`"1e39" is not a valid float32: value out of range`, `"256" is not a valid level`, `"5" is not a valid time.Duration`, `is not a valid time.Time: expected a time such as`,
		`"a,b" is not a valid []string`, "cannot unmarshal string", `unknown field "Too"`, "fixed: it is a const",
		`unknown parameter "outside"`, "did you mean text?",
	} {
		assert.ErrorContains(t, err, expected)
	}
}
