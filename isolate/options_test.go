package isolate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/isolate"
)

func TestParseOptions(t *testing.T) {
	for line, expected := range map[string]isolate.Options{
		"":                               {},
		"debug (a, skip)->(c,d) shared":  {Debug: true, Shared: true, Inputs: []string{"a", "skip"}, Outputs: []string{"c", "d"}},
		"noglobals(a) -> (größe)":        {NoGlobals: true, Inputs: []string{"a"}, Outputs: []string{"größe"}},
		"->(c, c,) noreturn // and (b)":  {NoReturn: true, Outputs: []string{"c"}},
		"verbose dryrun skip banner (_)": {Verbose: true, DryRun: true, Skip: true, Banner: true, Inputs: []string{"_"}},
	} {
		actual, err := isolate.ParseOptions(line)
		require.NoError(t, err, line)
		assert.Equal(t, expected, actual, line)
	}
	for line, expected := range map[string]string{
		"verbos":   "did you mean verbose?",
		"skipping": `unknown option "skipping"`,
		"(a)(b)":   "two lists of inputs",
		"->c":      "(a, b)->(c, d)",
		"((a))":    "(a, b)->(c, d)",
		"->(a.b)":  `"a.b" cannot be one of the outputs`,
		"(func)":   `"func" cannot be one of the inputs`,
	} {
		_, err := isolate.ParseOptions(line)
		assert.ErrorContains(t, err, expected, line)
	}
}
