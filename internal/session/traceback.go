package session

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/engine/lower"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// FormatTraceback formats frames as for a compiled program, without the frames of the worker and the
// runtime. It collapses direct recursion.
func (s *Session) FormatTraceback(frames []wire.Frame) []string {
	frames = slices.DeleteFunc(slices.Clone(frames), isInternalFrame)
	for len(frames) > 0 && !s.isUserFrame(frames[len(frames)-1]) {
		frames = frames[:len(frames)-1]
	}
	return s.formatFrames(frames)
}

func (s *Session) formatFrames(frames []wire.Frame) []string {
	var lines []string
	for formatted := 0; len(frames) > 0; formatted++ {
		if formatted == maxFrames {
			return append(lines, "  …")
		}
		frame := frames[0]
		repeats := 0
		for frames = frames[1:]; len(frames) > 0 && frames[0].File == frame.File && frames[0].Line == frame.Line; frames = frames[1:] {
			if frames[0].Function == frame.Function {
				repeats++
			}
		}
		location := fmt.Sprintf("%s:%d", s.Demangle(frame.File), s.workspace.FindCurrentLine(frame.File, frame.Line))
		if text, ok := s.GetSourceLine(frame.File, frame.Line); ok {
			// The runtime records no column, so use that of the first non-blank character.
			location += ":" + strconv.Itoa(len(text)-len(strings.TrimLeft(text, " \t"))+1)
		}
		if name := demangleFunctionName(frame.Function); name != "" {
			location += ", in " + name
		}
		if repeats > 0 {
			location += " (recursive)"
		}
		lines = append(lines, "  at "+location)
		lines = append(lines, s.quoteLine(frame.File, frame.Line, 0)...)
	}
	return lines
}

// isUserFrame reports whether frame is in a cell or in a local package.
func (s *Session) isUserFrame(frame wire.Frame) bool {
	return strings.HasPrefix(frame.Function, "main.") || s.workspace.IsLocalFile(frame.File)
}

func isInternalFrame(frame wire.Frame) bool {
	return frame.File == lower.GeneratedFile || slices.ContainsFunc([]string{"runtime.", "internal/", "gotestcell/", "reflect.Value.", "github.com/traefik/yaegi/"},
		func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) })
}

const literalSuffixSyntax = `(?:\.func\d+|\.\d+|-range\d+|\.gowrap\d+|\.deferwrap\d+|-fm)+`

var (
	literalSuffixPattern = regexp.MustCompile(literalSuffixSyntax + `$`)
	// inlinedCallersPattern matches the callers that the compiler prepends to the name of an inlined
	// function literal.
	inlinedCallersPattern = regexp.MustCompile(`^.*(?:` + literalSuffixSyntax + `|` + symbol.BodyName + `)\.`)
)

// demangleFunctionName returns the source name of a generated function, or "" for a cell's statements.
func demangleFunctionName(generated string) string {
	name, inNotebook := strings.CutPrefix(symbol.Strip(generated), "main.")
	if !inNotebook {
		return name
	}
	inCell := strings.HasPrefix(name, symbol.BodyName)
	// The linker treats a second occurrence of the body's name as a method body, and strips its
	// underscore.
	name = inlinedCallersPattern.ReplaceAllString(literalSuffixPattern.ReplaceAllString(name, ""), "")
	if inCell && (name == symbol.BodyName || "_"+name == symbol.BodyName) {
		return ""
	}
	return strings.NewReplacer("[...]", "", "(*", "", ")", "", "._", ".").Replace(name)
}
