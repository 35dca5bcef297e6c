package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"gotestcell/kernel/client"
	installed "gotestcell/kernelspec"
)

// object is a JSON object.
type object = map[string]any

// kernelKind identifies a product, which determines the syntax of its cells.
type kernelKind string

const (
	testcell    kernelKind = "gotestcell"
	gonb        kernelKind = "gonb"
	gophernotes kernelKind = "gophernotes"
	ipykernel   kernelKind = "ipykernel"
	goBuild     kernelKind = "go build"
	goTest      kernelKind = "go test"
)

type kernelspec struct {
	name string
	kind kernelKind
	Argv []string
	Env  map[string]string
}

func findKernelspec(name string) (*kernelspec, error) {
	user, err := installed.NewLayout("")
	if err != nil {
		return nil, err
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("JUPYTER_PATH")), user.Jupyter) {
		text, err := os.ReadFile(filepath.Join(dir, "kernels", name, "kernel.json"))
		if err != nil {
			continue
		}
		spec := &kernelspec{name: name}
		if err := json.Unmarshal(text, spec); err != nil {
			return nil, fmt.Errorf("kernelspec %s: %w", name, err)
		}
		for _, k := range []kernelKind{testcell, gonb, gophernotes, ipykernel} {
			if strings.Contains(strings.Join(spec.Argv, " "), string(k)) {
				spec.kind = k
				return spec, nil
			}
		}
		return nil, fmt.Errorf("kernelspec %s is not one of gotestcell, gonb, gophernotes and ipykernel", name)
	}
	return nil, fmt.Errorf("no kernelspec %s in JUPYTER_PATH or %s", name, user.Jupyter)
}

// kernel is a running kernel.
type kernel struct {
	*client.Process
	kind kernelKind
	dir  string
	// isCommOpen is true after the first sendCommRequest.
	isCommOpen bool
}

// withKernel runs use on a new kernel in a temporary directory.
func (spec *kernelspec) withKernel(ctx context.Context, use func(*kernel) error) error {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return spec.withKernelIn(ctx, dir, use)
}

// withKernelIn runs use on a new kernel whose working directory is dir.
func (spec *kernelspec) withKernelIn(ctx context.Context, dir string, use func(*kernel) error) error {
	command := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	command.Dir = dir
	command.Env = os.Environ()
	for name, value := range spec.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	process, err := client.Launch(ctx, command)
	if err != nil {
		return err
	}
	defer func() { _ = process.Stop() }() // not every peer exits cleanly
	return use(&kernel{Process: process, kind: spec.kind, dir: dir})
}

// benchmarkCell is source that prints expected. In Go it has imports, declarations and statements.
type benchmarkCell struct {
	imports      []string
	decls, stmts string
	// test, if set, is the body of a test function.
	test     string
	python   string
	expected string
}

func (c benchmarkCell) formatSource(k kernelKind) string {
	if k == ipykernel {
		return c.python
	}
	var text strings.Builder
	for _, path := range c.imports {
		fmt.Fprintf(&text, "import %q\n", path)
	}
	text.WriteString(c.decls + "\n")
	if k == gonb && c.test != "" {
		return text.String() + c.test + "\n%test"
	}
	if k == gonb && c.stmts != "" {
		text.WriteString("%%\n")
	}
	return text.String() + c.stmts + "\n" + c.test
}

// runCell returns the cell's output and its elapsed time.
func (k *kernel) runCell(ctx context.Context, c benchmarkCell) (string, time.Duration, error) {
	start := time.Now()
	response, err := k.Execute(ctx, c.formatSource(k.kind))
	elapsed := time.Since(start)
	if err != nil {
		return "", 0, err
	}
	actual, err := k.checkResponse(c, response)
	return actual, elapsed, err
}

// checkResponse returns the output of c, or an error if it is not the expected one.
func (k *kernel) checkResponse(c benchmarkCell, response *client.Response) (string, error) {
	expected := c.expected
	actual := response.Stream("stdout")
	if c.test != "" {
		expected = map[kernelKind]string{testcell: "✓ 1/1", gonb: "--- PASS"}[k.kind]
		actual = response.Text()
	}
	if response.Reply.Status != "ok" || !strings.Contains(actual, expected) {
		return "", errors.New("expected " + expected + " from\n" + c.formatSource(k.kind) + "\nbut got\n" + response.Text())
	}
	return actual, nil
}

// runAll queues all cells at once, as JupyterLab's "Run All" does, and waits for them.
func (k *kernel) runAll(ctx context.Context, cells []benchmarkCell) error {
	var calls []*client.Call
	for _, c := range cells {
		calls = append(calls, k.Send(client.ExecuteRequest{Code: c.formatSource(k.kind)}.Request()))
	}
	for i, call := range calls {
		response, err := call.Wait(ctx)
		if err != nil {
			return err
		}
		if _, err := k.checkResponse(cells[i], response); err != nil {
			return err
		}
	}
	return nil
}

// sendCommRequest sends request to the comm target testcell, and returns its replies as JSON.
func (k *kernel) sendCommRequest(ctx context.Context, request map[string]any) (replies string, err error) {
	const commID = "bench"
	if !k.isCommOpen {
		if _, err := k.Do(ctx, client.CommOpen(commID, "testcell")); err != nil {
			return "", err
		}
		k.isCommOpen = true
	}
	response, err := k.Do(ctx, client.CommMessage(commID, request))
	if err != nil {
		return "", err
	}
	for _, output := range response.Outputs {
		if output.Type == "comm_msg" {
			replies += string(output.Raw)
		}
	}
	return replies, nil
}
