package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

func getRows() []row {
	goKernels := []kernelKind{testcell, gonb, gophernotes}
	everyKernel := append(slices.Clone(goKernels), ipykernel)
	return slices.Concat([]row{
		{name: "Small interpreted cell", measure: newRepeatedMeasure(everyKernel, 201, newSmallCell),
			targets: []target{{ipykernel, 0.25}, {gonb, 0.01}, {gophernotes, 1.3}}},
		{name: "Small cell with operations that are new to the kernel", measure: measureVariedCells, targets: []target{{gophernotes, 0}}},
		{name: "New cell that must be compiled", measure: newRepeatedMeasure(goKernels, 21, newCompiledCell), targets: []target{{gonb, 0.09}, {gophernotes, 0}}},
		getTypedCellRow(),
		{name: "The same cell again", measure: newRepeatedMeasure(goKernels, 21, newConstantCell(newCompiledCell())), targets: []target{{gonb, 0.05}, {gophernotes, 0}}},
	}, getComputationRows(), []row{
		{name: "New query over 3 million loaded values", measure: measureQuery, targets: []target{{gonb, 0.4}, {gophernotes, 1.0 / 3}}},
		{name: "A cell with a new test", measure: newRepeatedMeasure([]kernelKind{testcell, gonb}, 21, newTestCell), targets: []target{{gonb, 0.07}}},
		getLocalPackageRow("Edit a local package, and test it", 0.25),
		getLocalPackageRow("Edit a local package, and test it with -race", 0.5, "-race"),
		{name: "Start to first result", measure: measureFirstResult, targets: []target{{ipykernel, 0.2}, {gophernotes, 0}}},
		{name: "First completion", measure: newCompletionMeasure(7, 1), targets: []target{{gonb, 0.1}}},
		{name: "Later completion", measure: newCompletionMeasure(1, 22), targets: []target{{gonb, 0.1}}},
	}, getNotebookRows(), getCommandRows(), getBuildRows())
}

// newCacheBuster returns a random constant that makes a cell miss every cache.
func newCacheBuster() int { return 1e8 + rand.IntN(8e8) }

var warmupCell = benchmarkCell{imports: []string{"fmt"}, stmts: `fmt.Println("ready")`, python: `print("ready")`, expected: "ready"}

func newSmallCell() benchmarkCell {
	n := newCacheBuster()
	return benchmarkCell{
		stmts: fmt.Sprintf("x := %d\nfmt.Println(x*2 + 1)", n), python: fmt.Sprintf("x = %d\nprint(x*2 + 1)", n),
		expected: strconv.Itoa(n*2 + 1),
	}
}

// measureVariedCells times cells that need statements that the worker has not compiled yet, unlike the
// repetitions of newSmallCell.
func measureVariedCells(ctx context.Context, spec *kernelspec) ([]time.Duration, error) {
	var cells []benchmarkCell
	for _, typ := range []string{"int", "int8", "int16", "int32", "int64", "uint", "uint8", "uint16", "uint32", "uint64", "float32", "float64"} {
		cells = append(cells, benchmarkCell{stmts: fmt.Sprintf("x%[1]s := %[1]s(20)\nfmt.Println(x%[1]s*2 + 1)", typ), expected: "41"})
	}
	takeCell := func() benchmarkCell {
		next := cells[0]
		cells = cells[1:]
		return next
	}
	return newRepeatedMeasure([]kernelKind{testcell, gophernotes}, len(cells)-1, takeCell)(ctx, spec)
}

func newCompiledCell() benchmarkCell {
	n := newCacheBuster()
	return benchmarkCell{
		decls:    fmt.Sprintf("type Point struct{ X, Y int }\nfunc (p Point) Sum() int { return p.X + p.Y + %d }", n),
		stmts:    "total := 0\nfor i := 0; i < 10; i++ { total += func() int { return Point{i, 1}.Sum() }() }\nfmt.Println(total)",
		expected: strconv.Itoa(10*n + 55),
	}
}

func newConstantCell(c benchmarkCell) func() benchmarkCell { return func() benchmarkCell { return c } }

func newTestCell() benchmarkCell {
	n := newCacheBuster()
	return benchmarkCell{
		decls: fmt.Sprintf("func shift(n int) int { return n + %d }", n),
		test:  fmt.Sprintf("func TestShift(t *testing.T) { if shift(1) != %d { t.Fatal() } }", n+1),
	}
}

type measureFunc = func(context.Context, *kernelspec) ([]time.Duration, error)

// newRepeatedMeasure times cells in one kernel, after one of them to warm it up.
func newRepeatedMeasure(supportedKinds []kernelKind, runs int, newCell func() benchmarkCell) measureFunc {
	return func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
		if !slices.Contains(supportedKinds, spec.kind) {
			return nil, nil
		}
		err = spec.withKernel(ctx, func(k *kernel) error {
			times, err = k.timeCells(ctx, []benchmarkCell{warmupCell, newCell()}, runs, newCell)
			return err
		})
		return times, err
	}
}

// timeCells runs setupCells, then times up to runs results of newCell. It stops early in a slow kernel.
func (k *kernel) timeCells(ctx context.Context, setupCells []benchmarkCell, runs int, newCell func() benchmarkCell) (times []time.Duration, err error) {
	if err := k.runAll(ctx, setupCells); err != nil {
		return nil, err
	}
	for start := time.Now(); len(times) < runs && (len(times) < 11 || time.Since(start) < 5*time.Second); {
		_, elapsed, err := k.runCell(ctx, newCell())
		if err != nil {
			return nil, err
		}
		times = append(times, elapsed)
	}
	return times, nil
}

// loadValues uses ioutil, since gophernotes lacks os.ReadFile.
const loadValues = `func load() []int {
	text, _ := ioutil.ReadFile(%q)
	var numbers []int
	for _, field := range strings.Fields(string(text)) {
		n, _ := strconv.Atoi(field)
		numbers = append(numbers, n)
	}
	return numbers
}
var values = load()`

func measureQuery(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
	if spec.kind == ipykernel {
		return nil, nil
	}
	values := make([]int, 3_000_000)
	text := []byte(nil)
	for i := range values {
		values[i] = newCacheBuster()
		text = append(strconv.AppendInt(text, int64(values[i]), 10), '\n')
	}
	newCell := func() benchmarkCell {
		limit := newCacheBuster()
		sum := 0
		for _, v := range values {
			if v > limit {
				sum += v
			}
		}
		return benchmarkCell{stmts: fmt.Sprintf("sum := 0\nfor _, v := range values { if v > %d { sum += v } }\nfmt.Println(sum)", limit), expected: strconv.Itoa(sum)}
	}
	err = spec.withKernel(ctx, func(k *kernel) error {
		path := filepath.Join(k.dir, "values.txt")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
		load := benchmarkCell{imports: []string{"io/ioutil", "strconv", "strings"}, decls: fmt.Sprintf(loadValues, path)}
		times, err = k.timeCells(ctx, []benchmarkCell{warmupCell, load, newCell()}, 11, newCell)
		return err
	})
	return times, err
}

// measureFromStart times new kernels, from their launch until they have run the cells.
func measureFromStart(ctx context.Context, spec *kernelspec, runs int, cells func() []benchmarkCell) (times []time.Duration, err error) {
	for range runs {
		work := cells()
		start := time.Now()
		if err := spec.withKernel(ctx, func(k *kernel) error {
			err := k.runAll(ctx, work)
			times = append(times, time.Since(start))
			return err
		}); err != nil {
			return nil, err
		}
	}
	return times, nil
}

func measureFirstResult(ctx context.Context, spec *kernelspec) ([]time.Duration, error) {
	return measureFromStart(ctx, spec, 9, func() []benchmarkCell {
		c := newSmallCell()
		c.imports = warmupCell.imports
		return []benchmarkCell{c}
	})
}

// newCompletionMeasure times requestCount completions in each of kernelCount kernels. If requestCount is
// above 1, it omits the first one of each kernel.
func newCompletionMeasure(kernelCount, requestCount int) measureFunc {
	return func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
		if spec.kind != testcell && spec.kind != gonb {
			return nil, nil
		}
		for range kernelCount {
			if err := spec.withKernel(ctx, func(k *kernel) error {
				for i := range requestCount {
					code := fmt.Sprintf("import \"strings\"\nfunc f() { _ = %d; strings.ToU }", newCacheBuster())
					start := time.Now()
					reply, err := k.Complete(ctx, code, len(code)-2)
					if i > 0 || requestCount == 1 {
						times = append(times, time.Since(start))
					}
					if err != nil || !slices.Contains(reply.Matches, "ToUpper") {
						return errors.Join(err, fmt.Errorf("expected ToUpper, got %v", reply))
					}
				}
				return nil
			}); err != nil {
				return nil, err
			}
		}
		return times, nil
	}
}
