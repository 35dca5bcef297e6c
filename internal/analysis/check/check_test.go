package check_test

import (
	"fmt"
	"go/scanner"
	"go/types"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
)

func TestGoldenFiles(t *testing.T) { checktest.RunGoldenFiles(t, formatCell) }

// formatCell checks and commits code. It returns the errors, or the changed definitions and the steps.
func formatCell(t *testing.T, ns *check.Namespace, code string) string {
	var out strings.Builder
	cell, err := checktest.CheckCell(t, ns, code)
	if err != nil {
		var list scanner.ErrorList
		require.ErrorAs(t, err, &list)
		for _, e := range list {
			fmt.Fprintf(&out, "error %d:%d: %s\n", e.Pos.Line, e.Pos.Column, e.Msg)
		}
		return out.String()
	}
	for _, change := range cell.Namespace.ListChanges() {
		if change.New == nil {
			fmt.Fprintf(&out, "removed %s\n", change.Old.Key)
		} else {
			fmt.Fprintln(&out, formatDef(change.New))
		}
	}
	for _, step := range cell.Steps {
		fmt.Fprintln(&out, "step:", formatStep(cell, step))
	}
	if cell.Result != nil {
		fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprint("result: ", cell.Result.Types, " ", cell.Result.Text)))
	}
	cell.Namespace.Commit()
	return out.String()
}

func formatDef(def *check.Def) string {
	text := fmt.Sprintf("%s %s", def.Kind, def.Key)
	switch {
	case def.Err != nil:
		return text + " invalid: " + def.FormatError()
	case def.Kind == check.Import:
		return text + " " + def.Path
	}
	text += " " + types.TypeString(def.Object.Type(), nil) + " symbol=" + def.Symbol
	if def.Slot != "" {
		text += " " + def.Slot
	}
	if def.Storage != nil {
		text += fmt.Sprintf(" storage=%s captured=%t escapes=%t", def.Storage.ID, def.Storage.Captured, def.Storage.Escapes)
	}
	return text
}

func formatStep(cell *check.Cell, step check.Step) string {
	switch {
	case step.Call != nil:
		return "call " + step.Call.Name
	case step.Stmt != nil:
		return cell.Syntax.GetText(step.Stmt)
	}
	return fmt.Sprint("declare ", step.Targets)
}

func TestCheckDoesNotModifyNamespace(t *testing.T) {
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, "func f() int { return 1 }\nx := f()")
	expected := ns.ListDefs()
	_, err := checktest.CheckCell(t, ns, "func f() string { return `` }\nx := f()\ny := 2")
	require.NoError(t, err)
	assert.Equal(t, expected, ns.ListDefs())
}

func TestRedefinedMethodBodyYieldsTheSymbolsOfAFullCheck(t *testing.T) {
	const declarations = `type T struct{ n int }
type G[E any] struct{ t T }
type Level int
const high Level = 2
func (t T) Get() int { return 1 }
func (t T) Twice() int { return 2 * t.Get() }
func (t T) Other() int { return t.n }
func (g G[E]) Sum(E) int { return g.t.Twice() }
func (l Level) Rank() int { return T{}.Get() }
func use() int { return G[int]{}.Sum(0) + high.Rank() }
var v = []T{}`
	redefinitions := []string{"func (t T) Get() int { return t.Other() }", "func (g G[E]) Sum(E) int { return 0 }", "func (t T) Get() int { return t.Twice() }"}
	formatDefs := func(ns *check.Namespace) (texts []string) {
		for _, def := range ns.ListDefs() {
			text := fmt.Sprint(formatDef(def), def.CodeHash, def.Recursive)
			for _, dep := range def.Dependencies() {
				assert.Same(t, ns.Get(dep.Key), dep, "%s refers to the current %s", def.Key, dep.Key)
			}
			texts = append(texts, text)
		}
		return texts
	}
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, declarations)
	for _, code := range redefinitions {
		before := ns.Get("T.Other")
		checktest.CommitCell(t, ns, code)
		assert.Same(t, before.Info, ns.Get("T.Other").Info, "an unrelated method is not checked again")
		rechecked := ns.Rebind(map[string]*check.Def{"T": ns.Get("T"), "Level": ns.Get("Level")})
		assert.Equal(t, formatDefs(rechecked), formatDefs(ns), code)
	}
}

func TestTruncateVarsRestoresPreviousDefs(t *testing.T) {
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, "b := 1")
	cell, err := checktest.CheckCell(t, ns, "a := 1\nb := `text`\nc := 3")
	require.NoError(t, err)
	truncated := cell.TruncateVars(1)
	assert.NotNil(t, truncated.Lookup("a"))
	assert.Same(t, ns.Lookup("b"), truncated.Lookup("b"))
	assert.Nil(t, truncated.Lookup("c"))
}

func TestInvalidateVarsRejectsUsesUntilRedeclared(t *testing.T) {
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, "x := 1\nfunc f() int { return x }")
	ns.InvalidateVars([]*check.Def{ns.Lookup("x")}, "was released").Commit()
	_, err := checktest.CheckCell(t, ns, "f()")
	require.ErrorContains(t, err, "was released")
	checktest.CommitCell(t, ns, "x := 2")
	checktest.CommitCell(t, ns, "f()")
}

func TestPromoteDefsKeepsDependenciesPrivate(t *testing.T) {
	ns := checktest.NewNamespace()
	scope := ns.NewIsolatedScope(check.IsolatedScope{ID: "test", Outputs: []string{"output"}})
	checktest.CommitCell(t, scope, "func helper() int { return 1 }\nfunc unused() {}\nfunc output() int { return helper() }")
	promoted := ns.PromoteDefs(scope, []*check.Def{scope.Lookup("output")})
	assert.Nil(t, promoted.Lookup("output").Err)
	assert.Nil(t, promoted.Lookup("helper"))
	assert.True(t, promoted.IsReferenced("test:helper"))
	assert.Nil(t, promoted.Get("test:unused"))
}

func TestIsolatedScopeExposesOnlyInputs(t *testing.T) {
	ns := checktest.NewNamespace()
	checktest.CommitCell(t, ns, "input, other := 1, 2")
	scope := ns.NewIsolatedScope(check.IsolatedScope{ID: "test", HidesParent: true, Inputs: []string{"input"}})
	checktest.CommitCell(t, scope, "input")
	_, err := checktest.CheckCell(t, scope, "other")
	assert.ErrorContains(t, err, "%%testcelln (other)")
}

func TestSupersededTypeRetainsItsDefinition(t *testing.T) {
	for _, key := range []string{"T", "Embedding", "Alias", "Cycle"} {
		ns := checktest.NewNamespace()
		checktest.CommitCell(t, ns, "type T struct{ c *Cycle }\ntype Cycle []T\ntype Embedding struct{ T }\ntype Alias = []Embedding\nfunc (T) A() {}")
		name, _ := ns.Get(key).Object.(*types.TypeName)
		expected := ns.Get(key).Symbol
		checktest.CommitCell(t, ns, "func (T) B() {}")
		checktest.CommitCell(t, ns, "func (T) C() {}")
		runtime.GC()
		require.NotNil(t, ns.LookupTypeDef(name), key)
		assert.Equal(t, expected, ns.LookupTypeDef(name).Symbol)
	}
}
