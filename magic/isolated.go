package magic

import (
	"fmt"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
)

// Isolate returns a cell that runs code and leaves nothing in the notebook, not even its result.
// It rejects code with a magic that is not Isolatable.
func Isolate(code string) (string, error) {
	if err := checkIsolatable(cellsyntax.NewSource(code)); err != nil {
		return "", err
	}
	return "%%testcell noreturn\n" + parse.NormalizeText(code), nil
}

// checkIsolatable checks the magics of source, and recursively those in their Go arguments.
func checkIsolatable(source parse.Source) error {
	// The semicolon line keeps the source from being a query, as the %%testcell line will.
	source.Code += "\n;"
	plan := cellsyntax.Parse(source, Resolve, nil)
	for _, command := range plan.ListCommands() {
		if !Lookup(command.Name).Isolatable {
			return newIsolationError(command.Line, command.Name)
		}
		if code := command.GoArgument(); code != "" {
			if err := checkIsolatable(command.NewLineSource(code)); err != nil {
				return err
			}
		}
	}
	if plan.Err != nil {
		return newIsolationError(plan.Err.Line, strings.Fields(plan.Err.Text)[0])
	}
	return nil
}

func newIsolationError(line int, name string) error {
	if strings.HasPrefix(name, "!") {
		return fmt.Errorf("line %d: a shell command cannot be isolated; if the line is Go, put it in parentheses", line)
	}
	var allowed []string
	for _, magic := range table {
		if magic.Isolatable {
			allowed = append(allowed, magic.Name)
		}
	}
	return fmt.Errorf("line %d: %s cannot be isolated; the magics that can are %s", line, name, strings.Join(allowed, ", "))
}
