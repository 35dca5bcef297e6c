package cellsyntax

import (
	"errors"
	"fmt"
	goparser "go/parser"
	"go/scanner"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
)

// NamespaceFunc returns the namespace of a body that follows the given cell magics.
type NamespaceFunc func(headers []Command) *check.Namespace

type parser struct {
	resolve      Resolver
	getNamespace NamespaceFunc
	plan         *Plan
	// source is the cell without the headers parsed so far, and lines are the lines of source.Code.
	source parse.Source
	lines  []string
}

// Parse parses source, which NewSource has normalized. getNamespace is called only for an ambiguous
// ! line; if it is nil, every such line is a shell command.
func Parse(source parse.Source, resolve Resolver, getNamespace NamespaceFunc) *Plan {
	plan := &Plan{Query: ParseQuery(source.Code), GoSource: source}
	if plan.Query != nil {
		return plan
	}
	p := &parser{resolve: resolve, getNamespace: getNamespace, plan: plan, source: source, lines: strings.Split(source.Code, "\n")}
	plan.Err = p.parseHeaders()
	plan.GoSource = p.source
	if plan.Err != nil || !plan.HasGoBody() {
		return plan
	}
	magicLines := parse.FindMagicLines(p.source.Code, p.isGoExpression)
	if len(magicLines) == 0 {
		plan.Steps = []Step{{Segment: &Segment{Source: p.source}}}
		return plan
	}
	plan.GoSource = p.extractLines(1, len(p.lines), magicLines)
	plan.Steps, plan.Err = p.partitionBody(magicLines)
	return plan
}

// parseHeaders consumes the leading cell magics, up to the first one whose body is not a GoBody.
func (p *parser) parseHeaders() *LineError {
	for i, line := range p.lines {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if !isCellMagic(line) {
			break
		}
		p.lines[i] = ""
		p.source.Code = strings.Join(p.lines, "\n")
		header, err := p.parseCommand(i+1, line)
		if err != nil {
			return err
		}
		p.plan.Headers = append(p.plan.Headers, header)
		if header.Body != GoBody {
			break
		}
	}
	return nil
}

func (p *parser) parseCommand(number int, text string) (Command, *LineError) {
	if shellCommand, ok := strings.CutPrefix(text, "$"); ok { // gophernotes' form of !
		text = "!" + shellCommand
	}
	command, err := p.resolve(text)
	if err != nil {
		return command, &LineError{Source: p.source, Line: number, Text: text, Err: err}
	}
	command.Line = number
	command.Source = p.source
	return command, nil
}

// partitionBody splits the body at every magic line that cannot run inside a segment.
func (p *parser) partitionBody(magicLines []int) ([]Step, *LineError) {
	var (
		steps     []Step
		inline    []Command // the inline magics since firstLine
		firstLine = 1
		isLocal   bool
	)
	// endSegment appends the segment that ends before line endLine. The inline magics after its
	// last Go line become steps.
	endSegment := func(endLine int) {
		source := p.extractLines(firstLine, endLine-1, magicLines)
		if containsGo(source.Code) {
			segment := &Segment{Source: source, Options: check.Options{NoResult: true, LocalVars: isLocal}}
			lastGoLine := strings.Count(strings.TrimRight(source.Code, " \t\n"), "\n") + 1
			for len(inline) > 0 && inline[0].Line < lastGoLine {
				segment.Inline = append(segment.Inline, inline[0])
				segment.Source.Magics = append(segment.Source.Magics, inline[0].Line)
				inline = inline[1:]
			}
			steps = append(steps, Step{Segment: segment})
		}
		for _, command := range inline {
			steps = append(steps, Step{Command: &command})
		}
		firstLine = endLine + 1
		inline = nil
	}

	lastImportLine := findLastImportLine(p.lines)
	commandEnd := 0 // the last line of the previous command
	for _, number := range magicLines {
		if number <= commandEnd {
			continue
		}
		commandEnd = number - 1 + parse.CountCommandLines(strings.TrimSpace(strings.Join(p.lines[number-1:], "\n")))
		text := strings.TrimSpace(strings.ReplaceAll(strings.Join(p.lines[number-1:commandEnd], "\n"), "\\\n", ""))
		command, err := p.parseCommand(number, text)
		if err != nil {
			return nil, err
		}
		if command.Body != NoBody {
			return nil, &LineError{Source: p.source, Line: number, Text: text, Err: fmt.Errorf("%s must be the first line of its cell", command.Name)}
		}
		// A magic above an import is never inline, because it may create the imported package.
		if command.Inline && number > lastImportLine && containsGo(p.extractLines(firstLine, number-1, magicLines).Code) {
			inline = append(inline, command)
			continue
		}
		endSegment(number)
		steps = append(steps, Step{Command: &command})
		isLocal = isLocal || command.StartsLocalScope
	}
	endSegment(len(p.lines) + 1)

	// Only a segment that ends the cell has a result.
	if last := steps[len(steps)-1]; last.Segment != nil {
		last.Segment.Options.NoResult = false
	}
	return steps, nil
}

// extractLines returns the lines from first to last, with all others and magicLines empty.
func (p *parser) extractLines(first, last int, magicLines []int) parse.Source {
	lines := make([]string, last)
	copy(lines[first-1:], p.lines[first-1:])
	for _, number := range magicLines {
		if number <= last {
			lines[number-1] = ""
		}
	}
	source := p.source
	source.Code = strings.Join(lines, "\n")
	return source
}

// isGoExpression reports whether the lines from first to last, which start with !, type-check at
// their position. magicLines are the magic lines above them.
func (p *parser) isGoExpression(magicLines []int, first, last int) bool {
	if p.getNamespace == nil {
		return false
	}
	if _, err := goparser.ParseExpr(strings.Join(p.lines[first-1:last], "\n")); err != nil {
		return false
	}
	// The expression may call functions declared below it, so the whole cell is checked.
	laterLines := findMagicCandidates(strings.Join(p.lines[last:], "\n"))
	for i := range laterLines {
		laterLines[i] += last
	}
	ns := p.getNamespace(p.plan.Headers)
	syntax, err := parse.Parse(ns.FileSet(), p.extractLines(1, len(p.lines), slices.Concat(magicLines, laterLines)))
	if err != nil {
		return true // so that the syntax error is reported, and no command runs
	}
	_, err = ns.Check(syntax, check.Options{})
	typeErrors, _ := errors.AsType[scanner.ErrorList](err)
	return !slices.ContainsFunc(typeErrors, func(e *scanner.Error) bool {
		return e.Pos.Filename == syntax.Name && first <= e.Pos.Line && e.Pos.Line <= last
	})
}
