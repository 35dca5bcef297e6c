package parse

import (
	"fmt"
	"go/scanner"
	"go/token"
	"strings"
	"unicode"
	"unicode/utf8"

	"gotestcell/internal/symbol"
)

// sections are three copies of a cell, each with the items of the other two replaced by spaces.
type sections struct {
	imports, decls, stmts []byte
	hasPackage            bool
}

type lexeme struct {
	offset int
	tok    token.Token
	lit    string
}

// scanTokens calls yield for each token of code, comments included, until it returns false.
func scanTokens(code []byte, onError scanner.ErrorHandler, yield func(lexeme) bool) {
	file := token.NewFileSet().AddFile("", -1, len(code))
	var s scanner.Scanner
	s.Init(file, code, onError, scanner.ScanComments)
	for {
		pos, tok, lit := s.Scan()
		if tok == token.EOF || !yield(lexeme{file.Offset(pos), tok, lit}) {
			return
		}
	}
}

var closingBrackets = map[token.Token]token.Token{token.LPAREN: token.RPAREN, token.LBRACK: token.RBRACK, token.LBRACE: token.RBRACE}

// GetDepthDelta returns 1 for an opening bracket, -1 for a closing bracket, and 0 for any other token.
func GetDepthDelta(tok token.Token) int {
	switch tok {
	case token.LPAREN, token.LBRACK, token.LBRACE:
		return 1
	case token.RPAREN, token.RBRACK, token.RBRACE:
		return -1
	}
	return 0
}

// isUnicodeSpace reports whether lit starts with a Unicode space or a zero-width character, which
// pasted code often contains.
func isUnicodeSpace(lit string) bool {
	r, _ := utf8.DecodeRuneInString(lit)
	return unicode.IsSpace(r) || r == '\u200B' || r == '\uFEFF'
}

// maxLeadingTokens covers the longest prefix that classifies an item: func ( name [ ( of a generic method.
const maxLeadingTokens = 5

type splitter struct {
	sections
	name, text   string
	code         []byte
	openBrackets []lexeme
	// leadingTokens holds the first tokens of the current item that are outside all brackets.
	leadingTokens []token.Token
	itemStart     int
	itemCount     int
	directives    []lexeme
	err           error
}

// splitItems distributes the top-level items of text among sections. An item includes its preceding
// comments.
func splitItems(name, text string) (sections, error) {
	s := &splitter{name: name, text: text, code: []byte(text)}
	s.imports = blankBytes(text)
	s.decls = blankBytes(text)
	s.stmts = blankBytes(text)
	scanTokens(s.code, func(pos token.Position, message string) {
		if !isUnicodeSpace(text[pos.Offset:]) {
			s.recordError(pos.Offset, message)
		}
	}, s.consumeToken)
	if len(s.openBrackets) > 0 {
		last := s.openBrackets[len(s.openBrackets)-1]
		s.recordBracketError(len(strings.TrimRight(text, " \t\n")), last.offset, fmt.Sprintf("this %s is never closed", last.tok))
	}
	s.endItem(len(text))
	for _, directive := range s.directives {
		for _, section := range [][]byte{s.imports, s.decls, s.stmts} {
			copy(section[directive.offset:], directive.lit)
		}
	}
	return s.sections, s.err
}

func blankBytes(text string) []byte {
	blank := []byte(text)
	for i, b := range blank {
		if b != '\n' {
			blank[i] = ' '
		}
	}
	return blank
}

func (s *splitter) recordError(offset int, message string) {
	if s.err == nil {
		s.err = newErrorAt(s.name, s.text, offset, message)
	}
}

func (s *splitter) consumeToken(l lexeme) bool {
	switch {
	case l.tok == token.COMMENT:
		if strings.HasPrefix(l.lit, "//line ") || strings.HasPrefix(l.lit, "/*line ") {
			s.directives = append(s.directives, l)
		}
		return true
	case l.tok == token.ILLEGAL && isUnicodeSpace(l.lit):
		copy(s.code[l.offset:], blankBytes(l.lit))
		return true
	case l.tok == token.IDENT && strings.Contains(l.lit, symbol.Mark):
		s.recordError(l.offset, "the letter "+symbol.Mark+" (U+1427) is reserved for generated identifiers")
	case l.tok == token.SEMICOLON && len(s.openBrackets) == 0:
		s.endItem(min(l.offset+1, len(s.code)))
		return s.err == nil
	}
	if len(s.openBrackets) == 0 && len(s.leadingTokens) < maxLeadingTokens {
		s.leadingTokens = append(s.leadingTokens, l.tok)
	}
	s.trackBracket(l)
	return s.err == nil
}

func (s *splitter) trackBracket(l lexeme) {
	switch last := len(s.openBrackets) - 1; GetDepthDelta(l.tok) {
	case 1:
		s.openBrackets = append(s.openBrackets, l)
		if len(s.openBrackets) > MaxDepth {
			s.recordError(l.offset, fmt.Sprintf("brackets are nested deeper than the limit of %d", MaxDepth))
		}
	case -1:
		switch {
		case last < 0:
			s.recordError(l.offset, fmt.Sprintf("unexpected %s", l.tok))
		case closingBrackets[s.openBrackets[last].tok] != l.tok:
			s.recordBracketError(l.offset, l.offset, fmt.Sprintf("unexpected %s, expected %s", l.tok, closingBrackets[s.openBrackets[last].tok]))
		default:
			s.openBrackets = s.openBrackets[:last]
		}
	}
}

// selectSection returns the section of the current item, or nil for a package clause.
func (s *splitter) selectSection() *[]byte {
	var leading [maxLeadingTokens]token.Token
	copy(leading[:], s.leadingTokens)
	switch leading[0] {
	case token.PACKAGE:
		if s.itemCount == 0 && len(s.leadingTokens) == 2 && leading[1] == token.IDENT {
			return nil
		}
	case token.IMPORT:
		return &s.imports
	case token.CONST, token.TYPE:
		return &s.decls
	case token.FUNC:
		// A literal's result type may be a name with type arguments, but no parenthesis follows it.
		isMethod := leading[2] == token.IDENT && leading[3] == token.LPAREN
		isGenericMethod := leading[2] == token.IDENT && leading[3] == token.LBRACK && leading[4] == token.LPAREN
		if leading[1] == token.IDENT || isMethod || isGenericMethod {
			return &s.decls
		}
	}
	return &s.stmts
}

func (s *splitter) endItem(end int) {
	if section := s.selectSection(); section != nil {
		copy((*section)[s.itemStart:], s.code[s.itemStart:end])
	} else {
		s.hasPackage = true
	}
	s.itemStart = end
	s.leadingTokens = s.leadingTokens[:0]
	s.itemCount++
}
