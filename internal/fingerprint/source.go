// Package fingerprint computes content hashes of cells, files and environment variables.
//
// Source is hashed as a normalized token stream, so comments and formatting do not affect the
// hash. A file is hashed with SHA-256, memoized by its metadata; a directory tree is a Merkle hash
// of its entries. Stored test results contain these hashes, so the algorithms must not change.
package fingerprint

import (
	"go/scanner"
	"go/token"
	"iter"
	"regexp"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// ScanTokens yields the tokens of text, including comments, each with its literal.
func ScanTokens(text string) iter.Seq2[token.Token, string] {
	return func(yield func(token.Token, string) bool) {
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, scanner.ScanComments)
		for {
			_, kind, literal := s.Scan()
			if kind.IsOperator() {
				literal = kind.String()
			}
			if kind == token.EOF || !yield(kind, literal) {
				return
			}
		}
	}
}

// HashCode hashes Go source without its comments and formatting.
func HashCode(text string) string { return symbol.Hash(normalizeTokens(text, false)...) }

// HashCell is HashCode for a whole cell or test file. It also covers magic lines and the comments
// that the kernel interprets: directives, doctests and the expected output of examples.
func HashCell(text string) string {
	text = parse.NormalizeText(text)
	if HasTextBody(text) {
		return symbol.Hash(strings.TrimSpace(text))
	}
	parts := normalizeTokens(text, true)
	if strings.ContainsAny(text, "%!") {
		parts = append(parts, magicLine.FindAllString(text, -1)...)
	}
	return symbol.Hash(parts...)
}

// HasTextBody reports whether the cell text starts with a cell magic whose body is not Go.
func HasTextBody(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "%%") && !goMagic.MatchString(text)
}

var (
	goMagic             = regexp.MustCompile(`^%%(testcell|time|profile|\s)`)
	magicLine           = regexp.MustCompile(`(?m)^[ \t]*[%!].*\S`)
	directive           = regexp.MustCompile(`^//(go|gonb|testcell):`)
	expectedOutputStart = regexp.MustCompile(`(?i)>>>|^(//|/\*)\s*(unordered )?output:`)
)

func normalizeTokens(text string, withComments bool) []string {
	tokens := make([]string, 0, 32)
	// A separator is buffered, because one before a closing bracket is only formatting.
	separator := ""
	inExpectedOutput := false
	for kind, literal := range ScanTokens(text) {
		switch kind {
		case token.COMMENT:
			inExpectedOutput = inExpectedOutput || expectedOutputStart.MatchString(literal)
			if withComments && (inExpectedOutput || directive.MatchString(literal)) {
				tokens = append(tokens, strings.TrimSpace(literal))
			}
			continue
		case token.SEMICOLON, token.COMMA:
			separator += literal
			continue
		case token.RBRACE, token.RPAREN, token.RBRACK:
			separator = ""
		}
		tokens = append(tokens, separator, literal)
		separator = ""
		inExpectedOutput = false
	}
	return tokens
}

// FindIdentifiers returns the identifiers in text.
func FindIdentifiers(text string) map[string]bool {
	names := map[string]bool{}
	for kind, literal := range ScanTokens(text) {
		if kind == token.IDENT {
			names[literal] = true
		}
	}
	return names
}

// FindDeclaredInputs returns the paths of the //testcell:input lines in text.
func FindDeclaredInputs(text string) (paths []string) {
	const prefix = "//testcell:input"
	if !strings.Contains(text, prefix) {
		return nil
	}
	for kind, literal := range ScanTokens(text) {
		if path, ok := strings.CutPrefix(literal, prefix); ok && kind == token.COMMENT && (path == "" || path[0] <= ' ') {
			paths = append(paths, strings.Trim(strings.TrimSpace(path), `"`))
		}
	}
	return paths
}

// HashEnv hashes the value of an environment variable, so that the value itself is never stored.
func HashEnv(value string, isSet bool) string {
	if !isSet {
		return Missing
	}
	return symbol.Hash(value)
}
