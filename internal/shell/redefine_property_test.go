package shell_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

// declarationVariants lists the versions of each declaration. Every combination is a valid program.
// $N is replaced by a random number, and an empty first version means that the declaration is absent.
var declarationVariants = [][]string{
	{"const Rate = $N", "const Rate = $N.5", "const Rate uint8 = $N"},
	{"var level = $N", `var level = "level$N"`, "var level = []int{$N}"},
	{"func scale(n int) int { return n * $N }", "func scale(n int) int { return n + int(2*Rate) + $N }"},
	{
		`func wrap[T any](v T) string { return fmt.Sprint("(", v, $N, ")") }`,
		`func wrap[T comparable](v T) string { return fmt.Sprint("[", v, scale($N), "]") }`,
	},
	{
		`func rescue(text *string) { *text = fmt.Sprint(recover(), $N) }`,
		`func rescue(text *string) { *text = wrap(recover()) + "$N" }`,
	},
	{`func (i Inner) Name() string { return "inner$N" }`, `func (i *Inner) Name() string { return wrap(i.n + $N) }`},
	{"", `func (o Outer) Name() string { return "outer$N" }`},
	{"", `func (i Inner) String() string { return fmt.Sprint("string", i.n, $N) }`},
	{"", `func (k Key) Size() int { return $N }`},
	{"func (i Inner) Add() { i.n += $N }", "func (i *Inner) Add() { i.n += $N }"},
	{"type Shape interface{ Name() string }", "type Shape interface{ Size() int }", "type Shape interface{ String() string }"},
	{`func (b Box[T]) Get() string { return fmt.Sprint(b.value, $N) }`, `func (b Box[T]) Get() string { return wrap(fmt.Sprint(b.Self(), $N)) }`},
	{"func (b Box[T]) Self() any { return b }", "func (b Box[T]) Self() any { return []any{b.value, &b != nil, $N} }"},
	{"", `func (b Box[T]) String() string { return fmt.Sprint("box", b.value, $N) }`},
	{"", `func (b *Box[T]) Size() int { return $N }`},
}

const (
	// Box has enough methods for units to reuse them.
	propertyTypes = `type Inner struct{ n int }
type Outer struct{ Inner }
type Key int
type Box[T any] struct{ value T }
func (Box[T]) p0() {}; func (Box[T]) p1() {}; func (Box[T]) p2() {}; func (Box[T]) p3() {}
func (Box[T]) p4() {}; func (Box[T]) p5() {}; func (Box[T]) p6() {}; func (Box[T]) p7() {}
func (Box[T]) p8() {}; func (Box[T]) p9() {}; func (Box[T]) p10() {}; func (Box[T]) p11() {}
func (Box[T]) p12() {}; func (Box[T]) p13() {}; func (Box[T]) p14() {}; func (Box[T]) p15() {}
`
	// propertyValues are created once, before any redefinition.
	propertyValues = `
func newProbe(start int) func() func() string {
	counter := Inner{start}
	return func() func() string {
		return func() string {
			defer func() { counter.n = start }()
			counter.Add()
			return fmt.Sprint(counter.n, scale(start))
		}
	}
}
var outer = Outer{Inner{3}}
var ctx = context.WithValue(context.Background(), Key(1), outer)
var byKey = map[any]any{Key(2): &outer, reflect.TypeOf(outer): Key(3)}
type Getter interface{ Get() string; Self() any }
var boxes = []Getter{Box[int]{1}, &Box[string]{"s"}, Box[Key]{2}, Box[[]Inner]{[]Inner{{4}}}}
var storedGet = Box[int]{5}.Get
var probes = []func() string{
	func() string { return fmt.Sprint(Rate/2, level) },
	func() string { return wrap(scale(2)) + wrap(outer) },
	func() (text string) { defer rescue(&text); panic("p") },
	func() string { return outer.Name() },
	func() string { return fmt.Sprint(ctx.Value(Key(1)), byKey[Key(2)], byKey[reflect.TypeOf(outer)]) },
	func() (text string) {
		for _, value := range []any{outer, &outer, byKey[Key(2)], Key(0)} {
			_, isShape := value.(Shape)
			text += fmt.Sprint(isShape)
		}
		return text
	},
	newProbe(5)(),
	func() (text string) {
		for _, box := range boxes {
			_, isShape := box.(Shape)
			text += fmt.Sprintln(box, box.Get(), box.Self(), isShape)
		}
		return text + storedGet()
	},
}
var nested = newProbe(7)
var stored = scale
`
	propertyReport = "for _, probe := range probes { fmt.Println(probe()) }\nfmt.Println(nested()(), stored(4))"
)

// TestRedefinitionsMatchFinalProgram applies random redefinitions after closures and values have been
// stored, and compares their behavior with go run on the final declarations.
func TestRedefinitionsMatchFinalProgram(t *testing.T) {
	const seedCount, redefinitionCount = 4, 16
	for seed := range uint64(seedCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 15))
			instantiate := func(variant string) string { return strings.ReplaceAll(variant, "$N", fmt.Sprint(1+random.IntN(99))) }
			var declarations []string
			for _, variants := range declarationVariants {
				declarations = append(declarations, instantiate(variants[0]))
			}
			notebook := shelltest.New(t)
			notebook.Must(propertyTypes + strings.Join(declarations, "\n"))
			notebook.Must(propertyValues)
			for range redefinitionCount {
				index := random.IntN(len(declarations))
				variants := declarationVariants[index]
				if variants[0] == "" {
					variants = variants[1:]
				}
				declaration := instantiate(variants[random.IntN(len(variants))])
				t.Log(declaration)
				if random.IntN(4) == 0 {
					notebook.Must("%%testcell\n" + declaration + "\n" + propertyReport) // leaves no change
					continue
				}
				declarations[index] = declaration
				notebook.Must(declaration)
			}
			require.Equal(t, runFinalProgram(t, declarations), notebook.Must(propertyReport).Stdout)
		})
	}
}

func runFinalProgram(t *testing.T, declarations []string) string {
	source := "package main\nimport (\"context\"; \"fmt\"; \"reflect\")\n" + propertyTypes + strings.Join(declarations, "\n") +
		propertyValues + "func main() {\n" + propertyReport + "\n}\n"
	path := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(path, []byte(source), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
