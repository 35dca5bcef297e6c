package toolchain

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildAheadYieldsEquivalentPlugins(t *testing.T) {
	w := newWorkspace(t, t.TempDir())
	if w.getArchiveCache(sharedToolchain.library()) == nil {
		t.Skip("units are merged only for the built-in linker")
	}
	const template = `import ("fmt"; "runtime")
var counter@ahead int
//line shared:10
func count@ahead() int { counter@ahead++; return counter@ahead }
//line variant:20
func getLabel() string { return %q }
//line cell%d:%[2]d0
func run@0() {
	_, file, line, _ := runtime.Caller(0)
	fmt.Println(getLabel(), file, line, count@ahead())
}`
	// The third unit declares getLabel differently.
	var sources []string
	var units []Unit
	for i, label := range []string{"a", "a", "b", "a"} {
		sources = append(sources, fmt.Sprintf(template, label, i+1))
		units = append(units, newUnit(sources[i]))
	}
	w.BuildAhead(t.Context(), units)
	assert.EqualValues(t, 1, w.CountBuilds(), "only the third unit is compiled alone")
	assert.Equal(t, "a cell1 11 1\na cell2 21 2\nb cell3 31 3\na cell4 41 4\n", runUnits(t, w, sources...))
	assert.EqualValues(t, 1, w.CountBuilds())
}

func TestBuildAheadResolvesNoImport(t *testing.T) {
	w := newWorkspace(t, t.TempDir())
	w.BuildAhead(t.Context(), []Unit{newUnit("import _ \"example.test/absent\"\nfunc run@0() {}")})
	assert.Zero(t, w.CountBuilds())
}

func TestKilledSpareCompilerIsReplaced(t *testing.T) {
	w := newWorkspace(t, t.TempDir())
	assert.Equal(t, "1\n", runUnits(t, w, "func run@0() { println(1) } // starts a spare"))
	w.buildMu.Lock()
	w.compilers.tasks.Wait()
	w.buildMu.Unlock()
	process := w.compilers.spare.cmd.Process
	require.NoError(t, process.Kill())
	_, err := process.Wait()
	require.NoError(t, err)
	assert.Equal(t, "2\n", runUnits(t, w, "func run@0() { println(2) } // after the kill"))
}
