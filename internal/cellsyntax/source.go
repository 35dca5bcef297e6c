package cellsyntax

import (
	"go/scanner"
	"go/token"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// gonbPrefix makes a magic line a Go comment, for editors that parse the cell.
const gonbPrefix = "//gonb:"

// NewSource normalizes the text of a cell: it removes a byte-order mark, carriage returns, and the
// //gonb: prefix of magic lines.
func NewSource(text string) parse.Source {
	text = parse.NormalizeText(text)
	if !strings.Contains(text, gonbPrefix) {
		return parse.NewSource(text)
	}
	lines := strings.Split(text, "\n")
	unprefixed := make([]string, len(lines))
	for i, line := range lines {
		unprefixed[i] = strings.TrimPrefix(line, gonbPrefix)
	}
	// A prefix inside a string literal stays.
	for _, number := range findMagicCandidates(strings.Join(unprefixed, "\n")) {
		lines[number-1] = unprefixed[number-1]
	}
	return parse.NewSource(strings.Join(lines, "\n"))
}

// findMagicCandidates returns the numbers of the magic lines, including every ambiguous ! line.
func findMagicCandidates(code string) []int {
	return parse.FindMagicLines(code, func([]int, int, int) bool { return false })
}

// isCellMagic excludes gonb's bare %%, which is a line magic. The line must be trimmed.
func isCellMagic(line string) bool {
	return strings.HasPrefix(line, "%%") && strings.Fields(line)[0] != "%%"
}

// containsGo reports whether code has a token other than a comment.
func containsGo(code string) bool {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, 0)
	_, first, _ := s.Scan()
	return first != token.EOF
}

// findLastImportLine returns the number of the last line that starts an import, or 0.
func findLastImportLine(lines []string) (number int) {
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "import ") {
			number = i + 1
		}
	}
	return number
}
