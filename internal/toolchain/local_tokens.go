package toolchain

import (
	"go/scanner"
	"go/token"
	"os"
	"slices"
	"strings"
)

// scanTokens returns the tokens of a Go file and their line numbers. It omits the comments that cannot
// affect the compiled code.
func scanTokens(text string) (tokens []string, lines []int) {
	file := token.NewFileSet().AddFile("", -1, len(text))
	var s scanner.Scanner
	s.Init(file, []byte(text), nil, scanner.ScanComments)
	hasPreamble := strings.Contains(text, `"C"`) // cgo compiles comments
	for {
		pos, kind, literal := s.Scan()
		switch {
		case kind == token.EOF:
			return tokens, lines
		case kind == token.COMMENT && !hasPreamble && !isDirective(literal):
			continue
		case kind == token.SEMICOLON:
			literal = "" // "\n" if the scanner inserted it
		}
		tokens = append(tokens, kind.String()+literal)
		lines = append(lines, file.PositionFor(pos, false).Line)
	}
}

func isDirective(comment string) bool {
	return slices.ContainsFunc([]string{"//go:", "//line ", "/*line ", "// +build"}, func(prefix string) bool { return strings.HasPrefix(comment, prefix) })
}

// FindCurrentLine returns the line at which a compiled line of file is now. An edit of comments moves
// code without compiling it again.
func (w *Workspace) FindCurrentLine(file string, line int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path := range w.locals {
		p := w.packages[w.getCurrentPath(path)]
		if p == nil || p.local == nil || p.local.texts[file] == "" {
			continue
		}
		data, _ := os.ReadFile(file) // a missing file has other tokens
		currentTokens, currentLines := scanTokens(normalizeSource(data))
		compiledTokens, compiledLines := scanTokens(p.local.texts[file])
		if index := slices.Index(compiledLines, line); index >= 0 && slices.Equal(compiledTokens, currentTokens) {
			return currentLines[index]
		}
	}
	return line
}
