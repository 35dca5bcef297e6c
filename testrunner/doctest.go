package testrunner

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/wire"
	"gotestcell/testrunner/doctext"
)

const (
	prompt        = ">>>"
	continuation  = "..."
	doctestPrefix = "doctest:"
	// showName is the name of the parameter of a generated doctest function.
	showName = "show__"
)

// stepStartPattern matches the prompt before code, but not a separator line of > characters.
var stepStartPattern = regexp.MustCompile(`^(\s*` + prompt + `\s*)[^>\s]`)

// Step is a >>> line, with its continuation lines and its expected output.
type Step struct {
	Line, Column   int
	Code, Expected string
}

// FindDoctest returns the doctest in the doc comment of a function, method, type, constant or variable.
func FindDoctest(def *check.Def) (Case, bool) {
	doc := getDocComment(def)
	if doc == nil {
		return Case{}, false
	}
	var steps []Step
	indentation := "" // the indentation of the current step
	inStep := false
	for _, comment := range doc.List {
		text := comment.Text[2:]
		if comment.Text[1] == '*' {
			text = strings.TrimSuffix(text, "*/")
		}
		for i, line := range strings.Split(text, "\n") {
			trimmed := strings.TrimSpace(line)
			last := len(steps) - 1
			switch start := stepStartPattern.FindStringSubmatch(line); {
			case start != nil:
				position := def.Syntax.Position(comment.Pos())
				step := Step{Line: position.Line + i, Column: len(start[1]) + 1, Code: strings.TrimSpace(line[len(start[1]):])}
				if i == 0 {
					step.Column += position.Column + 1
				}
				indentation, _, _ = strings.Cut(line, prompt)
				steps = append(steps, step)
				inStep = true
			case !inStep || trimmed == "" || !strings.HasPrefix(line, indentation):
				inStep = false
			case steps[last].Expected == "" && (trimmed == continuation || strings.HasPrefix(trimmed, continuation+" ")):
				steps[last].Code += "\n" + trimmed[len(continuation):]
			default:
				steps[last].Expected += line[len(indentation):] + "\n"
			}
		}
	}
	if len(steps) == 0 {
		return Case{}, false
	}
	return Case{Name: doctestPrefix + def.Name, Kind: Doctest, Def: def, Line: steps[0].Line, Steps: steps}, true
}

func getDocComment(def *check.Def) *ast.CommentGroup {
	switch node := def.Node.(type) {
	case *ast.FuncDecl:
		return node.Doc
	case *ast.TypeSpec:
		for _, decl := range def.Syntax.Decls {
			if group, ok := decl.(*ast.GenDecl); ok && node.Doc == nil && len(group.Specs) == 1 && group.Specs[0] == node {
				return group.Doc
			}
		}
		return node.Doc
	}
	if def.Kind == check.Var || def.Kind == check.Const {
		return findCommentAbove(def)
	}
	return nil
}

var declPrefixPattern = regexp.MustCompile(`^\n[ \t]*((var|const)[ \t]+)?$`)

// findCommentAbove returns the comment on the lines above the first name of a declaration, also of one with :=.
func findCommentAbove(def *check.Def) *ast.CommentGroup {
	if def.Syntax == nil {
		return nil
	}
	comments := def.Syntax.Comments
	after, _ := slices.BinarySearchFunc(comments, def.Pos, func(group *ast.CommentGroup, pos token.Pos) int { return int(group.Pos() - pos) })
	if after > 0 && declPrefixPattern.MatchString(def.Syntax.GetTextBetween(comments[after-1].End(), def.Pos)) {
		return comments[after-1]
	}
	return nil
}

// sourceBuilder is generated source code, by line. It keeps the line numbers of a cell, so that its positions
// are the cell's.
type sourceBuilder []string

func (e *sourceBuilder) writeAtLine(line int, code string) {
	for i, text := range strings.Split(code, "\n") {
		for len(*e) < line+i {
			*e = append(*e, "")
		}
		(*e)[line+i-1] += text
	}
}

func (e sourceBuilder) buildSource(file *parse.File, label string) parse.Source {
	return parse.Source{Text: file.Source.Text, Code: strings.Join(e, "\n"), Label: label}
}

func (c Case) getDoctestFuncName() string { return fmt.Sprint("doctest__", c.Line) }

// writeDoctest writes a function that runs c.Steps. A step whose line is in voidLines has no value to
// display.
func (c Case) writeDoctest(builder *sourceBuilder, voidLines map[int]bool) {
	builder.writeAtLine(max(c.Line-1, 1), fmt.Sprintf("func %s(%s func(...interface{})) { ", c.getDoctestFuncName(), showName))
	for i, step := range c.Steps {
		code := trimTrailingComment(step.Code)
		indentWidth := step.Column - 1
		if _, err := parser.ParseExpr(code); err == nil && !voidLines[step.Line] {
			code = showName + "(" + code + ")"
			indentWidth = max(indentWidth-len(showName+"("), 0)
		} else {
			code += "; " + showName + "()"
		}
		if i == len(c.Steps)-1 {
			code += " };"
		}
		builder.writeAtLine(step.Line, strings.Repeat(" ", indentWidth)+code)
	}
}

func trimTrailingComment(code string) string {
	for kind, text := range fingerprint.ScanTokens(code) {
		if kind == token.COMMENT && strings.HasSuffix(code, text) {
			return strings.TrimRight(strings.TrimSuffix(code, text), " \t")
		}
	}
	return code
}

// findVoidSteps adds to voidLines the steps that would have no result as a cell's last line.
func findVoidSteps(cell *check.Cell, voidLines map[int]bool) {
	for _, decl := range cell.Syntax.Decls {
		for node := range ast.Preorder(decl) {
			show, ok := node.(*ast.CallExpr)
			if !ok || len(show.Args) != 1 || types.ExprString(show.Fun) != showName {
				continue
			}
			if call, ok := ast.Unparen(show.Args[0]).(*ast.CallExpr); ok {
				voidLines[cell.Syntax.Position(show.Pos()).Line] = cell.Info.Types[call].IsVoid() || check.IsPrintCall(cell.Info, call)
			}
		}
	}
}

// compareDoctestOutput compares the output of each executed step with its expected text. It returns the line of
// the first mismatch, and a message that describes all mismatches.
func (c Case) compareDoctestOutput(stdout string, stepValues []wire.StepValue) (line int, message string) {
	printed := strings.Split(stdout, wire.StepEnd)
	for i, step := range c.Steps[:min(len(stepValues), len(printed), len(c.Steps))] {
		stepOutput := indentLines(printed[i], "")
		candidates := []string{stepOutput + stepValues[i].Result, stepOutput + stepValues[i].Printed}
		if slices.ContainsFunc(candidates, func(actual string) bool { return doctext.Equal(actual, step.Expected) }) {
			continue
		}
		if line == 0 {
			line = step.Line
		}
		message += prompt + " " + step.Code + "\n" + formatMismatch(candidates[0], step.Expected, "")
	}
	return line, message
}

func formatMismatch(actual, expected, qualifier string) string {
	return "got:\n" + indentLines(truncateMiddle(actual), "    ") + "want" + qualifier + ":\n" + indentLines(expected, "    ")
}

// compareExampleOutput compares stdout with c.Output as go test does. It returns the failure message, or "" if
// they match.
func (c Case) compareExampleOutput(stdout string) string {
	actual := strings.Split(strings.TrimSpace(stdout), "\n")
	expected := strings.Split(c.Output, "\n")
	qualifier := ""
	if c.Unordered {
		slices.Sort(actual)
		slices.Sort(expected)
		qualifier = " (unordered)"
	}
	if slices.Equal(actual, expected) {
		return ""
	}
	return formatMismatch(stdout, c.Output, qualifier)
}
