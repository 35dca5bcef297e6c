package isolate

import (
	"go/ast"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/output"
)

// FormatListing renders a testcell as a Go function, for the verbose and dryrun options. code is the
// cell's text, including magic lines.
func FormatListing(syntax *parse.File, code string, options Options) output.Bundle {
	lines := strings.Split(code, "\n")
	goLines := strings.Split(syntax.Source.Code, "\n")
	inBody, verbatim := classifyLines(syntax, len(lines))
	var topLevel, body []string
	for i, line := range lines {
		switch {
		case verbatim[i]:
			body = append(body, line)
		case line != goLines[i]:
			body = append(body, "\t// "+line)
		case inBody[i]:
			body = append(body, strings.TrimRight("\t"+line, " \t"))
		default:
			topLevel = append(topLevel, line)
		}
	}
	var text strings.Builder
	if declarations := strings.Trim(strings.Join(topLevel, "\n"), "\n"); declarations != "" {
		text.WriteString(declarations + "\n\n")
	}
	text.WriteString(formatDocComment(options) + "func testcell() {\n")
	if statements := strings.Trim(strings.Join(body, "\n"), "\n"); statements != "" {
		text.WriteString(statements + "\n")
	}
	text.WriteString("}")
	fence := "```"
	for strings.Contains(text.String(), fence) {
		fence += "`"
	}
	bundle := output.Text(text.String())
	bundle.Data["text/markdown"] = fence + "go\n" + text.String() + "\n" + fence
	return bundle
}

// classifyLines reports for each of the count lines whether it belongs in the function body, and
// whether it continues a string literal there. A comment is classified with the code that follows it.
func classifyLines(syntax *parse.File, count int) (inBody, verbatim []bool) {
	inBody = make([]bool, count)
	verbatim = make([]bool, count)
	classified := make([]bool, count)
	getLineRange := func(node ast.Node) (first, last int) {
		return syntax.Position(node.Pos()).Line - 1, min(syntax.Position(node.End()).Line, count) - 1
	}
	classify := func(node ast.Node, isStatement bool) {
		for i, last := getLineRange(node); i <= last; i++ {
			classified[i] = true
			inBody[i] = isStatement
		}
	}
	for _, spec := range syntax.Imports {
		classify(spec, false)
	}
	for _, decl := range syntax.Decls {
		classify(decl, false)
	}
	for _, stmt := range syntax.Stmts {
		classify(stmt, true)
		for node := range ast.Preorder(stmt) {
			if literal, ok := node.(*ast.BasicLit); ok {
				for i, last := getLineRange(literal); i < last; i++ {
					verbatim[i+1] = true
				}
			}
		}
	}
	nextInBody := true
	for i, line := range slices.Backward(strings.Split(syntax.Source.Code, "\n")) {
		if !classified[i] {
			inBody[i] = nextInBody && strings.TrimSpace(line) != ")" // ")" closes an import declaration
		}
		nextInBody = inBody[i]
	}
	return inBody, verbatim
}

func formatDocComment(options Options) string {
	visibility := "sees the notebook's names"
	if options.NoGlobals {
		visibility = "sees none of the notebook's names"
		if len(options.Inputs) > 0 {
			visibility += " but " + strings.Join(options.Inputs, ", ")
		}
	}
	cleanup := "all that the cell declares is dropped"
	if len(options.Outputs) > 0 {
		cleanup += ", except " + strings.Join(options.Outputs, ", ")
	}
	if options.Shared {
		cleanup += ", and its changes stay"
	} else {
		cleanup += ", and its changes are rolled back"
	}
	return "// testcell " + visibility + ".\n// Afterwards " + cleanup + ".\n"
}
