// Package cellsyntax parses the text of a cell into a Plan: its magic commands and the Go segments
// between them. Execution, static analysis and export all consume the same Plan.
//
// Parsing has three passes. The first consumes the leading cell magics (%%name). The second finds
// the magic lines of the body with Go's scanner: a line is a magic if it starts with %, ! or $ where
// a top-level statement could start. A line that starts with ! is ambiguous, and is Go if it
// type-checks as an expression. The third pass partitions the body into steps at the magic lines.
//
// A segment is a copy of the cell in which all other lines are empty, so positions need no mapping.
// The package contains no magic's name: a Resolver supplies the Syntax of each.
package cellsyntax

import (
	"cmp"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
)

// Plan is a parsed cell.
type Plan struct {
	// Query is set if the whole cell is a help query. The plan then has no headers and no steps.
	Query *Query
	// Headers are the cell magics, outermost first.
	Headers []Command
	// Steps are the body, in execution order. There are none if the last header consumes the body.
	Steps []Step
	// GoSource is the cell with every magic line empty.
	GoSource parse.Source
	// Err is the first invalid magic line. It follows all of Headers, and Steps is empty.
	Err *LineError
}

// Step is a line magic or a Go segment. Exactly one field is set.
type Step struct {
	Command *Command
	Segment *Segment
}

// Segment is a range of Go lines that is checked and compiled as one unit.
type Segment struct {
	Source  parse.Source
	Options check.Options
	// Inline are the magics between the segment's statements, parallel to Source.Magics.
	Inline []Command
}

// LineError is an error in a magic line.
type LineError struct {
	// Source contains the line, Line is its 1-based number, and Text is its trimmed text.
	Source parse.Source
	Line   int
	Text   string
	Err    error
}

func (e *LineError) Error() string { return e.Err.Error() }

func (e *LineError) Unwrap() error { return e.Err }

// HasGoBody reports whether the body consists of steps, that is, whether no header consumes it.
func (p *Plan) HasGoBody() bool {
	return p.Query == nil && !slices.ContainsFunc(p.Headers, func(header Command) bool { return header.Body != GoBody })
}

// ListCommands returns every magic command of the plan, in line order.
func (p *Plan) ListCommands() []Command {
	commands := slices.Clone(p.Headers)
	for _, step := range p.Steps {
		if step.Command != nil {
			commands = append(commands, *step.Command)
		} else {
			commands = append(commands, step.Segment.Inline...)
		}
	}
	slices.SortStableFunc(commands, func(a, b Command) int { return cmp.Compare(a.Line, b.Line) })
	return commands
}
