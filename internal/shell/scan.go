package shell

import (
	"bufio"
	"errors"
	"fmt"
	"go/token"
	"io"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/magic"
)

var errCellTooLarge = fmt.Errorf("a cell of the input is larger than the limit of %d bytes", parse.MaxBytes)

// ScanCells splits input into cells at each line where a console would execute the code. A comment belongs to
// the code below it, and a package clause makes the rest of input one cell.
func ScanCells(input io.Reader, yield func(string) bool) error {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, parse.MaxBytes)
	var cell strings.Builder
	started := false
	isProgram := false
	nextCheckSize := 0
	mayComplete := acceptAnyLine
	for lines.Scan() {
		line := parse.NormalizeText(lines.Text())
		if cell.Len() > 0 {
			cell.WriteByte('\n')
		}
		cell.WriteString(line)
		if cell.Len() > parse.MaxBytes {
			return errCellTooLarge
		}
		if text := strings.TrimSpace(line); !started && text != "" && (!strings.HasPrefix(text, "//") || strings.HasPrefix(text, "//gonb:")) {
			started = true
			isProgram = strings.HasPrefix(text, "package ")
		}
		// Each completeness check scans the whole cell. To stay linear in a long cell, an indented line is checked
		// only after the cell's size has doubled.
		indented := strings.TrimSpace(line) != "" && strings.ContainsAny(line[:1], " \t")
		if !started || isProgram || (indented && cell.Len() < nextCheckSize) || !mayComplete(line) {
			continue
		}
		if status, _ := CheckCompleteness(cell.String()); status == Incomplete {
			if cell.Len() > longCellBytes {
				nextCheckSize = 2 * cell.Len()
			}
			mayComplete = selectLineFilter(cell.String())
			continue
		}
		if !yield(cell.String()) {
			return nil
		}
		cell.Reset()
		started = false
		nextCheckSize = 0
		mayComplete = acceptAnyLine
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errCellTooLarge
	}
	if started && lines.Err() == nil {
		yield(cell.String())
	}
	return lines.Err()
}

const longCellBytes = 16 << 10

func acceptAnyLine(string) bool { return true }

// selectLineFilter returns a function that reports whether a line can be the first to complete code. It
// avoids the checks in the body of a cell magic and in a raw string, which are often long and not indented.
func selectLineFilter(code string) func(line string) bool {
	draft := cellsyntax.ParseDraft(code, magic.Resolve)
	if draft.IsBlock {
		return func(line string) bool { return strings.TrimSpace(line) == "" }
	}
	if parse.ScanToEnd(draft.GoCode).Literal == token.STRING {
		return func(line string) bool { return strings.Contains(line, "`") }
	}
	return acceptAnyLine
}
