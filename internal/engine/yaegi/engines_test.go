package yaegi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/toolchain"
)

func withEngine(engine session.EngineChoice) func(*shell.Options) {
	return func(options *shell.Options) { options.Engine = engine }
}

func TestYaegiOnly(t *testing.T) {
	shelltest.RunTranscripts(t, "../../shell/testdata/engine_alone.txt", withEngine(session.Yaegi))
}

func TestCompilerOnly(t *testing.T) {
	n := shelltest.New(t, withEngine(session.Compile))
	assert.Equal(t, "3", n.Must("a := 1\na + 2").Value)
	assert.Equal(t, "compiled: the engine is set to compile\n", n.Must("%engine").Stdout)
}

func TestYaegiOnlyReportsUnsupportedCode(t *testing.T) {
	n := shelltest.New(t, withEngine(session.Yaegi))
	n.Must("kept := 1")
	reply := n.Run("kept = 2\nfor line := range strings.Lines(\"a\") { fmt.Println(line) }")
	assert.Contains(t, reply.Text, "In[2]:2: yaegi cannot run this, though it is valid Go")
	assert.Equal(t, "1", n.Must("kept").Value)
	assert.Equal(t, "yaegi\n", n.Must("%engine").Stdout)
}

func TestYaegiOnlyRejectsJSONMethodsThatItWouldSkip(t *testing.T) {
	n := shelltest.New(t, withEngine(session.Yaegi))
	n.Must("type Celsius struct{ Degrees int }\nfunc (c Celsius) MarshalJSON() ([]byte, error) { return []byte(`0`), nil }")
	n.Must("type Reading struct{ Samples []Celsius }")
	assert.Contains(t, n.Run("json.Marshal(Reading{})").Text, "Marshal cannot call MarshalJSON")
	assert.Contains(t, n.Run("json.NewEncoder(os.Stdout).Encode(Celsius{})").Text, "Encode cannot call MarshalJSON")
	assert.Equal(t, "[1]\n", n.Must("json.NewEncoder(os.Stdout).Encode([]int{1})").Stdout)
}

func TestWithoutACompiler(t *testing.T) {
	t.Setenv("CC", "no-such-compiler")
	tools, err := toolchain.Open(toolchain.Options{})
	require.NoError(t, err)
	n := shelltest.New(t, func(options *shell.Options) { options.Toolchain = tools })
	assert.Equal(t, "111", n.Must("n, steps := 27, 0\nfor n > 1 { if steps++; n%2 == 0 { n /= 2 } else { n = 3*n + 1 } }\nsteps").Value)
	n.Must("func double(n int) int { return 2 * n }")
	for _, code := range []string{"steps = 0\ndefer fmt.Println()", "steps = double(1)", "steps = len(sha3.SumSHAKE128(nil, 2))"} {
		reply := n.Run(code)
		assert.Contains(t, reply.Text, "a C compiler is missing", code)
		assert.Contains(t, reply.Text, "GOTESTCELL_ENGINE=yaegi", code)
	}
	assert.Equal(t, "111", n.Must("steps").Value)
}

func TestErrorsMatchCompiledEngine(t *testing.T) {
	interpreted := shelltest.New(t)
	compiled := shelltest.New(t, withEngine(session.Compile))
	const declarations = `type P struct{ n int }
func (p P) Get() int { return []int{}[p.n] }
func half(n int) int { return n / 2 }
s, p, xs, long := "abc", P{1}, []int{1, 2}, strings.Repeat("line\n", 3)
var null *P
var stringer fmt.Stringer
var fn func()`
	interpreted.Must(declarations)
	compiled.Must(declarations)
	for _, code := range []string{
		`assert(s[0] == 'b')`, `assert(half(p.n) > 0 || !(len(xs) == 2), "with", xs)`, `assert(long == "line\nlane\n")`,
		`assert(strings.HasPrefix(s, "b"))`, `assert(p == P{2})`, `assert(null != nil)`, `assert(false)`,
		"p.Get()", "null.Get()", "stringer.String()", "fn()", "panic(p)", "panic(nil)", `panic(errors.New(s))`,
		"strings.Repeat(s, -1)", "make([]int, p.n-2)", "make([]int, p.n<<50)", "make([]int, 2, p.n)", "xs[:1:p.n+5]", "1 << -p.n",
	} {
		actual := interpreted.Run(code)
		expected := compiled.Run(code)
		require.NotNil(t, expected.Err, code)
		assert.True(t, interpreted.Session.LastEngine().Interpreted, "%s: %s", code, interpreted.Session.LastEngine())
		assert.Equal(t, expected.Text, actual.Text, code)
	}
}
