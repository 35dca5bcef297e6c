package main

import (
	"context"
	"fmt"
	"strings"
)

// A workload exercises one feature with notebooks that miss every cache.
type workload struct {
	// name describes the work. Its %s is the size.
	name string
	// size is a usual size. The workload also runs at scaleFactor times that.
	size int
	// frontendNames, if not nil, restricts the workload to the front ends that have the feature.
	frontendNames []string
	generate      func(size, seed int) scenario
}

const scaleFactor = 10

// A scenario is a notebook whose last cell has tests, which check the results of the other cells.
type scenario struct {
	sources []string
	// files are written beside the notebook, by relative path.
	files map[string]string
	// extraTestCount is the number of tests after the first.
	extraTestCount int
	// expected is a pattern for the output of the last cell.
	expected string
	// testOptions, if not nil, are flags of go test with which the tests run. testMagic is their equivalent in a cell.
	testOptions map[string]any
	testMagic   string
	// editedSource, if not empty, replaces the first cell after the others have run. The stale cells then
	// run again, before the last cell.
	editedSource string
	// interact, if not nil, sends further requests after the last cell.
	interact func(context.Context, *kernel) error
}

func generateLines(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func formatAssertTest(condition string, args ...any) string {
	return "func done_test() { assert(" + fmt.Sprintf(condition, args...) + ") }"
}

// generateChain returns cellCount cells, of which cell i sets the variable vi to seed + i.
func generateChain(cellCount, seed int) []string {
	sources := []string{fmt.Sprint("v0 := ", seed)}
	for i := 1; i < cellCount; i++ {
		if i%20 == 0 {
			sources = append(sources, fmt.Sprintf("func f%d(n int) int { return n + %d - %[2]d + 1 }\nv%[1]d := f%[1]d(v%[3]d)", i, seed, i-1))
		} else {
			sources = append(sources, fmt.Sprintf("v%d := v%d + 1", i, i-1))
		}
	}
	return sources
}

// generateFunctions declares F0 to Fcount, of which Fi(1) is seed + i.
func generateFunctions(count, seed int) string {
	return fmt.Sprintf("func F0(n int) int { return %d }\n", seed) + generateLines(count, func(i int) string {
		return fmt.Sprintf("func F%d(n int) int {\n\tif n < 0 { return 0 }\n\tsum := F%d(n)\n\treturn sum + 1\n}", i+1, i)
	})
}

// generateSales declares sales, a slice of rowCount structs.
func generateSales(rowCount, seed int) string {
	return fmt.Sprintf("type Sale struct { Region string; Day int; Amount float64 }\nsales := make([]Sale, %d)\n"+
		"for i := range sales { sales[i] = Sale{fmt.Sprint(\"region\", i%%5), i, float64((i * %d) %% 1009)} }", rowCount, seed)
}

// generateRecords declares records, a map of count pointers to structs.
func generateRecords(count, seed int) string {
	return fmt.Sprintf("type Record struct { Name string; Scores []int }\nrecords := map[int]*Record{}\n"+
		"for i := range %d { records[i] = &Record{strconv.Itoa(i), []int{%d, i}} }", count, seed)
}

var (
	jupyterOnly = []string{jupyterName}
	// outputFrontends show or save the output of cells.
	outputFrontends = []string{jupyterName, consoleName, runName, htmlName, mcpName}
	// parsingFrontends differ in how they divide or process the source. The others do as test does.
	parsingFrontends = []string{jupyterName, consoleName, testName, exportName}
	// wholeNotebookFrontends omit the comm, which skips a cell that the tests do not depend on.
	wholeNotebookFrontends = []string{jupyterName, consoleName, testName, runName, htmlName, exportName, restName, mcpName}
	// testFrontends take the flags of go test.
	testFrontends = []string{jupyterName, consoleName, testName, restName, mcpName, commName}
)

var workloads = []workload{
	{"%s cells", 100, nil, func(size, seed int) scenario {
		return scenario{sources: append(generateChain(size, seed), formatAssertTest("v%d == %d", size-1, seed+size-1))}
	}},
	{"%s cells that change one variable", 400, []string{jupyterName, commName}, func(size, seed int) scenario {
		sources := []string{fmt.Sprintf("values := []int{%d}", seed)}
		for index := range size {
			sources = append(sources, fmt.Sprintf("values = append(values, %d)", index))
		}
		return scenario{sources: append(sources, formatAssertTest("len(values) == %d", size+1))}
	}},
	statementsWorkload,
	{"%s functions in a cell", 50, parsingFrontends, func(size, seed int) scenario {
		return scenario{sources: []string{generateFunctions(size, seed), formatAssertTest("F%d(1) == %d", size, seed+size)}}
	}},
	testsWorkload,
	{"%s cells with a test each", 20, []string{jupyterName, testName}, func(size, seed int) (s scenario) {
		for i := range size {
			const format = "func f%d(n int) int { return n + %d }\nv%[1]d := f%[1]d(%[1]d)\nfunc v%[1]d_test() { assert(v%[1]d == %[3]d) }"
			s.sources = append(s.sources, fmt.Sprintf(format, i, seed, seed+i))
		}
		return s
	}},
	{"%s printed lines", 10_000, nil, func(size, seed int) scenario {
		return scenario{sources: []string{
			fmt.Sprintf("printed := 0\nfor range %d { n, _ := fmt.Printf(\"%%99d\\n\", %d); printed += n }", size, seed),
			formatAssertTest("printed == %d", size*100),
		}}
	}},
	{"Testcell that writes %s records", 10_000, wholeNotebookFrontends, func(size, seed int) scenario {
		return scenario{sources: []string{
			generateRecords(size, seed),
			"%%testcell\nfor _, record := range records { record.Scores[0]++ }\nfunc changed_test() { assert(len(records) > 0) }",
			formatAssertTest("records[1].Scores[0] == %d", seed),
		}}
	}},
	{"Undo of %s cells", 50, nil, func(size, seed int) scenario {
		sources := []string{fmt.Sprintf("counts := map[int]int{0: %d}", seed)}
		for i := range size {
			sources = append(sources, fmt.Sprintf("counts[%d]++", i))
		}
		return scenario{sources: append(sources, fmt.Sprint("%undo ", size), formatAssertTest("len(counts) == 1 && counts[0] == %d", seed))}
	}},
	{"Checkpoint of %s records", 10_000, nil, func(size, seed int) scenario {
		return scenario{sources: []string{
			generateRecords(size, seed), "%checkpoint loaded", "clear(records)", "%restore loaded",
			formatAssertTest("len(records) == %d && records[1].Scores[0] == %d", size, seed),
		}}
	}},
	{"%s stale cells", 50, []string{jupyterName, consoleName, commName}, func(size, seed int) scenario {
		return scenario{sources: append(generateChain(size, seed), formatAssertTest("v%d == %d", size-1, size-1)), editedSource: "v0 := 0"}
	}},
	{"Reload of a package of %s functions", 50, testFrontends, func(size, seed int) scenario {
		return scenario{
			files: map[string]string{
				"go.mod": "module example.com/m\ngo 1.27\n", "chain/chain.go": "package chain\n" + generateFunctions(size, seed),
				"edited.txt": "package chain\n" + generateFunctions(size, seed+1),
			},
			sources: []string{
				fmt.Sprintf("import \"example.com/m/chain\"\nbefore := chain.F%d(1)", size),
				"edited, _ := os.ReadFile(\"edited.txt\")\nerr := os.WriteFile(\"chain/chain.go\", edited, 0o600)",
				formatAssertTest("err == nil && chain.F%d(1) == before+1", size),
			},
		}
	}},
	{"Fuzzing with %s inputs", 20_000, testFrontends, func(size, seed int) scenario {
		check := fmt.Sprintf("func check(text string) {\n\tif strconv.Quote(text) == \"%d\" { panic(text) }\n}\n", seed)
		limit := fmt.Sprint(size, "x")
		return scenario{
			sources:     []string{check + fuzzTest},
			testOptions: map[string]any{"fuzz": "FuzzCheck", "fuzztime": limit}, testMagic: "%fuzz FuzzCheck -fuzztime " + limit,
		}
	}},
	{"Coverage of %s functions", 50, testFrontends, func(size, seed int) scenario {
		return scenario{
			sources:     []string{generateFunctions(size, seed), formatAssertTest("F%d(1) == %d", size, seed+size)},
			testOptions: map[string]any{"cover": true}, testMagic: "%tests run -cover", expected: `(coverage: |"percent":)75`,
		}
	}},
	{"Profile of %s functions", 50, outputFrontends, func(size, seed int) scenario {
		functions := generateLines(size, func(i int) string {
			return fmt.Sprintf("func allocate%d() { buffers = append(buffers, make([]byte, 16<<10 + %d*0)) }", i, seed)
		})
		calls := generateLines(size, func(i int) string { return fmt.Sprintf("allocate%d()", i) })
		return scenario{
			sources:  []string{"var buffers [][]byte\n" + functions, "%%profile heap\n" + calls + formatAssertTest("len(buffers) == %d", size)},
			expected: "allocate",
		}
	}},
	{"Table and summary of %s rows", 50_000, outputFrontends, func(size, seed int) scenario {
		return scenario{
			sources:  []string{generateSales(size, seed), formatAssertTest("len(sales) == %d", size) + "\ndisplay.Summary(sales)\ndisplay.Table(sales)"},
			expected: "region4",
		}
	}},
	{"Charts of %s rows", 5000, outputFrontends, func(size, seed int) scenario {
		const charts = `chart := display.Chart(sales).Title("Amounts").Color("Region")
chart.Scatter("Day", "Amount")
chart.Line("Day", "Amount")
chart.Bar("Region", "Amount")
chart.Histogram("Amount")`
		return scenario{sources: []string{generateSales(size, seed), formatAssertTest("len(sales) == %d", size) + "\n" + charts}, expected: "Amounts"}
	}},
	{"Debugger: %s steps and functions", 20, jupyterOnly, newDebuggerScenario},
	{"20 completions among %s cells", 100, jupyterOnly, newCompletionScenario},
	{"20 checks of a cell of %s functions", 20, jupyterOnly, newDiagnosticsScenario},
}

var statementsWorkload = workload{"%s statements in a cell", 100, parsingFrontends, func(size, seed int) scenario {
	body := generateLines(size-1, func(i int) string { return fmt.Sprintf("v%d := v%d + len(strconv.Itoa(%d))", i+1, i, i%10) })
	return scenario{sources: []string{fmt.Sprintf("v0 := %d\n%s", seed, body), formatAssertTest("v%d == %d", size-1, seed+size-1)}}
}}

var testsWorkload = workload{"%s tests in a cell", 50, nil, func(size, seed int) scenario {
	tests := generateLines(size, func(i int) string {
		return fmt.Sprintf("func t%d_test() { values[0] += %[1]d; assert(values[0] == %d) }", i, seed+i)
	})
	return scenario{sources: []string{fmt.Sprintf("values := []int{%d}", seed), tests}, extraTestCount: size - 1}
}}
