package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// generateFiftyCells is a notebook in which ten steps each declare, compute, print, loop and test.
// Every cell depends on the seed.
func generateFiftyCells(seed int) (cells []benchmarkCell) {
	for step := range 10 {
		n := seed + step
		formatStep := func(format string) string { return fmt.Sprintf(format, step, n) }
		cells = append(cells,
			benchmarkCell{decls: formatStep("type Row%[1]d struct{ ID, Amount int }\nfunc (r Row%[1]d) Value() int { return r.Amount + %[2]d }\n" +
				"func rows%[1]d(n int) (rows []Row%[1]d) {\nfor i := range n { rows = append(rows, Row%[1]d{i, i %% 7}) }\nreturn rows\n}")},
			benchmarkCell{decls: formatStep("var data%[1]d = rows%[1]d(1000 + %[2]d*0)")},
			benchmarkCell{stmts: formatStep("fmt.Println(len(data%[1]d) + %[2]d)"), expected: strconv.Itoa(1000 + n)},
			benchmarkCell{stmts: formatStep("sum := 0\nfor _, r := range data%[1]d { sum += r.Value() - %[2]d }\nfmt.Println(sum)"), expected: "2997"},
			benchmarkCell{test: formatStep("func TestStep%[1]d(t *testing.T) { if data%[1]d[1].Value() != 1+%[2]d { t.Fatal() } }")},
		)
	}
	return cells
}

func getNotebookRows() (rows []row) {
	unchanged := generateFiftyCells(newCacheBuster())
	for _, state := range []struct {
		name  string
		cells func() []benchmarkCell
		limit float64
	}{
		{"new", func() []benchmarkCell { return generateFiftyCells(newCacheBuster()) }, 1.0 / 40},
		{"unchanged", func() []benchmarkCell { return unchanged }, 0.05},
	} {
		// gonb has no command, so both rows are compared with its Run All.
		var gonbTimes []time.Duration
		runAll := func(ctx context.Context, spec *kernelspec) ([]time.Duration, error) {
			if spec.kind != testcell && spec.kind != gonb {
				return nil, nil
			}
			times, err := measureFromStart(ctx, spec, 4, state.cells)
			if err != nil {
				return nil, err
			}
			if spec.kind == gonb {
				gonbTimes = times[1:]
			}
			return times[1:], nil
		}
		measureCommands := func(ctx context.Context, spec *kernelspec) ([]time.Duration, error) {
			if spec.kind == testcell {
				return measureTestCommand(ctx, spec, state.cells)
			}
			return map[kernelKind][]time.Duration{gonb: gonbTimes}[spec.kind], nil
		}
		rows = append(rows,
			row{name: "50 cells, " + state.name + ": restart and run all", measure: runAll, targets: []target{{gonb, state.limit}}},
			row{name: "50 cells, " + state.name + ": `gotestcell test`", measure: measureCommands, targets: []target{{gonb, state.limit}}})
	}
	return rows
}

func measureTestCommand(ctx context.Context, spec *kernelspec, cells func() []benchmarkCell) (times []time.Duration, err error) {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for range 6 {
		var sources []string
		for _, c := range cells() {
			sources = append(sources, c.formatSource(testcell))
		}
		path := filepath.Join(dir, "fifty.ipynb")
		if err := writeNotebook(path, sources); err != nil {
			return nil, err
		}
		start := time.Now()
		if out, err := exec.CommandContext(ctx, spec.Argv[0], "test", path).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, out)
		}
		times = append(times, time.Since(start))
	}
	return times[1:], nil
}
