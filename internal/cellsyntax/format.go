package cellsyntax

import (
	"go/format"
	goparser "go/parser"
	"go/scanner"
	"go/token"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// Format returns code with its Go formatted as by gofmt. Magic lines, a body that is not Go, and a final
// semicolon, which hides the result, are unchanged. A syntax error is a scanner.ErrorList with the cell's lines.
func Format(code string, resolve Resolver) (string, error) {
	code = parse.NormalizeText(code)
	if ParseQuery(code) != nil || ParseDraft(code, resolve).HasTextBody {
		return code, nil
	}
	lines := strings.SplitAfter(code, "\n")
	var formatted strings.Builder
	start := 0
	for _, number := range append(findMagicCandidates(code), len(lines)+1) {
		segment := strings.Join(lines[start:number-1], "")
		if _, err := parse.Parse(token.NewFileSet(), parse.Source{Code: strings.Repeat("\n", start) + segment}); err != nil {
			return "", err
		}
		text, err := formatSegment(segment)
		if err != nil {
			return "", err
		}
		formatted.WriteString(text)
		if number <= len(lines) {
			formatted.WriteString(lines[number-1])
		}
		start = number
	}
	return strings.Trim(formatted.String(), "\n"), nil
}

// formatSegment formats each run of declarations and each run of statements on its own, because
// go/format accepts either but not both.
func formatSegment(segment string) (string, error) {
	items, _, endsWithSemicolon := splitTopLevelItems(segment)
	var formatted, run strings.Builder
	for i, item := range items {
		run.WriteString(item)
		if i+1 < len(items) && isFileLevel(items[i+1]) == isFileLevel(item) {
			continue
		}
		text, err := format.Source([]byte(strings.TrimSpace(run.String())))
		if err != nil {
			return "", err
		}
		leadingSpace := strings.TrimSuffix(run.String(), strings.TrimLeft(run.String(), " \t\n"))
		trailingSpace := strings.TrimPrefix(run.String(), strings.TrimRight(run.String(), " \t\n"))
		if strings.Contains(leadingSpace, "\n") {
			formatted.WriteString("\n")
		}
		if trimmed := strings.TrimSpace(string(text)); trimmed != "" {
			formatted.WriteString(trimmed + strings.Repeat("\n", max(1, min(2, strings.Count(trailingSpace, "\n")))))
		}
		run.Reset()
	}
	text := formatted.String()
	if endsWithSemicolon {
		_, end, _ := splitTopLevelItems(text)
		text = text[:end] + ";" + text[end:]
	}
	return text, nil
}

// splitTopLevelItems splits code after each line that ends a top-level declaration or statement. It also
// returns the end offset of the last token, and whether that is a semicolon.
func splitTopLevelItems(code string) (items []string, lastTokenEnd int, endsWithSemicolon bool) {
	file := token.NewFileSet().AddFile("", -1, len(code))
	var s scanner.Scanner
	s.Init(file, []byte(code), nil, 0)
	start := 0
	depth := 0
	for position, tok, literal := s.Scan(); tok != token.EOF; position, tok, literal = s.Scan() {
		offset := file.Offset(position)
		depth += parse.GetDepthDelta(tok)
		if tok != token.SEMICOLON || literal == ";" {
			lastTokenEnd = file.Offset(s.End())
			endsWithSemicolon = tok == token.SEMICOLON
		} else if depth == 0 && offset < len(code) && !strings.Contains(code[lastTokenEnd:offset], "/*") {
			items = append(items, code[start:offset+1])
			start = offset + 1
		}
	}
	if start < len(code) {
		items = append(items, code[start:])
	}
	return items, lastTokenEnd, endsWithSemicolon
}

// isFileLevel reports whether item is invalid in a function: a package clause, an import or a function.
func isFileLevel(item string) bool {
	_, err := goparser.ParseFile(token.NewFileSet(), "", "package p; func _() {\n"+item+"\n}", goparser.SkipObjectResolution)
	return err != nil
}
