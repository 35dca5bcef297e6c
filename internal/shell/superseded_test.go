package shell_test

import (
	"fmt"
	"go/types"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/shell/shelltest"
)

func TestSupersededTypeVersionsAreCollected(t *testing.T) {
	const methodCount = 40
	notebook := shelltest.New(t)
	notebook.Must("type Point struct{ X int }\ntype Line struct{ from Point }\nfunc getX(l Line) int { return l.from.X }\np := Point{1}")
	var versions []weak.Pointer[types.TypeName]
	for index := range methodCount {
		notebook.Must(fmt.Sprintf("func (p Point) M%d() int { return getX(Line{p}) + %[1]d }", index))
		if index%4 == 0 {
			assert.Equal(t, fmt.Sprint(index+1), notebook.Must(fmt.Sprintf("p.M%d()", index)).Value)
		}
		name, _ := notebook.Session.Namespace().Get("Point").Object.(*types.TypeName)
		versions = append(versions, weak.Make(name))
	}
	runtime.GC()
	for index, version := range versions[:methodCount-12] { // the newest undo steps retain the others
		assert.Nil(t, version.Value(), "version %d", index)
	}
}

func TestUndoOfCompactedStepsRestoresMethodSets(t *testing.T) {
	const report = `runtime.GC()
_, hasString := boxed.(fmt.Stringer)
fmt.Println(outer.Name(), stored(), hasString, reflect.TypeOf(boxed).NumMethod(), describe(outer), describe(boxed.(Outer)), list.Get().Name())`
	steps := []string{
		`func (o Outer) Name() string { return "outer" }`,
		`func (i Inner) String() string { return "string" }`,
		`func getName(o Outer) string { return o.Name() }`,
		`func (i Inner) Size() int { return len(getName(outer)) }`,
		`func (i Inner) Name() string { return "redefined" }`,
		`func (i Inner) Count() int { return 1 }`,
	}
	notebook := shelltest.New(t)
	notebook.Must(`type Inner struct{ n int }
type Outer struct{ Inner }
type List[T any] struct{ value T }
func (l List[T]) Get() T { return l.value }
func (i Inner) Name() string { return "inner" }
func describe(o Outer) string { return fmt.Sprint(o.Name(), o) }
outer := Outer{Inner{3}}
list := List[Outer]{outer}
var boxed any = outer
stored := func() string { return outer.Name() }`)
	printReport := func() string { return notebook.Must("%%testcell\n" + report).Stdout }
	var expected []string
	for _, step := range steps {
		expected = append(expected, printReport())
		notebook.Must(step)
	}
	assert.Equal(t, "inner inner false 1 inner{{3}} inner{{3}} inner\n", expected[0])
	assert.Equal(t, "outer outer true 3 outerstring outerstring outer\n", expected[5])
	compactUndoSteps(notebook)
	for index := len(steps) - 1; index >= 0; index-- {
		notebook.Must("%undo")
		runtime.GC()
		assert.Equal(t, expected[index], printReport(), "before %s", steps[index])
	}
}

func TestUndoRestoresTheTypesOfAVariableThatCannotMigrate(t *testing.T) {
	notebook := shelltest.New(t)
	notebook.Must(`import "encoding/binary"
type Key int
type Pair[A, B any] struct{ first A; second B }
func newPair[A, B any](a A, b B) Pair[A, B] { return Pair[A, B]{a, b} }
pair := newPair(Key(7), binary.BigEndian)`)
	notebook.Must("func (Key) A() {}")
	notebook.Must("func (Key) B() {}")
	compactUndoSteps(notebook)
	notebook.Must("%undo 2")
	assert.Equal(t, "true", notebook.Must("pair.first == Key(7)").Value)
}

// compactUndoSteps adds enough steps to compact all existing ones, and undoes the added steps.
func compactUndoSteps(notebook *shelltest.Notebook) {
	const paddingCount = 10
	for index := range paddingCount {
		notebook.Must(fmt.Sprintf("const padding%d = 0", index))
	}
	notebook.Must(fmt.Sprint("%undo ", paddingCount))
}
