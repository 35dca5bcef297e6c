package lower

import (
	"bytes"
	"fmt"
	"go/scanner"
	"go/token"
)

// The compiler records no column above maxColumn. It takes a call at the position of an enclosing inlined call for
// recursion, and does not inline it. So a long line with a closure, whose body can be inlined on that line, is wrapped.
const maxColumn = 255

// mayInlineClosure reports whether line may invoke a literal, range over a func, or pass a literal beyond maxColumn.
func mayInlineClosure(line []byte) bool {
	return bytes.Contains(line, []byte("}(")) || bytes.Contains(line, []byte("range ")) || bytes.Contains(line[maxColumn:], []byte("(func(")) ||
		bytes.Contains(line[maxColumn:], []byte(" func("))
}

// wrapLongLines returns source with line breaks in such lines, and directives that preserve all positions.
func wrapLongLines(source []byte) []byte {
	isWrapped := map[int]bool{} // by line number
	lineNumber := 0
	for line := range bytes.Lines(source) {
		lineNumber++
		if len(line) > maxColumn && mayInlineClosure(line) {
			isWrapped[lineNumber] = true
		}
	}
	if len(isWrapped) == 0 {
		return source
	}

	file := token.NewFileSet().AddFile("", -1, len(source))
	var tokens scanner.Scanner
	tokens.Init(file, source, nil, 0)
	var wrapped []byte
	copiedLength := 0
	for pos, kind, _ := tokens.Scan(); kind != token.EOF; pos, kind, _ = tokens.Scan() {
		if kind != token.LPAREN && kind != token.LBRACE { // no semicolon is inserted after these
			continue
		}
		physical := file.PositionFor(pos, false)
		end := physical.Offset + 1
		if isWrapped[physical.Line] && min(physical.Column, end-copiedLength) > maxColumn/2 {
			position := file.Position(pos)
			wrapped = fmt.Appendf(wrapped, "%s\n/*line :%d:%d*/", source[copiedLength:end], position.Line, position.Column+1)
			copiedLength = end
		}
	}
	return append(wrapped, source[copiedLength:]...)
}
