package parse

import (
	"go/token"
	"slices"
	"strings"

	"gotestcell/internal/lazyregexp"
)

// ScanState is the lexical state at the end of possibly incomplete code.
type ScanState struct {
	// Literal is token.STRING, CHAR or COMMENT if the code ends inside such a token, which starts at
	// offset LiteralStart.
	Literal      token.Token
	LiteralStart int
	// ExpectsToken is true if the last token, such as an operator, must be followed by another.
	ExpectsToken bool
	// Invalid is true if no suffix can make the code valid.
	Invalid bool

	code   string
	levels []bracketLevel // the top level, then each open bracket
}

// bracketLevel is the state of the current statement at one nesting depth.
type bracketLevel struct {
	bracket    lexeme
	closer     string
	firstToken token.Token
	// keywords are the keywords whose block or call has not started yet.
	keywords                 []lexeme
	inHeader, inCase, inFunc bool
}

// ScanToEnd scans code and returns the final state.
func ScanToEnd(code string) *ScanState {
	s := &ScanState{code: code, levels: []bracketLevel{{}}}
	var last lexeme
	unterminated := -1
	scanTokens([]byte(code), func(at token.Position, message string) {
		if strings.HasSuffix(message, "not terminated") {
			unterminated = at.Offset
		}
	}, func(l lexeme) bool {
		if rest := code[l.offset:]; l.tok != token.SEMICOLON && (l.offset == unterminated || strings.HasPrefix(rest, "//")) {
			if rest[0] == '`' || strings.HasPrefix(rest, "/*") || !strings.Contains(rest, "\n") {
				s.Literal = l.tok
				s.LiteralStart = l.offset
			}
			s.Invalid = s.Invalid || rest[0] == '"' || rest[0] == '\''
		}
		if l.tok != token.COMMENT {
			s.consumeToken(l, last)
			last = l
		}
		return true
	})
	s.ExpectsToken = last.tok != token.SEMICOLON && last.tok != token.ILLEGAL && GetDepthDelta(last.tok) == 0 && last.tok != token.COLON
	return s
}

// typeBeforeBracePattern matches the end of []T, map[K]*p.T, struct and interface, whose brace starts no block.
var typeBeforeBracePattern = lazyregexp.New(`(\]\*?[\pL_][\pL\d_.]*|\bstruct|\binterface)\s*$`)

func (s *ScanState) consumeToken(l, previous lexeme) {
	top := &s.levels[len(s.levels)-1]
	if top.firstToken == token.ILLEGAL {
		top.firstToken = l.tok
	}
	switch l.tok {
	case token.IF, token.FOR, token.SWITCH, token.SELECT:
		top.inHeader = true
		top.keywords = append(top.keywords, l)
	case token.ELSE, token.RANGE, token.GO, token.DEFER:
		top.keywords = append(top.keywords, l)
	case token.CASE, token.COLON:
		top.inCase = l.tok == token.CASE
	case token.FUNC:
		top.inFunc = true
	case token.SEMICOLON:
		if !top.inHeader && l.offset < len(s.code) {
			*top = bracketLevel{bracket: top.bracket, closer: top.closer}
		}
	case token.LBRACE:
		if previous.tok == token.ELSE || (top.inHeader && !top.inFunc && !typeBeforeBracePattern().MatchString(s.code[max(l.offset-100, 0):l.offset])) {
			top.inHeader = false
			top.keywords = nil
		}
		top.inFunc = false
	}
	switch GetDepthDelta(l.tok) {
	case 1:
		opened := bracketLevel{bracket: l, closer: closingBrackets[l.tok].String()}
		if previous.tok == token.MAP {
			opened.closer += "int"
		}
		s.levels = append(s.levels, opened)
	case -1:
		if closingBrackets[top.bracket.tok] != l.tok {
			s.Invalid = true
		} else {
			s.levels = s.levels[:len(s.levels)-1]
		}
	}
}

// Depth is the number of open brackets.
func (s *ScanState) Depth() int { return len(s.levels) - 1 }

// IsIncomplete reports whether the code is a valid prefix that continues on the next line.
func (s *ScanState) IsIncomplete() bool {
	inMultilineLiteral := s.Literal != token.ILLEGAL && !strings.HasPrefix(s.code[s.LiteralStart:], "//")
	return !s.Invalid && (inMultilineLiteral || s.ExpectsToken || s.Depth() > 0)
}

// IsInImport reports whether the code ends inside an import declaration.
func (s *ScanState) IsInImport() bool { return s.levels[0].firstToken == token.IMPORT }

// ListOpenParens returns the offsets of the open parentheses, innermost first.
func (s *ScanState) ListOpenParens() (offsets []int) {
	for _, l := range slices.Backward(s.levels) {
		if l.bracket.tok == token.LPAREN {
			offsets = append(offsets, l.bracket.offset)
		}
	}
	return offsets
}

// CloseBrackets returns the code followed by the closing tokens needed to parse it. Offsets are
// preserved. An incomplete header, such as "for _, v := range x", becomes simple statements.
func (s *ScanState) CloseBrackets() string {
	closed := []byte(s.code)
	for _, l := range slices.Backward(s.levels) {
		for i, keyword := range l.keywords {
			if keyword.tok != token.ELSE {
				copy(closed[keyword.offset:], blankBytes(keyword.lit))
			}
			if i > 0 && l.keywords[i-1].tok == token.ELSE { // a block preserves the scope of the first if statement
				closed[keyword.offset] = '{'
				closed = append(closed, '}')
			}
		}
		if l.inCase {
			closed = append(closed, ':')
		}
		closed = append(closed, l.closer...)
	}
	return string(closed)
}

// BlankText returns text with every byte except newlines replaced by a space.
func BlankText(text string) string { return string(blankBytes(text)) }
