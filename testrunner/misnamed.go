package testrunner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
)

// misnamedPattern captures the subject in names such as testAdd, Testadd, test_add and addTest.
var misnamedPattern = regexp.MustCompile(`(?i)^(?:test|benchmark|bench|fuzz)_*(.+)$|^(.+?)_*test$`)

// reportMisnamedTests prints the correct name of each unreferenced function of cell that has the
// signature of a test and a name that resembles one.
func (c *CellRun) reportMisnamedTests(cell *check.Cell) {
	for _, def := range cell.Declared {
		match := misnamedPattern.FindStringSubmatch(def.Name)
		if cell.IsProgram || def.Kind != check.Func || match == nil || ClassifyName(def.Name) != None ||
			slices.Contains(slices.Collect(maps.Values(cell.Info.Uses)), def.Object) {
			continue
		}
		subject := []rune(match[1] + match[2])
		subject[0] = unicode.ToUpper(subject[0])
		for _, prefix := range []string{"Test", "Benchmark", "Fuzz"} {
			if checkSignature(def, ClassifyName(prefix)) == "" {
				c.session.Sink().Stream(output.Stderr, fmt.Sprintf("%s is not run as a test; name it %s%s\n", def.Name, prefix, string(subject)))
			}
		}
	}
}
