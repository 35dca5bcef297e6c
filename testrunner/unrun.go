package testrunner

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/fingerprint"
)

var (
	timeitHeader   = regexp.MustCompile(`(?m)^\s*%%timeit\b`)
	testcellHeader = regexp.MustCompile(`(?m)^\s*%%testcell`)
)

// ExpectsResult reports whether a run of the whole notebook gives a result to a cell with source and
// the test file testSource.
func ExpectsResult(source, testSource string) bool {
	if fingerprint.HasTextBody(source) {
		return false
	}
	isTest := func(c Case) bool { return c.Kind != Benchmark }
	return testcellHeader.MatchString(source) || slices.ContainsFunc(append(ScanCases(source), ScanCases(testSource)...), isTest)
}

// warnAboutUnrunTests names the tests that the cell's source declares, but that no selection could run.
func (c *CellRun) warnAboutUnrunTests() {
	if c.Selection.Off || c.source.Text == "" {
		return
	}
	c.warnAboutTestFile()
	names := c.removedTests
	cause := "the cell removes it, as with %reset or %rm, before its tests start"
	if strings.Contains(c.source.Text, "main") || strings.Contains(c.source.Text, "%%timeit") {
		declared, isProgram := scanDeclarations(c.source.Text)
		switch {
		case fingerprint.HasTextBody(c.source.Text):
		case timeitHeader.MatchString(c.source.Text):
			names = c.listUnrunNames(declared)
			cause = "%%timeit discards its declarations"
		case isProgram:
			names = slices.DeleteFunc(c.listUnrunNames(declared), func(name string) bool { return slices.Contains(c.ordinaryFunctions, name) })
			cause = "a cell with func main is a program"
		}
	}
	if len(names) > 0 {
		c.warn(c.execution.Label() + " did not run " + strings.Join(names, ", ") + ": " + cause)
	}
}

// listUnrunNames returns the names of the tests among declared that the cell did not collect.
func (c *CellRun) listUnrunNames(declared []Case) (names []string) {
	for _, testCase := range declared {
		if testCase.Kind != Benchmark && !slices.ContainsFunc(c.cases, func(selectedCase Case) bool { return selectedCase.Name == testCase.Name }) {
			names = append(names, testCase.Name)
		}
	}
	return names
}

// listOrdinaryFunctions returns the functions of the program cell that are tests only by their names: the
// program refers to them, or they are a TestXxx without a parameter.
func listOrdinaryFunctions(cell *check.Cell) (names []string) {
	isUsed := map[types.Object]bool{}
	for _, object := range cell.Info.Uses {
		isUsed[object] = true
	}
	for _, def := range cell.Declared {
		if def.Kind != check.Func || def.Object == nil {
			continue
		}
		signature, _ := def.Object.Type().(*types.Signature)
		if isUsed[def.Object] || (ClassifyName(def.Name) == Unit && signature.Params().Len() == 0) {
			names = append(names, def.Name)
		}
	}
	return names
}
