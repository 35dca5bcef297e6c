package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gotestcell/kernel/client"
)

// benchmarkRun is one run of a scenario through one of our interfaces, from the start of its process.
type benchmarkRun struct {
	scenario
	spec *kernelspec
	dir  string
}

// frontend is an interface that users call. The output of runNotebook must match the pattern
// expected, in which %d is the test count.
type frontend struct {
	name        string
	runNotebook func(benchmarkRun, context.Context) (string, error)
	expected    string
}

const notebookName = "job.ipynb"

// The names of the front ends.
const (
	jupyterName = "Jupyter"
	consoleName = "console"
	testName    = "`test`"
	runName     = "`run`"
	htmlName    = "HTML"
	exportName  = "`export`"
	restName    = "REST"
	mcpName     = "MCP"
	commName    = "comm"
)

var frontends = []frontend{
	{jupyterName, benchmarkRun.runJupyter, "✓ %d/"},
	{consoleName, benchmarkRun.runConsole, "✓"},
	{testName, benchmarkRun.runTestCommand, "--- PASS"},
	{runName, newFileRunner("out.ipynb", "run", notebookName, "-o", "out.ipynb"), "✓ %d/"},
	{htmlName, newFileRunner("out.html", "run", notebookName, "-o", "out.html"), "%d/"},
	{exportName, newFileRunner("exported/go.mod", "export", notebookName, "-o", "exported"), "module"},
	{restName, benchmarkRun.runREST, `"passed":%d,"failed":0,"errored":0`},
	{mcpName, benchmarkRun.runMCP, `"passed":%d,"failed":0,"errored":0|✓ %d/`},
	{commName, benchmarkRun.runComm, `"passed":%d,`},
}

// printFrontendTimes prints the time of each workload, at both its sizes, through each front end. It runs the
// combinations whose name matches rowPattern.
func printFrontendTimes(ctx context.Context, spec *kernelspec, rowPattern *regexp.Regexp) (failures error) {
	header := "\n| Seconds for the small / large size |"
	for _, f := range frontends {
		header += " " + f.name + " |"
	}
	header += "\n|---|" + strings.Repeat("---:|", len(frontends)) + "\n"
	for _, work := range workloads {
		name := fmt.Sprintf(work.name, fmt.Sprint(work.size, " / ", work.size*scaleFactor))
		times := make([]string, len(frontends))
		for i, f := range frontends {
			hasFeature := work.frontendNames == nil || slices.Contains(work.frontendNames, f.name)
			if !hasFeature || !rowPattern.MatchString("wide: "+name+": "+f.name) {
				continue
			}
			smallTime, smallErr := f.measure(ctx, spec, work, work.size)
			largeTime, largeErr := f.measure(ctx, spec, work, work.size*scaleFactor)
			times[i] = fmt.Sprintf("%.2f / %.2f", smallTime.Seconds(), largeTime.Seconds())
			if err := cmp.Or(smallErr, largeErr); err != nil {
				times[i] = "failed"
				failures = errors.Join(failures, fmt.Errorf("%s through %s: %w", name, f.name, err))
			}
		}
		if strings.Join(times, "") != "" {
			fmt.Printf("%s| %s | %s |\n", header, name, strings.Join(times, " | "))
			header = ""
		}
	}
	return failures
}

func (f frontend) measure(ctx context.Context, spec *kernelspec, work workload, size int) (time.Duration, error) {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	run := benchmarkRun{work.generate(size, newCacheBuster()), spec, dir}
	if err := run.writeFiles(); err != nil {
		return 0, err
	}
	start := time.Now()
	actual, err := f.runNotebook(run, ctx)
	elapsed := time.Since(start)
	for _, expected := range []string{strings.ReplaceAll(f.expected, "%d", fmt.Sprint(1+run.extraTestCount)), run.expected} {
		if err != nil || !regexp.MustCompile(expected).MatchString(actual) {
			return 0, errors.Join(err, fmt.Errorf("expected %s, got %s", expected, actual[max(0, len(actual)-2000):]))
		}
	}
	return elapsed, nil
}

func (r benchmarkRun) writeFiles() error {
	err := writeNotebook(filepath.Join(r.dir, notebookName), r.sources)
	for name, text := range r.files {
		path := filepath.Join(r.dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}

func formatCellID(index int) string { return fmt.Sprint("c", index) }

func encodeCells(sources []string) (cells []map[string]any) {
	for i, source := range sources {
		cells = append(cells, map[string]any{"cell_type": "code", "id": formatCellID(i), "source": source})
	}
	return cells
}

func writeNotebook(path string, sources []string) error {
	text, _ := json.Marshal(map[string]any{"nbformat": 4, "nbformat_minor": 5, "cells": encodeCells(sources)})
	return os.WriteFile(path, text, 0o600)
}

func (r benchmarkRun) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.spec.Argv[0], args...)
	command.Dir = r.dir
	return command
}

// newFileRunner returns a runNotebook that runs the command with args, and returns the file outputName.
func newFileRunner(outputName string, args ...string) func(benchmarkRun, context.Context) (string, error) {
	return func(r benchmarkRun, ctx context.Context) (string, error) {
		if out, err := r.newCommand(ctx, args...).CombinedOutput(); err != nil {
			return string(out), err
		}
		outputFile, err := os.ReadFile(filepath.Join(r.dir, outputName))
		return string(outputFile), err
	}
}

func (r benchmarkRun) runTestCommand(ctx context.Context) (string, error) {
	command := r.newCommand(ctx, "test", "-v", notebookName)
	for name, value := range r.testOptions {
		command.Args = append(command.Args, fmt.Sprintf("-%s=%v", name, value))
	}
	out, err := command.CombinedOutput()
	return string(out), err
}

// listRequests returns the cells that a user runs in an interactive session.
func (s scenario) listRequests() (requests []client.ExecuteRequest) {
	for i, source := range s.sources {
		requests = append(requests, client.ExecuteRequest{Code: source, ID: formatCellID(i)})
	}
	if s.editedSource != "" {
		requests = slices.Insert(requests, len(requests)-1,
			client.ExecuteRequest{Code: s.editedSource, ID: formatCellID(0)}, client.ExecuteRequest{Code: "%stale run", ID: "stale"})
	}
	if s.testMagic != "" {
		requests = append(requests, client.ExecuteRequest{Code: s.testMagic, ID: "tests"})
	}
	return requests
}

// runJupyter queues all cells at once, as JupyterLab's "Run All" does.
func (r benchmarkRun) runJupyter(ctx context.Context) (string, error) {
	var output strings.Builder
	err := r.spec.withKernelIn(ctx, r.dir, func(k *kernel) error {
		var calls []*client.Call
		for _, request := range r.listRequests() {
			calls = append(calls, k.Send(request.Request()))
		}
		for _, call := range calls {
			response, err := call.Wait(ctx)
			if err != nil {
				return err
			}
			output.WriteString(response.Text())
			if response.Reply.Status != "ok" {
				return errors.New("a cell failed")
			}
		}
		if r.interact == nil {
			return nil
		}
		return r.interact(ctx, k)
	})
	return output.String(), err
}

// runConsole reads piped input a statement at a time, so a long cell is many short ones.
func (r benchmarkRun) runConsole(ctx context.Context) (string, error) {
	var input strings.Builder
	for _, request := range r.listRequests() {
		input.WriteString(request.Code + "\n\n")
	}
	console := r.newCommand(ctx, "console")
	console.Stdin = strings.NewReader(input.String())
	out, err := console.CombinedOutput()
	return string(out), err
}

// addTestOptions adds testOptions to the fields of request, and returns it.
func (s scenario) addTestOptions(request map[string]any) map[string]any {
	maps.Copy(request, s.testOptions)
	return request
}

func (r benchmarkRun) runREST(ctx context.Context) (string, error) {
	token := fmt.Sprint(newCacheBuster(), newCacheBuster())
	server := r.newCommand(ctx, "serve", ".", "--token")
	server.Args = append(server.Args, token)
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return "", err
	}
	defer func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	}()
	banner, _ := bufio.NewReader(stdout).ReadString('\n')
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(banner) + "/v1/notebooks/" + notebookName + "/tests"
	options, _ := json.Marshal(r.addTestOptions(map[string]any{}))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(options))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return strings.Join(strings.Fields(string(body)), ""), err
}

// runMCP calls run_tests, or run_cell if the last cell has an output to check, which only that tool returns.
func (r benchmarkRun) runMCP(ctx context.Context) (string, error) {
	call := &mcp.CallToolParams{Name: "run_tests", Arguments: r.addTestOptions(map[string]any{"notebook": notebookName})}
	if r.expected != "" && r.testOptions == nil {
		last := len(r.sources) - 1
		if err := writeNotebook(filepath.Join(r.dir, notebookName), r.sources[:last]); err != nil {
			return "", err
		}
		call = &mcp.CallToolParams{Name: "run_cell", Arguments: map[string]any{"notebook": notebookName, "code": r.sources[last], "isolated": false}}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: r.newCommand(ctx, "mcp")}, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }()
	result, err := session.CallTool(ctx, call)
	text, _ := json.Marshal(result)
	return strings.ReplaceAll(string(text), `\"`, `"`), err // a result is JSON inside a string
}

// runComm runs the tests of the last cell, and again after an edit.
func (r benchmarkRun) runComm(ctx context.Context) (replies string, err error) {
	err = r.spec.withKernelIn(ctx, r.dir, func(k *kernel) error {
		request := r.addTestOptions(map[string]any{"type": "cell_run_tests", "cell_id": formatCellID(len(r.sources) - 1), "cells": encodeCells(r.sources)})
		replies, err = k.sendCommRequest(ctx, request)
		if err == nil && r.editedSource != "" {
			request["cells"] = encodeCells(append([]string{r.editedSource}, r.sources[1:]...))
			replies, err = k.sendCommRequest(ctx, request)
		}
		return err
	})
	return replies, err
}
