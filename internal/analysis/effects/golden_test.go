package effects_test

import (
	"fmt"
	"strings"
	"testing"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/analysis/effects"
)

// thirdParty describes testdata/settings, the only non-standard package in the golden files.
type thirdParty struct{ effects.Packages }

func (thirdParty) ListImports(string) []string          { return []string{"os"} }
func (thirdParty) RegistersVariables(string) bool       { return false }
func (thirdParty) ListLocalVersions() map[string]string { return nil }

func TestGoldenFiles(t *testing.T) {
	analyzers := map[*check.Namespace]*effects.Analyzer{}
	checktest.RunGoldenFiles(t, func(t *testing.T, ns *check.Namespace, code string) string {
		if analyzers[ns] == nil {
			analyzers[ns] = effects.New(thirdParty{})
		}
		cell := checktest.CommitCell(t, ns, code)
		result := analyzers[ns].AnalyzeCellIn(ns, cell)
		analyzers[ns].RecordCell(cell)
		return formatEffects(result)
	})
}

// formatEffects returns one line for each part of result that is not empty.
func formatEffects(result effects.Effects) string {
	var text strings.Builder
	for _, line := range [][2]string{
		{"reads", joinNames(result.ListVars(effects.Read))},
		{"assigns", joinNames(result.ListVars(effects.Assign))},
		{"writes indirectly", joinNames(result.ListVars(effects.IndirectWrite))},
		{"calls", joinNames(result.Funcs)},
		{"reads state", strings.Trim(fmt.Sprint(result.StateReads), "[]")},
		{"writes state", strings.Trim(fmt.Sprint(result.StateWrites), "[]")},
		{"files", result.Files.String()},
	} {
		if line[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n", line[0], line[1])
		}
	}
	if result.AccessesEscaped {
		text.WriteString("accesses the escape set\n")
	}
	return text.String()
}
