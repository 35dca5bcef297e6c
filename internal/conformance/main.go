// Conformance runs the test programs of a Go source tree, each as one cell in a new kernel.
//
//	conformance [flags] GO_TEST_DIR
//
// It selects the files in GO_TEST_DIR and its subdirectories chan, interface, ken and typeparam
// whose first line is "// run", whose build constraints match this platform, and which do not
// import os/exec (those test the go command). A program passes if its main runs without an error
// and prints the content of its .out file, or nothing if it has none.
//
// The exit status is 1 if an output is wrong, or if more than -allow programs end with an error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"time"

	"gotestcell/kernel/client"
)

var (
	kernelPath    = flag.String("kernel", "bin/gotestcell", "path of the gotestcell executable")
	engine        = flag.String("engine", "", "auto, compile or yaegi")
	namePattern   = flag.String("run", "", "run only the programs whose name matches this regular expression")
	timeout       = flag.Duration("timeout", 30*time.Second, "time limit of each program")
	allowedErrors = flag.Int("allow", 0, "number of programs that may end with an error")
)

var errWrongOutput = errors.New("wrong output")

func main() {
	flag.Parse()
	if flag.NArg() != 1 || flag.Arg(0) == "" {
		fmt.Fprintln(os.Stderr, "usage: conformance [flags] GO_TEST_DIR, the test directory of a Go source tree")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runPrograms(ctx, flag.Arg(0))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

// runPrograms runs the selected programs of testDir, and prints each failure and the totals.
func runPrograms(ctx context.Context, testDir string) error {
	filter, err := regexp.Compile(*namePattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	programs, err := selectPrograms(testDir, filter)
	if err != nil {
		return err
	}
	if len(programs) == 0 {
		return fmt.Errorf("no test program in %s matches -run=%q", testDir, *namePattern)
	}
	// The first cell may build the worker, which must not count against a program's timeout.
	if _, err := executeCell(ctx, "0"); err != nil {
		return fmt.Errorf("starting %s: %w", *kernelPath, err)
	}
	var wrongCount, errorCount int
	for _, p := range programs {
		err := runProgram(ctx, p)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			continue
		case errors.Is(err, errWrongOutput):
			wrongCount++
		default:
			errorCount++
		}
		fmt.Printf("FAIL %s: %v\n", p.name, err)
	}
	fmt.Printf("%d programs: %d passed, %d wrong output, %d errors\n", len(programs), len(programs)-wrongCount-errorCount, wrongCount, errorCount)
	if wrongCount > 0 || errorCount > *allowedErrors {
		return fmt.Errorf("expected no wrong output and at most %d errors (-allow)", *allowedErrors)
	}
	return nil
}

// runProgram returns nil if p passes.
func runProgram(ctx context.Context, p program) error {
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	response, err := executeCell(ctx, p.buildCell())
	if err != nil {
		return err
	}
	stdout := response.Stream("stdout")
	stderr := response.Stream("stderr")
	if !p.matchesOutput(stdout, stderr) {
		return fmt.Errorf("%w: expected %.100q, got stdout %.100q and stderr %.100q", errWrongOutput, p.expected, stdout, stderr)
	}
	return nil
}

// executeCell runs code in a new kernel in an empty directory. A failed cell is an error.
func executeCell(ctx context.Context, code string) (*client.Response, error) {
	executable, err := filepath.Abs(*kernelPath)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "conformance-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	command := exec.Command(executable, "kernel", "-f", "{connection_file}")
	command.Dir = dir
	if *engine != "" {
		command.Args = append(command.Args, "--engine", *engine)
	}
	kernel, err := client.Launch(ctx, command)
	if err != nil {
		return nil, err
	}
	defer func() { _ = kernel.Stop() }() // the response already has the result
	response, err := kernel.Execute(ctx, code)
	if err != nil {
		return nil, err
	}
	if reply := response.Reply; reply.Status != "ok" {
		return nil, fmt.Errorf("%s: %.200q", reply.ErrorName, reply.ErrorValue)
	}
	return response, nil
}
