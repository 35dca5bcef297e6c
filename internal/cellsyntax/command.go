package cellsyntax

import (
	"regexp"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// BodyKind is the interpretation of the lines after a magic.
type BodyKind int

const (
	// NoBody is the kind of a line magic.
	NoBody BodyKind = iota
	// GoBody is further cell magics, then Go and line magics. The shell runs it.
	GoBody
	// RawGoBody is Go without magics, which the cell magic runs itself.
	RawGoBody
	// TextBody is not Go.
	TextBody
)

// Syntax describes a magic to the parser and the editor.
type Syntax struct {
	Body BodyKind
	// Inline is true for a line magic that neither reads nor writes the namespace. It can run
	// between two statements of a segment, and so does not split the segment.
	Inline bool
	// StartsLocalScope is true if the variables declared below the magic are local to the cell.
	StartsLocalScope bool
	// GoPrefix is set if the arguments end in Go code. It matches the text between the magic's name
	// and that code, including the separating white space.
	GoPrefix *regexp.Regexp
}

// Command is one occurrence of a magic.
type Command struct {
	Syntax
	// Name is the canonical name with its prefix: "%env", "%%testcell" or "!".
	Name string
	// Args is the rest of the line, trimmed.
	Args string
	// Line is the 1-based line number.
	Line int
	// Source is the cell. The lines of the cell magics up to and including Line are empty in Source.Code.
	Source parse.Source
}

// Resolver returns the Syntax, Name and Args of the trimmed magic line.
type Resolver func(line string) (Command, error)

var (
	argumentPattern = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*'|["'])+`)
	quotedPattern   = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// SplitWords splits args at white space outside quotes, and removes the quotes.
func SplitWords(args string) []string {
	words := argumentPattern.FindAllString(args, -1)
	for i, word := range words {
		words[i] = quotedPattern.ReplaceAllStringFunc(word, Unquote)
	}
	return words
}

// Unquote removes one pair of matching quotes around text.
func Unquote(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && strings.ContainsRune("\"'`", rune(text[0])) {
		return text[1 : len(text)-1]
	}
	return text
}

// Words returns the arguments as SplitWords splits them.
func (c Command) Words() []string { return SplitWords(c.Args) }

// BodyText returns the lines after the command, unmodified.
func (c Command) BodyText() string {
	return strings.Join(strings.Split(c.Source.Text, "\n")[c.Line:], "\n")
}

// GoArgument returns the Go code that ends the arguments, or "" if there is none.
func (c Command) GoArgument() string {
	if c.GoPrefix == nil {
		return ""
	}
	args := " " + c.Args + " "
	return strings.TrimSpace(args[len(c.GoPrefix.FindString(args)):])
}

// NewLineSource returns a source whose only code is on the command's line. If code is a part of
// that line, it keeps its column.
func (c Command) NewLineSource(code string) parse.Source {
	line := strings.Split(c.Source.Text, "\n")[c.Line-1]
	column := max(strings.LastIndex(line, code), 0)
	source := c.Source
	source.Code = strings.Repeat("\n", c.Line-1) + strings.Repeat(" ", column) + code
	return source
}
