package lower_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/engine/lower"
)

// loadCells lowers and records each of cells as a session does, and returns the names of the functions that the last unit compiles.
func loadCells(t *testing.T, cells ...string) (compiled []string) {
	ns := checktest.NewNamespace()
	lowerer := lower.New()
	for _, code := range cells {
		cell := checktest.CommitCell(t, ns, code)
		unit := lowerer.Lower(lower.Job{Namespace: ns, Cell: cell, Defs: cell.Declared})
		lowerer.RecordUnit(unit)
		compiled = nil
		for _, def := range unit.Defs {
			if def.Kind == check.Func || def.Kind == check.Method {
				lowerer.RecordVersion(def.Slot, lowerer.GetVersion(def))
				compiled = append(compiled, def.Name)
			}
		}
	}
	return compiled
}

func formatDeclarations(count int, format string) string {
	var code strings.Builder
	for i := range count {
		fmt.Fprintf(&code, format+"\n", i+1, i)
	}
	return code.String()
}

func TestUnitCompilesOnlyChangedAndCalledMethods(t *testing.T) {
	methods := "type T struct{ n int }\ntype other int\nfunc (t T) Box() any { return t }\nfunc (t T) BoxOther() any { return other(t.n) }\n" +
		formatDeclarations(20, "func (t T) M%d() int { return t.n + %d }")
	for code, expected := range map[string][]string{
		"func (t T) Added() {}":             {"T.Added", "T.Box"},
		"func (t T) M1() int { return 0 }":  {"T.M1"},
		"T{}.M2()":                          {"T.M2"},
		"var _ interface{ M3() int } = T{}": nil,
	} {
		assert.ElementsMatch(t, expected, loadCells(t, methods, code), code)
	}
}

func TestUnitCompilesOnlyTheNeededMethodsOfLoadedInstances(t *testing.T) {
	methods := "type G[T any] struct{ v T }\nfunc (g G[T]) Box() any { return g }\nvar _ G[int]\nvar g G[[]string]\n" +
		formatDeclarations(20, "func (g G[T]) M%d() int { return %d }")
	// A new method table needs one declared method to be extended.
	assert.ElementsMatch(t, []string{"G.Added", "G.Box", "G.M1"}, loadCells(t, methods, "func (g G[T]) Added() {}\n_ = g"))
	assert.ElementsMatch(t, []string{"G.M2"}, loadCells(t, methods, "g.M2()"))
	assert.Len(t, loadCells(t, methods, "G[bool]{}.M2()"), 21, "no forwarder of that instance is loaded")
}

func TestUnitDeclaresOnlyTheTypesThatItSelects(t *testing.T) {
	ns := checktest.NewNamespace()
	lowerer := lower.New()
	types := checktest.CommitCell(t, ns, "type T0 struct{}\n"+formatDeclarations(100, "type T%d struct{ inner []*T%d }"))
	lowerer.RecordUnit(lowerer.Lower(lower.Job{Namespace: ns, Defs: types.Declared}))
	var declared []string
	for _, def := range lowerer.Lower(lower.Job{Namespace: ns, Cell: checktest.CommitCell(t, ns, "_ = T100{}.inner[0].inner")}).Defs {
		declared = append(declared, def.Name)
	}
	assert.ElementsMatch(t, []string{"T100", "T99", "T98"}, declared)
}

func TestUnitCompilesOnlyTheTopOfALoadedChain(t *testing.T) {
	scalars := "func f0(int) {}\n" + formatDeclarations(100, "func f%d(n int) { f%d(n) }")
	pointers := "func f0(*int) {}\n" + formatDeclarations(100, "func f%d(n *int) { f%d(n) }")
	assert.Len(t, loadCells(t, scalars, "for i := range 2 { f100(i) }"), 16)
	assert.Len(t, loadCells(t, pointers, "for i := range 2 { f100(&i) }"), 101, "i must not escape")
	assert.Empty(t, loadCells(t, pointers, "f100(nil)"))
}
