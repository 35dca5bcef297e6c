package cellsyntax

import (
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/lazyregexp"
)

// Draft is an incomplete cell in an editor. Unlike a Plan, it tolerates errors and keeps byte offsets.
type Draft struct {
	// Commands are the magics that resolve.
	Commands []Command
	// GoCode is the cell with spaces in place of everything that is not Go.
	GoCode string
	// HasTextBody is true if a cell magic takes a body that is not Go.
	HasTextBody bool
	// IsBlock is true if a magic applies to the lines below it, so a console reads up to an empty line.
	IsBlock bool

	code string
	// goColumns maps the number of each magic line to the offset of its Go code, or to -1 if it has none.
	goColumns map[int]int
}

// negationPattern matches a ! line that is more likely Go than a command: !f(x), !a.b or !a && b.
var negationPattern = lazyregexp.New(`^!(\(|[\pL_][\pL\d_]*(\(|\[|\.\pL?|\s+(&&|\|\|)\s*$))`)

// ParseDraft classifies the lines of code without type-checking.
func ParseDraft(code string, resolve Resolver) *Draft {
	d := &Draft{code: code, goColumns: map[int]int{}}
	lines := strings.Split(code, "\n")
	for _, number := range findMagicCandidates(code) {
		line := lines[number-1]
		text := strings.TrimSpace(line)
		if negationPattern().MatchString(text) {
			continue
		}
		command, err := resolve(text)
		if err == nil {
			command.Line = number
			d.Commands = append(d.Commands, command)
		}
		d.IsBlock = d.IsBlock || isCellMagic(text) || command.StartsLocalScope
		column := findGoColumn(line, command)
		d.goColumns[number] = column
		if column < 0 {
			column = len(line)
		}
		lines[number-1] = parse.BlankText(line[:column]) + line[column:]
		if command.Body == TextBody {
			d.HasTextBody = true
			for i := number; i < len(lines); i++ {
				lines[i] = parse.BlankText(lines[i])
			}
			break
		}
	}
	d.GoCode = strings.Join(lines, "\n")
	return d
}

// findGoColumn returns the offset of the Go code in command's line, or -1.
func findGoColumn(line string, command Command) int {
	if command.GoPrefix == nil {
		return -1
	}
	nameEnd := strings.Index(line, command.Name) + len(command.Name)
	prefix := command.GoPrefix.FindString(line[nameEnd:])
	if prefix == "" {
		return -1
	}
	return nameEnd + len(prefix)
}

// Cursor is a position in a draft.
type Cursor struct {
	// Before and After are the parts of the line on either side. Before has no indentation.
	Before, After string
	// InMagic is true in a magic line, except in its Go code.
	InMagic bool
	// Command is the magic on the line, or nil.
	Command *Command
}

// LocateCursor describes the byte offset.
func (d *Draft) LocateCursor(offset int) Cursor {
	number := strings.Count(d.code[:offset], "\n") + 1
	before := d.code[strings.LastIndexByte(d.code[:offset], '\n')+1 : offset]
	after, _, _ := strings.Cut(d.code[offset:], "\n")
	goColumn, isMagicLine := d.goColumns[number]
	cursor := Cursor{
		Before:  strings.TrimLeft(before, " \t"),
		After:   after,
		InMagic: isMagicLine && (goColumn < 0 || len(before) < goColumn),
	}
	if i := slices.IndexFunc(d.Commands, func(command Command) bool { return command.Line == number }); i >= 0 {
		cursor.Command = &d.Commands[i]
	}
	return cursor
}
