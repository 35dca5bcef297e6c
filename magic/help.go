package magic

import (
	"context"
	"strings"

	"gotestcell/internal/cellsyntax"
)

var helpMagics = []*Magic{
	{
		Name: "%help", Aliases: []string{"%lsmagic"}, Usage: "[magic]", Argument: MagicArgument,
		Help:       "List the magics, or describe one.",
		Syntax:     cellsyntax.Syntax{Inline: true},
		Isolatable: true,
		Run:        printHelp, Export: exportNothing,
	},
}

func printHelp(_ context.Context, c *Call) error {
	text, err := FormatHelp(c.Args)
	c.Printf("%s", text)
	return err
}

// FormatHelp describes the magics with the given name, whose percent signs are optional. An empty
// name selects all magics.
func FormatHelp(name string) (string, error) {
	var text strings.Builder
	if name == "" {
		for _, magic := range table {
			text.WriteString(magic.formatHelp())
		}
		return text.String() + "name? and name??\n    Show a name's type, value and documentation, or its source too.\n", nil
	}
	candidates := []string{name}
	if !strings.ContainsAny(name[:1], "%!") {
		candidates = []string{"%" + name, "%%" + name}
	}
	for _, candidate := range candidates {
		if command, err := Resolve(candidate); err == nil {
			magic := Lookup(command.Name)
			text.WriteString(magic.formatHelp())
			if magic.ParseTestcell != nil {
				text.WriteString(testcellDetails)
			}
		}
	}
	if text.Len() == 0 {
		_, err := Resolve(candidates[0])
		return "", err
	}
	return text.String(), nil
}

func (m *Magic) formatHelp() string { return m.Synopsis() + "\n    " + m.Help + "\n" }
