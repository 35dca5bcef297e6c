package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/tools/txtar"
)

//go:embed fuzz.txtar
var fuzzArchive []byte

const (
	fuzzTest = "func FuzzCheck(f *testing.F) {\n\tf.Add(\"seed\")\n\tf.Fuzz(func(t *testing.T, text string) { check(text) })\n}\n"
	// inputCountLimit is the work of the throughput row.
	inputCountLimit = "300000x"
	// searchLimit ends the search for a bug. A search that reaches it counts with this time.
	searchLimit  = "5s"
	fuzzRunCount = 3
)

// getFuzzRows compares %fuzz, including the compilation of its probes, with a test binary that go test -fuzz
// has already built. That binary uses every core.
func getFuzzRows() []row {
	files := txtar.Parse(fuzzArchive).Files
	return []row{
		newFuzzRow("Fuzz a small function with 300,000 inputs", files[:1], inputCountLimit, 1.0/20),
		newFuzzRow(fmt.Sprintf("Fuzz until a failure, over %d planted bugs", len(files)-1), files[1:], searchLimit, 0.5),
	}
}

func newFuzzRow(name string, fuzzTargets []txtar.File, limit string, maxRatio float64) row {
	var goTestTimes []time.Duration
	measure := func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
		if spec.kind != testcell {
			return nil, nil
		}
		for _, file := range fuzzTargets {
			err := spec.withKernel(ctx, func(k *kernel) error {
				source := string(file.Data) + fuzzTest
				if _, _, err := k.runCell(ctx, benchmarkCell{test: source}); err != nil {
					return err
				}
				if err := buildFuzzBinary(ctx, k.dir, source); err != nil {
					return err
				}
				for range fuzzRunCount {
					kernelTime, kernelErr := timeKernelFuzzer(ctx, k, limit)
					goTestTime, goTestErr := timeGoFuzzer(ctx, k.dir, limit)
					if err := errors.Join(kernelErr, goTestErr); err != nil {
						return err
					}
					times = append(times, kernelTime)
					goTestTimes = append(goTestTimes, goTestTime)
				}
				return nil
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Name, err)
			}
		}
		return times, nil
	}
	return row{name: name, measure: measure, reference: &goTestTimes, targets: []target{{goTest, maxRatio}}}
}

// buildFuzzBinary builds source as the program fuzz.test in dir.
func buildFuzzBinary(ctx context.Context, dir, source string) error {
	header := "package target\n"
	for _, importPath := range []string{"slices", "strconv", "strings", "testing", "unicode/utf8"} {
		if strings.Contains(source, path.Base(importPath)+".") {
			header += fmt.Sprintf("import %q\n", importPath)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "target_test.go"), []byte(header+source), 0o600); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "go", "test", "-c", "-fuzz=.", "-o", "fuzz.test", "target_test.go")
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go test -c: %w: %s", err, out)
	}
	return nil
}

func timeKernelFuzzer(ctx context.Context, k *kernel, limit string) (time.Duration, error) {
	start := time.Now()
	response, err := k.Execute(ctx, "%fuzz FuzzCheck -fuzztime "+limit)
	elapsed := time.Since(start)
	if err != nil {
		return 0, err
	}
	return elapsed, finishFuzzRun(k.dir, limit, response.Reply.Status == "ok", response.Text())
}

func timeGoFuzzer(ctx context.Context, dir, limit string) (time.Duration, error) {
	command := exec.CommandContext(ctx, filepath.Join(dir, "fuzz.test"), "-test.run=^$", "-test.fuzz=.", "-test.fuzztime="+limit, "-test.fuzzcachedir=testdata/cache")
	command.Dir = dir
	start := time.Now()
	out, err := command.CombinedOutput()
	elapsed := time.Since(start)
	// At the end of -fuzztime, Go's fuzzer sometimes reports its own deadline as a failure.
	hasPassed := err == nil || strings.Contains(string(out), context.DeadlineExceeded.Error())
	return elapsed, finishFuzzRun(dir, limit, hasPassed, string(out))
}

// finishFuzzRun checks that a run passed or found a planted bug, and removes its corpus.
func finishFuzzRun(dir, limit string, hasPassed bool, output string) error {
	if !hasPassed && (limit != searchLimit || !strings.Contains(output, "Failing input written")) {
		return errors.New("unexpected failure of the fuzzer:\n" + output)
	}
	return os.RemoveAll(filepath.Join(dir, "testdata"))
}
