package parse

import (
	"bytes"
	"go/token"
	"strings"
)

// FindMagicLines returns the numbers of the lines of text that start with %, ! or $ at a top-level
// statement boundary, so never inside a string, a comment or brackets, and of the lines that continue
// a shell command. A ! line is omitted if isGo returns true.
// isGo receives the lines found so far, and the first and last line of the statement.
func FindMagicLines(text string, isGo func(magicLines []int, line, lastLine int) bool) []int {
	var magicLines []int
	rest := []byte(text)
	line := 1
	for {
		offset, ok := findNextMagic(rest)
		if !ok {
			return magicLines
		}
		line += bytes.Count(rest[:offset], newline)
		rest = rest[offset:]
		lineCount := countStatementLines(rest)
		isStatement := rest[0] == '!' && lineCount > 0 && isGo(magicLines, line, line+lineCount-1)
		if !isStatement {
			lineCount = CountCommandLines(string(rest))
			for i := range lineCount {
				magicLines = append(magicLines, line+i)
			}
		}
		for range lineCount {
			_, rest, _ = bytes.Cut(rest, newline)
		}
		line += lineCount
	}
}

// CountCommandLines returns the line count of the magic at the start of text. A shell command
// continues after an unescaped final backslash, unless the next line is blank.
func CountCommandLines(text string) (lineCount int) {
	for line := range strings.SplitSeq(text, "\n") {
		if strings.TrimSpace(line) == "" {
			break
		}
		lineCount++
		backslashCount := len(line) - len(strings.TrimRight(line, `\`))
		if backslashCount%2 == 0 || text[0] == '%' {
			break
		}
	}
	return lineCount
}

var newline = []byte("\n")

func findNextMagic(code []byte) (offset int, found bool) {
	depth := 0
	atStart := true
	scanTokens(code, nil, func(l lexeme) bool {
		if l.tok == token.COMMENT || (l.tok == token.ILLEGAL && isUnicodeSpace(l.lit)) {
			return true
		}
		if atStart && l.offset < len(code) && strings.IndexByte("%!$", code[l.offset]) >= 0 {
			indent := code[bytes.LastIndexByte(code[:l.offset], '\n')+1 : l.offset]
			offset = l.offset
			found = len(bytes.TrimSpace(indent)) == 0
		}
		depth += GetDepthDelta(l.tok)
		atStart = depth <= 0 && l.tok == token.SEMICOLON
		return !found
	})
	return offset, found
}

// countStatementLines returns the line count of the first statement in code, or 0 if code has a
// lexical error.
func countStatementLines(code []byte) (lineCount int) {
	depth := 0
	valid := true
	scanTokens(code, func(token.Position, string) { valid = false }, func(l lexeme) bool {
		depth += GetDepthDelta(l.tok)
		if depth == 0 && l.lit == "\n" && valid {
			lineCount = bytes.Count(code[:l.offset], newline) + 1
		}
		return valid && lineCount == 0
	})
	return lineCount
}
