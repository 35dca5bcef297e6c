package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A pairedMeasure times our work and its reference once each, in the empty directory dir.
type pairedMeasure func(ctx context.Context, spec *kernelspec, dir string) (measured, reference time.Duration, err error)

// newPairedRow returns a row that compares the medians of runCount calls of measure.
func newPairedRow(name string, limit target, runCount int, measure pairedMeasure) row {
	var referenceTimes []time.Duration
	measureAll := func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
		for spec.kind == testcell && len(times) < runCount {
			dir, err := os.MkdirTemp("", "bench-")
			if err != nil {
				return nil, err
			}
			measured, reference, err := measure(ctx, spec, dir)
			_ = os.RemoveAll(dir)
			if err != nil {
				return nil, err
			}
			times = append(times, measured)
			referenceTimes = append(referenceTimes, reference)
		}
		return times, nil
	}
	return row{name: name, measure: measureAll, reference: &referenceTimes, targets: []target{limit}}
}

// timeCommand runs command in dir with the additional variables env. Its output must contain expected.
func timeCommand(command *exec.Cmd, dir, expected string, env ...string) (time.Duration, error) {
	command.Dir = dir
	command.Env = append(command.Environ(), env...)
	start := time.Now()
	out, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(out), expected) {
		return 0, errors.Join(err, fmt.Errorf("%s: expected %q, got %s", command, expected, out[max(0, len(out)-2000):]))
	}
	return time.Since(start), nil
}

// getTypedCellRow sends each cell's text as JupyterLab does while the user types, and runs it after a pause.
func getTypedCellRow() row {
	const pause = 300 * time.Millisecond
	measure := func(ctx context.Context, spec *kernelspec, _ string) (typed, small time.Duration, err error) {
		err = spec.withKernel(ctx, func(k *kernel) error {
			timeTypedCell := func(c benchmarkCell) (time.Duration, error) {
				if _, err := k.sendCommRequest(ctx, map[string]any{"type": "source_check", "source": c.formatSource(k.kind)}); err != nil {
					return 0, err
				}
				time.Sleep(pause)
				_, elapsed, err := k.runCell(ctx, c)
				return elapsed, err
			}
			if err := k.runAll(ctx, []benchmarkCell{warmupCell, newCompiledCell()}); err != nil {
				return err
			}
			var typedTimes, smallTimes []time.Duration
			for range 11 {
				typedTime, typedErr := timeTypedCell(newCompiledCell())
				smallTime, smallErr := timeTypedCell(newSmallCell())
				if err := errors.Join(typedErr, smallErr); err != nil {
					return err
				}
				typedTimes = append(typedTimes, typedTime)
				smallTimes = append(smallTimes, smallTime)
			}
			typed = getMedian(typedTimes)
			small = getMedian(smallTimes)
			return nil
		})
		return typed, small, err
	}
	return newPairedRow("New compiled cell, typed with a pause", target{"a small cell", 3}, 1, measure)
}

func getCommandRows() []row {
	return []row{
		newPairedRow("`gotestcell test` on a new notebook", target{goTest, 0.5}, 5, measureTestAgainstExport),
		newPairedRow("1,000 test functions through the piped console", target{"`test`", 2}, 3, measurePipedTests),
		newPairedRow("A cell of 10,000 statements", target{"1,000 statements", 11}, 3, measureLongCell),
		newPairedRow("A sum of 20,000 terms, which is rejected", target{"2,000 terms", 11}, 3, measureLongSum),
	}
}

func measureTestAgainstExport(ctx context.Context, spec *kernelspec, dir string) (measured, reference time.Duration, err error) {
	var sources []string
	for _, c := range generateFiftyCells(newCacheBuster()) {
		sources = append(sources, c.formatSource(testcell))
	}
	if err := writeNotebook(filepath.Join(dir, notebookName), sources); err != nil {
		return 0, 0, err
	}
	if measured, err = timeCommand(exec.CommandContext(ctx, spec.Argv[0], "test", "-v", notebookName), dir, "--- PASS"); err != nil {
		return 0, 0, err
	}
	if _, err := timeCommand(exec.CommandContext(ctx, spec.Argv[0], "export", notebookName, "-o", "exported"), dir, ""); err != nil {
		return 0, 0, err
	}
	reference, err = timeCommand(exec.CommandContext(ctx, "go", "test", "./..."), filepath.Join(dir, "exported"), "ok")
	return measured, reference, err
}

func findFrontend(name string) frontend {
	return frontends[slices.IndexFunc(frontends, func(f frontend) bool { return f.name == name })]
}

func measurePipedTests(ctx context.Context, spec *kernelspec, _ string) (measured, reference time.Duration, err error) {
	measured, consoleErr := findFrontend(consoleName).measure(ctx, spec, testsWorkload, 1000)
	reference, testErr := findFrontend(testName).measure(ctx, spec, testsWorkload, 1000)
	return measured, reference, errors.Join(consoleErr, testErr)
}

func measureLongCell(ctx context.Context, spec *kernelspec, _ string) (largeTime, smallTime time.Duration, err error) {
	largeTime, largeErr := findFrontend(jupyterName).measure(ctx, spec, statementsWorkload, 10_000)
	smallTime, smallErr := findFrontend(jupyterName).measure(ctx, spec, statementsWorkload, 1000)
	return largeTime, smallTime, errors.Join(largeErr, smallErr)
}

func measureLongSum(ctx context.Context, spec *kernelspec, _ string) (largeTime, smallTime time.Duration, err error) {
	seed := newCacheBuster()
	formatSum := func(termCount int) string {
		return fmt.Sprintf("x := %d\nfmt.Println(x%s)", seed, strings.Repeat(" + x", termCount-1))
	}
	err = spec.withKernel(ctx, func(k *kernel) (err error) {
		if err := k.runAll(ctx, []benchmarkCell{warmupCell}); err != nil {
			return err
		}
		if _, smallTime, err = k.runCell(ctx, benchmarkCell{stmts: formatSum(2000), expected: fmt.Sprint(2000 * seed)}); err != nil {
			return err
		}
		start := time.Now()
		response, err := k.Execute(ctx, formatSum(20_000))
		largeTime = time.Since(start)
		if err == nil && !strings.Contains(response.Text(), "limit of 10000 operands") {
			err = fmt.Errorf("expected the limit on operands, got %.200s", response.Text())
		}
		return err
	})
	return largeTime, smallTime, err
}
