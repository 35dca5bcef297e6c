// Package doctext compares the output of a doctest with the expected text in its comment.
package doctext

import (
	"slices"
	"strings"
)

// Equal reports whether actual equals expected, ignoring what a comment cannot represent: empty lines,
// which would end the expected text, trailing white space, indentation common to all lines, and the width
// of a tab.
func Equal(actual, expected string) bool {
	return slices.EqualFunc(dedentLines(actual), dedentLines(expected), func(actual, expected string) bool {
		return actual == expected || (strings.Contains(actual+expected, "\t") && slices.Equal(strings.Fields(actual), strings.Fields(expected)))
	})
}

func dedentLines(text string) (lines []string) {
	indentWidth := len(text)
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \t\r\n")
		if line != "" {
			lines = append(lines, line)
			indentWidth = min(indentWidth, len(line)-len(strings.TrimLeft(line, " \t")))
		}
	}
	for i := range lines {
		lines[i] = lines[i][indentWidth:]
	}
	return lines
}
