package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/tools/txtar"
)

// A computation's statements declare the int variable answer. The cell times them itself, as a program would.
type computation struct{ name, decls, stmts string }

func parseComputation(file txtar.File) computation {
	decls, stmts, hasStatements := strings.Cut(string(file.Data), "// statements\n")
	if !hasStatements {
		stmts = "answer := work()\n"
	}
	return computation{file.Name, decls, "start := time.Now()\n" + stmts + "fmt.Println(answer, int64(time.Since(start)))"}
}

//go:embed computations.txtar
var computationArchive []byte

// portableComputationCount is the number of leading computations that the peers also run.
const portableComputationCount = 4

func getComputationRows() (rows []row) {
	for index, file := range txtar.Parse(computationArchive).Files {
		c := parseComputation(file)
		var programTimes []time.Duration
		measure := func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
			if spec.kind == ipykernel || (spec.kind != testcell && index >= portableComputationCount) {
				return nil, nil
			}
			err = spec.withKernel(ctx, func(k *kernel) error {
				runs, err := c.prepare(ctx, k)
				if err != nil {
					return err
				}
				measurements, err := measureInterleaved(runs)
				times = measurements[0]
				if spec.kind == testcell {
					programTimes = measurements[1]
				}
				return err
			})
			return times, err
		}
		rows = append(rows, row{name: c.name, measure: measure, reference: &programTimes, targets: []target{{goBuild, 1.1}}})
	}
	return rows
}

// prepare returns a function that runs the computation in k, and a second one that runs it as a
// compiled program.
func (c computation) prepare(ctx context.Context, k *kernel) ([]func() (string, error), error) {
	runs := []func() (string, error){func() (string, error) {
		stdout, _, err := k.runCell(ctx, benchmarkCell{stmts: c.stmts})
		return stdout, err
	}}
	imports := []string{"fmt", "time"}
	for _, importPath := range strings.Fields("bufio cmp container/heap errors io iter math slices strconv strings sync") {
		if regexp.MustCompile(`\b` + path.Base(importPath) + `\.`).MatchString(c.decls + c.stmts) {
			imports = append(imports, importPath)
		}
	}
	if err := k.runAll(ctx, []benchmarkCell{{imports: imports, decls: c.decls}}); err != nil {
		return nil, err
	}
	source := filepath.Join(k.dir, "main.go")
	program := filepath.Join(k.dir, "program")
	text := strings.Join([]string{`package main; import ("` + strings.Join(imports, `"; "`) + `")`, c.decls, "func main() {", c.stmts, "}"}, "\n")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		return nil, err
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", program, source).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build: %w: %s", err, out)
	}
	return append(runs, func() (string, error) {
		out, err := exec.CommandContext(ctx, program).Output()
		return string(out), err
	}), nil
}

// measureInterleaved alternates the runs, so that drift in the machine's speed affects them equally. It stops
// early for a slow interpreter. All runs must give the same result.
func measureInterleaved(runs []func() (string, error)) ([][]time.Duration, error) {
	times := make([][]time.Duration, len(runs))
	var results []int
	for start := time.Now(); len(times[0]) < 3 || (len(times[0]) < 41 && time.Since(start) < 5*time.Second); {
		for i, run := range runs {
			stdout, err := run()
			if err != nil {
				return times, err
			}
			var result int
			var elapsed time.Duration
			if _, err := fmt.Sscan(stdout, &result, &elapsed); err != nil {
				return times, fmt.Errorf("expected a result and a duration, got %q", stdout)
			}
			results = append(results, result)
			if result != results[0] {
				return times, fmt.Errorf("the runs gave the different results %d and %d", results[0], result)
			}
			times[i] = append(times[i], elapsed)
		}
	}
	return times, nil
}
