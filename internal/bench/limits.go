package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"gotestcell/kernel/client"
)

// The targets here are not ratios: an interrupt ends a cell in 100 ms, and an idle kernel takes 100 MB.

var interruptWorkloads = []struct {
	name string
	code func() string
}{
	{"a loop", newConstantSource("for {}")},
	{"recursion", newConstantSource("func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }\nfib(90)")},
	{"a sleep", newConstantSource("time.Sleep(time.Hour)")},
	{"a receive", newConstantSource("<-make(chan int)")},
	{"a library call", newConstantSource("var group sync.WaitGroup\ngroup.Add(1)\ngroup.Wait()")},
	{"a flood", newConstantSource("for { fmt.Println(\"more\") }")},
	{"a compilation", func() string {
		return generateLines(5000, func(i int) string { return fmt.Sprintf("func() { fmt.Sprint(%d, %d) }()", i, newCacheBuster()) })
	}},
	{"a shell command", newConstantSource("!sleep 100")},
}

func newConstantSource(code string) func() string { return func() string { return code } }

func printInterrupts(ctx context.Context, spec *kernelspec, rowPattern *regexp.Regexp) error {
	header := "\n| Interrupting | Median | Worst of 9 (100 ms) |\n|---|---:|---:|\n"
	for _, work := range interruptWorkloads {
		if !rowPattern.MatchString("Interrupting " + work.name) {
			continue
		}
		var times []time.Duration
		err := spec.withKernel(ctx, func(k *kernel) error {
			for i := range 9 {
				call := k.Send(client.ExecuteRequest{Code: work.code()}.Request())
				time.Sleep(time.Duration(450-50*i) * time.Millisecond) // to reach each stage of a compilation
				start := time.Now()
				if err := k.Interrupt(ctx); err != nil {
					return err
				}
				response, err := call.Wait(ctx)
				times = append(times, time.Since(start))
				if err != nil || response.Reply.Status != "error" {
					return errors.Join(err, fmt.Errorf("%s was not interrupted", work.name))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Printf("%s| %s | %s | %s |\n", header, work.name, formatMilliseconds(getMedian(times)), formatMilliseconds(slices.Max(times)))
		header = ""
	}
	return nil
}

func printIdleMemory(ctx context.Context, spec *kernelspec, rowPattern *regexp.Regexp) error {
	if !rowPattern.MatchString("Idle memory") {
		return nil
	}
	return spec.withKernel(ctx, func(k *kernel) error {
		fmt.Println()
		for _, c := range []struct {
			when string
			cell benchmarkCell
		}{{"its start", warmupCell}, {"a compiled cell", newCompiledCell()}, {"a test with testify too", benchmarkCell{test: "func TestOne(t *testing.T) { require.Equal(t, 1, 1) }"}}} {
			if err := k.runAll(ctx, []benchmarkCell{c.cell}); err != nil {
				return err
			}
			time.Sleep(3 * time.Second)
			megabytes, err := k.measureResidentSize(ctx)
			if err != nil {
				return err
			}
			fmt.Printf("Resident memory of an idle kernel, its worker and its spare compiler after %s: %.0f MB (100)\n", c.when, megabytes)
		}
		return nil
	})
}

// measureResidentSize returns the total resident set of the kernel and its child processes, in megabytes.
func (k *kernel) measureResidentSize(ctx context.Context) (megabytes float64, err error) {
	printed, _, err := k.runCell(ctx, benchmarkCell{stmts: "fmt.Print(os.Getppid())"})
	if err != nil {
		return 0, err
	}
	table, err := exec.CommandContext(ctx, "ps", "-e", "-o", "pid=,ppid=,rss=").Output()
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(table)) {
		var pid, parentPID string
		var kibibytes float64
		if _, err := fmt.Sscan(line, &pid, &parentPID, &kibibytes); err != nil {
			return 0, fmt.Errorf("reading the process %q: %w", line, err)
		}
		if pid == printed || parentPID == printed {
			megabytes += kibibytes * 1024 / 1e6
		}
	}
	return megabytes, nil
}
