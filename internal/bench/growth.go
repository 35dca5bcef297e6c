package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A growthWorkload is a cell whose time should not depend on the size of the notebook before it.
type growthWorkload struct {
	name string
	// newSetup returns the cells of a notebook of a size.
	newSetup func(size int) []benchmarkCell
	// newCell returns a timed cell. unique differs in each call.
	newCell func(size, unique int) benchmarkCell
}

var growthSizes = []int{10, 100, 1000}

// newCompiledUse returns a cell that must be compiled, and that prints the int expr plus unique.
func newCompiledUse(expr string, value, unique int) benchmarkCell {
	return benchmarkCell{stmts: fmt.Sprintf("fmt.Println(func() int { return %s + %d }())", expr, unique), expected: strconv.Itoa(value + unique)}
}

// newDeclarations returns a setup of the cell first, one cell for each index in [1, size], and the cell last. The
// index replaces $i in format, and its predecessor $p. The size replaces $i in last.
func newDeclarations(first, format, last string) func(size int) []benchmarkCell {
	return func(size int) []benchmarkCell {
		expand := func(text string, index int) string {
			return strings.NewReplacer("$i", strconv.Itoa(index), "$p", strconv.Itoa(index-1)).Replace(text)
		}
		cells := []benchmarkCell{{decls: first}}
		for index := range size {
			cells = append(cells, benchmarkCell{decls: expand(format, index+1)})
		}
		return append(cells, benchmarkCell{stmts: expand(last, size)})
	}
}

func getGrowthWorkloads() []growthWorkload {
	methods := func(size int) []benchmarkCell {
		source := generateLines(size, func(i int) string { return fmt.Sprintf("func (p Point) M%d(n int) int { return p.X + n + %[1]d }", i) })
		return []benchmarkCell{{decls: "type Point struct{ X, Y int }\n" + source, stmts: "p := Point{1, 2}\nvar boxed any = p"}}
	}
	genericMethods := func(size int) []benchmarkCell {
		source := generateLines(size, func(i int) string { return fmt.Sprintf("func (b Box[T]) M%d(n int) int { return b.X + n + %[1]d }", i) })
		return []benchmarkCell{{decls: "type Box[T any] struct{ X int; Value T }\n" + source, stmts: "b := Box[string]{X: 1}\nvar boxed any = b"}}
	}
	nestedTypes := newDeclarations("type T0 struct{ X int }", "type T$i struct{ inner *T$p; X int }\nfunc (t *T$i) Get$i() int { return t.X }", "value := &T$i{X: 1}")
	chain := newDeclarations("func f0(n int) int { return n }", "func f$i(n int) int { return f$p(n) + 1 }", "f$i(0)")
	users := newDeclarations("type Point struct{ X int }", "func f$i(p Point) int { return p.X + $i }", "f$i(Point{})")
	return []growthWorkload{
		{"methods: add one", methods, func(_, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("func (p Point) N%d() int { return p.Y }", unique)}
		}},
		{"methods: redefine one", methods, func(_, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("func (p Point) M1(n int) int { return %d }", unique)}
		}},
		{"methods: call one", methods, func(_, unique int) benchmarkCell { return newCompiledUse("p.M1(1)", 3, unique) }},
		{"methods of a generic type: add one", genericMethods, func(_, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("func (b Box[T]) N%d() T { return b.Value }", unique)}
		}},
		{"methods of a generic type: call one", genericMethods, func(_, unique int) benchmarkCell { return newCompiledUse("b.M1(1)", 3, unique) }},
		{"a chain of functions: extend it", chain, func(size, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("func g%d() int { return f%d(1) }", unique, size)}
		}},
		{"a chain of functions: call it", chain, func(size, unique int) benchmarkCell {
			return newCompiledUse(fmt.Sprintf("f%d(0)", size), size, unique)
		}},
		{"a chain of functions: test it", chain, func(size, unique int) benchmarkCell {
			return benchmarkCell{test: fmt.Sprintf("func TestChain(t *testing.T) { if f%d(%d) != %d { t.Fatal() } }", size, unique, size+unique)}
		}},
		{"nested types: call a method", nestedTypes, func(size, unique int) benchmarkCell {
			return newCompiledUse(fmt.Sprintf("value.Get%d()", size), 1, unique)
		}},
		{"users of a type: redefine the type", users, func(_, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("type Point struct{ X, Y%d int }", unique)}
		}},
		{"types: use a new one", newDeclarations("", "type T$i struct{ X int }\nfunc (t T$i) Get() int { return t.X }", "T$i{}.Get()"), func(_, unique int) benchmarkCell {
			return benchmarkCell{decls: fmt.Sprintf("type U%d struct{ X int }", unique), stmts: fmt.Sprintf("func() { _ = U%d{} }()", unique)}
		}},
		{"variables: add one", newDeclarations("", "v$i := []int{$i}", ""), func(_, unique int) benchmarkCell {
			return benchmarkCell{stmts: fmt.Sprintf("w%d := []int{1}", unique)}
		}},
		{"variables: test one", newDeclarations("", "v$i := []int{$i}", ""), func(int, int) benchmarkCell {
			return benchmarkCell{test: "func TestFirst(t *testing.T) { if v1[0] != 1 { t.Fatal() } }"}
		}},
		{"closures: add one", func(size int) []benchmarkCell {
			source := generateLines(size, func(i int) string { return fmt.Sprintf("c%d := func() int { return base() + %[1]d }", i) })
			return []benchmarkCell{{decls: "func base() int { return 1 }", stmts: source}}
		}, func(_, unique int) benchmarkCell {
			return benchmarkCell{stmts: fmt.Sprintf("d%d := func() int { return base() + c1() }\nfmt.Println(d%[1]d())", unique), expected: "3"}
		}},
	}
}

func printGrowth(ctx context.Context, spec *kernelspec, rowPattern *regexp.Regexp) error {
	header := "\n| A notebook with many | 10 | 100 | 1,000 |\n|---|---:|---:|---:|\n"
	for _, work := range getGrowthWorkloads() {
		if !rowPattern.MatchString("Growth with " + work.name) {
			continue
		}
		columns := []string{work.name}
		for _, size := range growthSizes {
			var times []time.Duration
			err := spec.withKernel(ctx, func(k *kernel) (err error) {
				newCell := func() benchmarkCell { return work.newCell(size, newCacheBuster()) }
				times, err = k.timeCells(ctx, slices.Concat([]benchmarkCell{warmupCell}, work.newSetup(size), []benchmarkCell{newCell()}), 5, newCell)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s, at size %d: %w", work.name, size, err)
			}
			columns = append(columns, formatMilliseconds(getMedian(times)))
		}
		fmt.Printf("%s| %s |\n", header, strings.Join(columns, " | "))
		header = ""
	}
	return nil
}
