package console

import (
	"go/scanner"
	"go/token"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// highlightCode adds color escape sequences to Go tokens and magic names, and changes nothing else.
func (s *screen) highlightCode(code string) string {
	colors := make([]string, len(code))
	color := func(color string, start, length int) {
		for i := start; i < min(start+length, len(code)); i++ {
			colors[i] = color
		}
	}
	lines := strings.SplitAfter(code, "\n")
	for _, number := range parse.FindMagicLines(code, func([]int, int, int) bool { return false }) {
		line := lines[number-1]
		name := strings.Fields(line)[0]
		color(magenta, len(strings.Join(lines[:number-1], ""))+strings.Index(line, name), len(name))
		lines[number-1] = parse.BlankText(line)
	}
	file := token.NewFileSet().AddFile("", -1, len(code))
	var tokens scanner.Scanner
	tokens.Init(file, []byte(strings.Join(lines, "")), nil, scanner.ScanComments)
	for pos, tok, text := tokens.Scan(); tok != token.EOF; pos, tok, text = tokens.Scan() {
		if c := getTokenColor(tok, text); c != "" {
			color(c, file.Offset(pos), len(text))
		}
	}
	// The editor draws each line separately, so no color may span a line break.
	var highlighted strings.Builder
	start := 0
	for end := 1; end <= len(code); end++ {
		if end == len(code) || colors[end] != colors[start] || code[end] == '\n' || code[start] == '\n' {
			if code[start] == '\n' {
				colors[start] = ""
			}
			highlighted.WriteString(s.colorizeText(colors[start], code[start:end]))
			start = end
		}
	}
	return highlighted.String()
}

func getTokenColor(tok token.Token, text string) string {
	switch {
	case tok.IsKeyword():
		return green
	case tok == token.COMMENT:
		return gray
	case tok == token.STRING || tok == token.CHAR:
		return yellow
	case tok != token.IDENT && tok.IsLiteral():
		return blue
	case tok == token.IDENT && types.Universe.Lookup(text) != nil:
		return cyan
	}
	return ""
}
