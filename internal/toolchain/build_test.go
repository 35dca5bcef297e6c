package toolchain

import (
	"context"
	"fmt"
	"go/types"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/symbol"
)

func TestReflectionReportsUnsuffixedNames(t *testing.T) {
	out := runUnits(t, newWorkspace(t, t.TempDir()), `
import ("encoding/json"; "fmt"; "reflect"; "runtime")
type R@1 struct{ X int }
func (R@1) M() {}
func (R@1) _hidden@1() {}
type _low@1 int
type S@1[T any] struct{ V T }
type E@1 struct{ R@1 "json:\"r\""; _low@1 }
var Exported@1 int
func F@1() string { pc, _, _, _ := runtime.Caller(0); return runtime.FuncForPC(pc).Name() }
func run@0() {
	type local@1 bool
	fmt.Printf("%T %T %T %T %T %T\n", R@1{}, []*R@1{}, map[R@1]R@1{}, S@1[R@1]{}, func(R@1) {}, local@1(true))
	fmt.Printf("%+v %T %s\n", E@1{}, struct{ R@1 }{}, reflect.TypeFor[R@1]().Name())
	text, _ := json.Marshal(E@1{})
	_, hidden := any(R@1{}).(interface{ _hidden@1() })
	_, other := any(R@1{}).(interface{ _hidden@2() })
	fmt.Println(string(text), F@1(), hidden, other, reflect.SliceOf(reflect.TypeFor[*R@1]()) == reflect.TypeFor[[]*R@1]())
}`)
	assert.Equal(t, `main.R []*main.R map[main.R]main.R main.S[main.R] func(main.R) main.local
{R:{X:0} _low:0} struct { main.R } R
{"r":{"X":0}} main.F true false true
`, out)
}

func TestUnitsShareEqualNamesOnly(t *testing.T) {
	const common = `
import ("fmt"; "gotestcell/internal/rt")
type P@1 struct{ x int }
func (p P@1) get() int { return p.x }
var _ = fmt.Sprint
`
	out := runUnits(t, newWorkspace(t, t.TempDir()),
		common+`func run@0() { rt.Values["p"], rt.Values["ps"] = P@1{7}, []P@1{{8}} }`,
		common+`type P@2 struct{ x int }
func run@0() {
	_, newer := rt.Values["p"].(P@2)
	fmt.Println(rt.Values["p"].(P@1).x, rt.Values["ps"].([]P@1), rt.Values["p"].(interface{ get() int }).get(), newer)
}`)
	assert.Equal(t, "7 [{8}] 7 false\n", out)
}

func TestNumberedSymbolsDoNotCollide(t *testing.T) {
	formatUnit := func(n int) string {
		return fmt.Sprintf(`import "fmt"
var b@%[1]d = []byte("bytes %[1]d")
var f@%[1]d = func() int { return %[1]d }
var p@%[1]d = &[]int{%[1]d}
func run@0() {
	switch any(p@%[1]d).(type) {
	case fmt.Stringer, error:
	default:
		fmt.Println(string(b@%[1]d), f@%[1]d(), *p@%[1]d, []string{"a%[1]d", "b"})
	}
}`, n)
	}
	assert.Equal(t, "bytes 1 1 [1] [a1 b]\nbytes 2 2 [2] [a2 b]\n", runUnits(t, newWorkspace(t, t.TempDir()), formatUnit(1), formatUnit(2)))
}

func TestGenericCodeIsNotShared(t *testing.T) {
	formatUnit := func(body string) string {
		return `import "fmt"
type S@1[T any] struct{}
//go:noinline
func (S@1[T]) show() { ` + body + ` }
func run@0() { S@1[int]{}.show() }`
	}
	assert.Equal(t, "[]int\nmap[string]int\n",
		runUnits(t, newWorkspace(t, t.TempDir()), formatUnit(`fmt.Printf("%T\n", []T{})`), formatUnit(`fmt.Printf("%T\n", map[string]T{})`)))
}

func TestCallersSkipGeneratedWrappers(t *testing.T) {
	assert.Equal(t, "main.outer\n", runUnits(t, newWorkspace(t, t.TempDir()), fmt.Sprintf(`import ("fmt"; "runtime")
//go:noinline
func inner@1() { pc, _, _, _ := runtime.Caller(1); fmt.Println(runtime.FuncForPC(pc).Name()) }
//go:noinline
func outer@1() { wrapper@1() }
func run@0() { outer@1() }
//go:noinline
//line generated:%d:1
func wrapper@1() { inner@1() }`, symbol.WrapperLine)))
}

func TestImportsAreInitializedAndTheUnitIsNot(t *testing.T) {
	out := runUnits(t, newWorkspace(t, t.TempDir()), `
import ("fmt"; "go/token"; "net/http"; "os/user"; "internal/goarch"; "unsafe"; "github.com/stretchr/testify/assert")
var never@1, _ = fmt.Println("initialized")
func run@0() {
	_, err := user.LookupId("0")
	fmt.Println(token.Lookup("func"), http.ErrNoCookie, err, assert.AnError != nil, goarch.PtrSize == unsafe.Sizeof(&never@1))
}`)
	assert.Equal(t, "func http: named cookie not present <nil> true true\n", out)
}

func TestLineDirectivesKeepRelativeNames(t *testing.T) {
	w := newWorkspace(t, t.TempDir())
	out := runUnits(t, w, `import ("fmt"; "runtime")
func run@0() {
//line cellᐧ0123456789ab:5:1
	_, file, line, _ := runtime.Caller(0)
//line /a/b.go:9
	_, other, _, _ := runtime.Caller(0)
	fmt.Println(file, line, other)
}`)
	assert.Equal(t, "cellᐧ0123456789ab 5 /a/b.go\n", out)

	_, err := w.Build(t.Context(), newUnit("func run@0() {\n//line cellᐧ0123456789ab:5:1\nmissing()\n}"))
	var toolErr *CompileError
	require.ErrorAs(t, err, &toolErr)
	assert.Equal(t, "cellᐧ0123456789ab:5:1: undefined: missing\n", toolErr.Output)
}

func TestEqualBuildsShareOnePlugin(t *testing.T) {
	unit := newUnit(`func run@0() { println("shared") }`)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := newWorkspace(t, t.TempDir()).Build(canceled, unit)
	require.ErrorIs(t, err, context.Canceled)

	var group sync.WaitGroup
	files := make([]os.FileInfo, 4)
	for i := range files {
		w := newWorkspace(t, t.TempDir())
		group.Go(func() {
			plugin, err := w.Build(t.Context(), unit)
			assert.NoError(t, err)
			files[i], _ = os.Stat(plugin.Path)
		})
	}
	group.Wait()
	for _, file := range files {
		assert.True(t, os.SameFile(files[0], file))
	}
}

func TestUnitOmitsLoadedSymbols(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("other platforms use the system linker")
	}
	w := newWorkspace(t, t.TempDir())
	for path, use := range map[string]string{"fmt": "Println", "net/http": "Get"} { // in the worker, and preloaded
		plugin, err := w.Build(t.Context(), newUnit(fmt.Sprintf("import p %q\nfunc run@0() { p.%s(\"\") }", path, use)))
		require.NoError(t, err)
		info, err := os.Stat(plugin.Path)
		require.NoError(t, err)
		assert.Less(t, info.Size(), int64(200<<10), "a plugin from the system linker takes megabytes")
	}
}

// The built-in linker imports the worker's functions, types and variables, and generates the runtime's tables.
func TestInternalAndExternalLinksAreEquivalent(t *testing.T) {
	const source = `
import ("bytes"; "errors"; "fmt"; "io"; "net/url"; "os"; "reflect"; "runtime"; "strings"; "sync"; "time")
type buffer@1 struct{ *bytes.Buffer; sync.Mutex }
var table@1 [3000]struct{ u url.URL; t time.Time }
func deep@1(n int) int { var pad [100]int; if n == 0 { return pad[n] }; return deep@1(n-1) + 1 }
func run@0() {
	b := &buffer@1{Buffer: new(bytes.Buffer)}
	io.WriteString(any(b).(io.Writer), "text")
	method := reflect.ValueOf(b).MethodByName("String").Interface().(func() string)
	table@1[2999].u.Host = strings.Repeat("h", 3)
	runtime.GC()
	_, err := os.Open("/absent")
	var path *os.PathError
	defer func() { fmt.Println(recover()) }()
	fmt.Println(method(), table@1[2999].u.Host, errors.As(err, &path), errors.Is(err, os.ErrNotExist), deep@1(10000))
	fmt.Println(runtime.FuncForPC(reflect.ValueOf(fmt.Sprint).Pointer()).Name(), reflect.TypeOf(os.Stdout).NumMethod() > 20)
	_ = []int{}[b.Len()]
}`
	const expected = "text hhh true true 10000\nfmt.Sprint true\nruntime error: index out of range [4] with length 0\n"
	assert.Equal(t, expected, runUnits(t, newWorkspace(t, t.TempDir()), source))

	full := newWorkspace(t, t.TempDir())
	if pool := full.getArchiveCache(sharedToolchain.library()); pool != nil {
		pool.Close() // forces the fallback to the system linker
	}
	assert.Equal(t, expected, runUnits(t, full, source+"// system linker"))
}

func TestStandardLibrary(t *testing.T) {
	assert.Equal(t, []string{"crypto/rand", "math/rand", "math/rand/v2"}, sharedToolchain.FindStdPackages("rand"))
	assert.Empty(t, sharedToolchain.FindStdPackages("abi"))
	assert.Subset(t, sharedToolchain.ListStdPaths(), []string{"net/http", "unsafe"})

	w := newWorkspace(t, t.TempDir())
	http, err := w.Import("net/http")
	require.NoError(t, err)
	io, err := w.Import("io")
	require.NoError(t, err)
	body, _, _ := types.LookupFieldOrMethod(http.Scope().Lookup("Request").Type(), true, nil, "Body")
	assert.Same(t, io.Scope().Lookup("ReadCloser").Type(), body.Type())
	assert.FileExists(t, w.SourceDir("io")+"/pipe.go")
}

func BenchmarkBuild(b *testing.B) {
	for _, path := range []string{"fmt", "testing", "github.com/stretchr/testify/assert", "net/http"} {
		b.Run(path, func(b *testing.B) {
			w := newWorkspace(b, b.TempDir())
			use := map[string]string{"fmt": "Println", "testing": "Benchmark", "net/http": "Get"}[path]
			if use == "" {
				use = "Equal"
			}
			source := fmt.Sprintf("import (p %q; \"gotestcell/internal/rt\")\nfunc run@0() { rt.Values[\"%%d\"] = p.%s }", path, use)
			runUnits(b, w, fmt.Sprintf(source, -1))
			var plugin Plugin
			for i := 0; b.Loop(); i++ {
				var err error
				plugin, err = w.Build(b.Context(), newUnit(fmt.Sprintf(source, i)))
				require.NoError(b, err)
			}
			info, err := os.Stat(plugin.Path)
			require.NoError(b, err)
			b.ReportMetric(float64(info.Size())/1024, "KB")
		})
	}
}

func BenchmarkOpenAndImport(b *testing.B) {
	sharedToolchain.ListStdPaths()
	for b.Loop() {
		opened, err := Open(Options{Home: sharedToolchain.installation.dir, Cache: sharedToolchain.cache.dir})
		require.NoError(b, err)
		_, err = opened.Workspace(b.TempDir()).Import("net/http")
		require.NoError(b, err)
	}
}

// Only the linker's pointer masks keep these objects alive, and its function table names the callee.
func TestLinkerGeneratesRuntimeTables(t *testing.T) {
	const source = `
import ("fmt"; "runtime"; "weak")
var initialized@tables = struct{ n int; p *[64]int }{n: 1}
var large@tables [20000]struct{ n int; p *[64]int }
//line inlined:7
func getCaller@tables() (string, int) { pc, _, line, _ := runtime.Caller(0); return runtime.FuncForPC(pc).Name(), line }
//go:noinline
func allocate@tables(target **[64]int) weak.Pointer[[64]int] { *target = new([64]int); return weak.Make(*target) }
func run@0() {
	first := allocate@tables(&initialized@tables.p)
	last := allocate@tables(&large@tables[19999].p)
	runtime.GC()
	fmt.Println(first.Value() != nil, last.Value() != nil)
	fmt.Println(getCaller@tables())
}`
	w := newWorkspace(t, t.TempDir())
	if w.getArchiveCache(sharedToolchain.library()) == nil {
		t.Skip("the built-in linker is unavailable")
	}
	assert.Equal(t, "true true\nmain.getCaller 7\n", runUnits(t, w, source))
}
