package cellsyntax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/magic"
)

func parsePlan(code string) *cellsyntax.Plan {
	return cellsyntax.Parse(cellsyntax.NewSource(code), magic.Resolve, nil)
}

// formatPlan lists the nodes of plan: a magic as name@line, and a segment as its code in braces.
func formatPlan(plan *cellsyntax.Plan) string {
	var nodes []string
	addCommands := func(prefix string, commands ...cellsyntax.Command) {
		for _, command := range commands {
			nodes = append(nodes, fmt.Sprintf("%s%s@%d", prefix, command.Name, command.Line))
		}
	}
	if plan.Query != nil {
		nodes = append(nodes, "query:"+plan.Query.Subject)
	}
	addCommands("", plan.Headers...)
	for _, step := range plan.Steps {
		if step.Command != nil {
			addCommands("", *step.Command)
			continue
		}
		node := "{" + strings.Join(strings.Fields(step.Segment.Source.Code), " ") + "}"
		if step.Segment.Options.NoResult {
			node = "quiet" + node
		}
		if step.Segment.Options.LocalVars {
			node = "local" + node
		}
		nodes = append(nodes, node)
		addCommands("inline:", step.Segment.Inline...)
	}
	if plan.Err != nil {
		nodes = append(nodes, fmt.Sprintf("error@%d", plan.Err.Line))
	}
	return strings.Join(nodes, " ")
}

func TestParse(t *testing.T) {
	for code, expected := range map[string]string{
		"a\nb":                        "{a b}",
		"a\n%env A=1\nb":              "{a b} inline:%env@2",
		"a\n%env A=1":                 "quiet{a} %env@2",
		"a\n%who\nb":                  "quiet{a} %who@2 {b}",
		"a\n!make\nimport \"p\"":      `quiet{a} !@2 {import "p"}`,
		"a\n%main\nb":                 "quiet{a} %%@2 local{b}",
		"s := `\n%who\n`":             "{s := ` %who `}",
		"\n%%time\n%%testcell (a)\nb": "%%time@2 %%testcell@3 {b}",
		"%%time\n%%sh\n%%nosuch":      "%%time@1 %%bash@2",
		"%%timeit\n%nosuch":           "%%timeit@1",
		"%%testcell\na\n%nosuch":      "%%testcell@1 error@3",
		"a\n%%time":                   "error@2",
		"\uFEFF//gonb:%ls\r\na\r\n":   "%who@1 {a}",
		"strings.Cut??":               "query:strings.Cut",
	} {
		assert.Equal(t, expected, formatPlan(parsePlan(code)), "%q", code)
	}
}

func TestCommandArguments(t *testing.T) {
	header := parsePlan("%%time\n%%writefile -a 'b c'\n\n text").Headers[1]
	assert.Equal(t, []string{"-a", "b c"}, header.Words())
	assert.Equal(t, "\n text", header.BodyText())

	command := parsePlan("\n%timeit -n 3 -x").Steps[0].Command
	assert.Equal(t, "-x", command.GoArgument())
	assert.Equal(t, "\n             -x", command.NewLineSource("-x").Code)
}

// FuzzParse checks that the steps of a plan partition the lines of the body.
func FuzzParse(f *testing.F) {
	f.Add("%env A=1\nx := `\n%no\n`\n%cd ..\ny := 2\n%who\n%% -n 'a b'\nz")
	f.Add("%%testcell (a, b)->(c) verbose\n%config skip = on")
	f.Fuzz(func(t *testing.T, code string) {
		source := cellsyntax.NewSource(code)
		plan := cellsyntax.Parse(source, magic.Resolve, nil)
		if plan.Err != nil || !plan.HasGoBody() {
			return
		}
		lines := strings.Split(source.Code, "\n")
		for _, command := range plan.ListCommands() {
			require.NotEmpty(t, lines[command.Line-1], "line %d is in two commands", command.Line)
			lines[command.Line-1] = ""
		}
		for _, step := range plan.Steps {
			if step.Segment == nil {
				continue
			}
			for i, text := range strings.Split(step.Segment.Source.Code, "\n") {
				if text != "" {
					require.Equal(t, lines[i], text)
					lines[i] = ""
				}
			}
		}
		remainder := strings.Join(lines, "\n")
		assert.Empty(t, parse.FindMagicLines(remainder, func([]int, int, int) bool { return false }), "a magic line is in no command")
	})
}
