package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gotestcell": main}) }

// inheritedEnvPattern matches the environment variables that locate the Go toolchain and the build caches.
var inheritedEnvPattern = regexp.MustCompile(`^(HOME|XDG_CACHE_HOME|CC|GO[A-Z_]*|CGO_\w+)=`)

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			for _, entry := range os.Environ() {
				if inheritedEnvPattern.MatchString(entry) {
					env.Vars = append(env.Vars, entry)
				}
			}
			env.Setenv("GOPROXY", "off")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"notebook": writeNotebook, "await": waitForFile, "status": checkStatus},
	})
}

// writeNotebook implements `notebook FILE.ipynb CELLS`. In the file CELLS, a line `--- ID [TAG]...` starts
// each cell.
func writeNotebook(ts *testscript.TestScript, _ bool, args []string) {
	var cells []map[string]any
	for _, text := range strings.Split("\n"+ts.ReadFile(args[1]), "\n--- ")[1:] {
		header, source, _ := strings.Cut(text, "\n")
		fields := strings.Fields(header)
		cells = append(cells, map[string]any{
			"cell_type": "code", "id": fields[0], "metadata": map[string]any{"tags": fields[1:]},
			"source": strings.TrimSuffix(source, "\n"), "outputs": []any{}, "execution_count": nil,
		})
	}
	data, err := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "metadata": map[string]any{}, "cells": cells})
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

// waitForFile implements `await FILE`, which waits until a background command creates FILE.
func waitForFile(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil || time.Since(start) > 5*time.Minute {
			ts.Check(err)
			return
		}
	}
}

// checkStatus implements `status N PROGRAM [ARGUMENT]...`, which runs PROGRAM and expects the exit status
// N.
func checkStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("expected exit status %s, got %v", args[0], err)
	}
}
