package parse

import (
	"cmp"
	"errors"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// recordBracketError records an unbalanced bracket in the current item. The imbalance is detected
// only at detectedOffset, so a syntax error before that, which is where the compiler would stop,
// takes precedence over message at offset.
func (s *splitter) recordBracketError(detectedOffset, offset int, message string) {
	if s.err != nil {
		return
	}
	prefix := "package main; "
	if s.selectSection() == &s.stmts {
		prefix += "func _() { "
	}
	_, err := parser.ParseFile(token.NewFileSet(), "", prefix+string(s.code[s.itemStart:]), parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		first := slices.MinFunc(list, func(a, b *scanner.Error) int { return cmp.Compare(a.Pos.Offset, b.Pos.Offset) })
		if errorOffset := first.Pos.Offset - len(prefix) + s.itemStart; s.itemStart <= errorOffset && errorOffset < detectedOffset {
			offset = errorOffset
			message = first.Msg + formatBracketHint(first.Msg, s.text[s.itemStart:errorOffset])
		}
	}
	s.recordError(offset, message)
}

// formatBracketHint names the bracket that is open at the end of code, if message reports a missing comma.
func formatBracketHint(message, code string) string {
	state := ScanToEnd(code)
	if !strings.HasPrefix(message, "missing ','") || state.Depth() == 0 {
		return ""
	}
	return "; possibly missing " + closingBrackets[state.levels[state.Depth()].bracket.tok].String()
}
