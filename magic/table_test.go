package magic_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/cellsyntax"
	"gotestcell/magic"
)

var manualRowPattern = regexp.MustCompile("(?m)^\\| `([%!].*?)` \\| (.*) \\|$")

func TestManualListsEveryMagic(t *testing.T) {
	manual, err := os.ReadFile("../docs/magics.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(manual), "## Every magic")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented, expected []string
	for _, match := range manualRowPattern.FindAllStringSubmatch(section, -1) {
		documented = append(documented, strings.ReplaceAll(match[1]+" "+match[2], `\|`, "|"))
	}
	for _, row := range magic.Table() {
		expected = append(expected, row.Synopsis()+" "+row.Help)
	}
	assert.Equal(t, expected, documented)
}

func TestRowsAreConsistent(t *testing.T) {
	// Type checking depends on these resources, so static analysis must model writes to them.
	const checkerInputs = magic.Names | magic.Configuration | magic.Directory | magic.Environment | magic.Modules
	for _, row := range magic.Table() {
		t.Run(row.Name, func(t *testing.T) {
			for _, name := range append([]string{row.Name}, row.Aliases...) {
				command, err := magic.Resolve(name)
				require.NoError(t, err)
				assert.Same(t, row, magic.Lookup(command.Name), "%s resolves to another row", name)
			}
			assert.NotNil(t, row.Run)
			isCellMagic := strings.HasPrefix(row.Name, "%%") && row.Name != "%%"
			assert.Equal(t, isCellMagic, row.Body != cellsyntax.NoBody, "exactly the cell magics have a body")
			assert.False(t, row.Isolatable && row.Writes != 0, "a testcell does not roll back a magic's writes")
			assert.False(t, row.Inline && (row.Writes&magic.Names != 0 || row.GoPrefix != nil), "an inline magic cannot change the namespace")
			assert.False(t, row.Simulate == nil && (row.Writes&checkerInputs != 0 || row.GoPrefix != nil), "Simulate is missing")
		})
	}
}

func TestIsolateRejectsMagicsWithSideEffects(t *testing.T) {
	for code, expected := range map[string]string{
		"x := 1\n%reset":         "line 2: %reset cannot be isolated",
		"%%time\n%%bash\nls":     "line 2: %%bash cannot be isolated",
		"%%testcell shared\nx++": "line 1: %%testcell cannot be isolated",
		"a()\n%env A=1\nb()":     "line 2: %env cannot be isolated",
		"//gonb:%cd ..":          "line 1: %cd cannot be isolated",
		"%nosuch":                "line 1: %nosuch cannot be isolated",
		"\n%time !touch file":    "line 2: a shell command cannot be isolated",
		"%time %time %env A=1":   "line 1: %env cannot be isolated",
		"%reset\t?":              "line 1: %reset cannot be isolated",
	} {
		_, err := magic.Isolate(code)
		assert.ErrorContains(t, err, expected, "%q", code)
	}
	for _, code := range []string{"x++", "%%time\n%who\n%timeit -n 1 f()", "s := `\n%reset\n`"} {
		cell, err := magic.Isolate(code)
		require.NoError(t, err)
		assert.Equal(t, "%%testcell noreturn\n"+code, cell)
	}
}
