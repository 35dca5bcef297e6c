package magic

import (
	"fmt"
	"strconv"
	"strings"

	"gotestcell/internal/cellsyntax"
)

// Generator is the argument of Magic.Export. It names symbols of the exported module.
type Generator interface {
	// Qualify imports the standard package path, and returns the expression for its member name.
	Qualify(path, name string) string
	// UseSupportFunc returns the expression for a function of export/support/notebook/system.go.
	UseSupportFunc(name string) string
	// IsImported reports whether the notebook's code imports path.
	IsImported(path string) bool
}

// exportNothing is the Export of a magic that has no effect on a program, apart from Go that it runs.
func exportNothing(Generator, cellsyntax.Command) string { return "" }

// formatCheckedCall returns a statement that panics if the formatted call returns an error.
func formatCheckedCall(g Generator, format string, args ...any) string {
	return g.UseSupportFunc("Must") + "(" + fmt.Sprintf(format, args...) + ")"
}

// quoteList returns a comma-separated list of string literals.
func quoteList(first string, rest []string) string {
	list := strconv.Quote(first)
	for _, word := range rest {
		list += ", " + strconv.Quote(word)
	}
	return list
}

// QuoteText returns a string literal, which is raw if that avoids escapes.
func QuoteText(text string) string {
	if strings.ContainsAny(text, "\n\"\\") && strconv.CanBackquote(strings.ReplaceAll(text, "\n", "")) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}
