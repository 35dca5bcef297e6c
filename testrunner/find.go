package testrunner

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gotestcell/internal/analysis/check"
)

// Kind is the category of a test.
type Kind int

// The kinds. Plain is a function whose name ends in _test.
const (
	None Kind = iota
	Plain
	Unit
	Example
	Fuzz
	Benchmark
	Doctest
)

// ClassifyName returns the Kind of the test function with this name, or None.
func ClassifyName(name string) Kind {
	for prefix, kind := range map[string]Kind{"Test": Unit, "Example": Example, "Fuzz": Fuzz, "Benchmark": Benchmark} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if next, _ := utf8.DecodeRuneInString(rest); !unicode.IsLower(next) {
				return kind
			}
		}
	}
	if strings.HasSuffix(name, "_test") {
		return Plain
	}
	return None
}

// Case is the declaration of a test.
type Case struct {
	Name string
	Kind Kind
	// Def is the test's function, or the definition that a doctest documents.
	Def *check.Def
	// Line is the line of the declaration, or of a doctest's first step.
	Line int
	// SignatureError is the reason that the test cannot run, or empty.
	SignatureError string
	// Output is the expected output of an example. Its lines may be in any order if Unordered is true.
	Output    string
	Unordered bool
	Steps     []Step
}

// FindCases returns the tests, benchmarks and doctests of a cell, in source order. A program has none.
func FindCases(cell *check.Cell) (cases []Case) {
	if cell.IsProgram {
		return nil
	}
	defs := cell.Declared
	if strings.Contains(cell.Syntax.Source.Code, prompt) { // a variable can only have a doctest
		defs = slices.Concat(defs, cell.Vars)
	}
	for _, def := range defs {
		if doctest, ok := FindDoctest(def); ok {
			cases = append(cases, doctest)
		}
		kind := ClassifyName(def.Name)
		if def.Kind != check.Func || kind == None {
			continue
		}
		testCase := Case{Name: def.Name, Kind: kind, Def: def, Line: def.Syntax.Position(def.Pos).Line}
		isRunnable := true
		if kind == Example {
			testCase.Output, testCase.Unordered, isRunnable = parseExampleOutput(def)
		}
		testCase.SignatureError = checkSignature(def, kind)
		if isRunnable {
			cases = append(cases, testCase)
		}
	}
	slices.SortStableFunc(cases, func(a, b Case) int { return a.Line - b.Line })
	return cases
}

var signatures = map[Kind][]string{
	Plain: {"()", "(t *testing.T)"}, Unit: {"(t *testing.T)"}, Example: {"()"}, Fuzz: {"(f *testing.F)"}, Benchmark: {"(b *testing.B)"},
}

func checkSignature(def *check.Def, kind Kind) string {
	signature, _ := def.Object.Type().(*types.Signature)
	var expectedSignatures []string
	for _, parameters := range signatures[kind] {
		_, parameter, _ := strings.Cut(strings.Trim(parameters, "()"), " ")
		var actualTypes []string
		for variable := range signature.Params().Variables() {
			actualTypes = append(actualTypes, types.Unalias(variable.Type()).String())
		}
		if strings.Join(actualTypes, ",") == parameter && signature.Results().Len() == 0 && !def.IsGeneric() {
			return ""
		}
		expectedSignatures = append(expectedSignatures, "func "+def.Name+parameters)
	}
	if def.Name == "TestMain" {
		return "TestMain is not supported: the cell's statements are the setup, and t.Cleanup tears down"
	}
	return "wrong signature for " + def.Name + ": it must be " + strings.Join(expectedSignatures, " or ")
}

var outputComment = regexp.MustCompile(`(?i)^\s*(unordered )?output:`)

// parseExampleOutput parses the output comment, which is the last comment of an example. If there is none, ok
// is false and the example is not run.
func parseExampleOutput(def *check.Def) (text string, unordered, ok bool) {
	var last *ast.CommentGroup
	for _, group := range def.Syntax.Comments {
		if body := def.FuncDecl().Body; body.Pos() < group.Pos() && group.End() < body.End() {
			last = group
		}
	}
	match := outputComment.FindStringSubmatch(last.Text())
	if match == nil {
		return "", false, false
	}
	return strings.TrimSpace(last.Text()[len(match[0]):]), match[1] != "", true
}

// ScanCases finds the tests in code by scanning tokens, so code need not parse or compile. It sets only Name,
// Kind and Line.
func ScanCases(code string) []Case {
	cases, isProgram := scanDeclarations(code)
	if isProgram {
		return nil
	}
	return cases
}

// scanDeclarations is ScanCases, but also returns the tests of a program.
func scanDeclarations(code string) (cases []Case, isProgram bool) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(code))
	s.Init(file, []byte(code), nil, scanner.ScanComments)
	var last token.Token
	doctestLine := 0
	for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
		line := file.Line(pos)
		switch {
		case kind == token.COMMENT:
			if doctestLine == 0 && stepStartPattern.MatchString(strings.TrimLeft(text, "/*")) {
				doctestLine = line
			}
			if outputComment.MatchString(text[2:]) && len(cases) > 0 && cases[len(cases)-1].Kind == Example {
				cases[len(cases)-1].Output = text
			}
			continue
		case kind != token.IDENT:
		case last == token.FUNC && text == "main":
			isProgram = true
			doctestLine = 0
		case doctestLine > 0:
			cases = append(cases, Case{Name: doctestPrefix + text, Kind: Doctest, Line: doctestLine})
			doctestLine = 0
		case last == token.FUNC && ClassifyName(text) != None:
			cases = append(cases, Case{Name: text, Kind: ClassifyName(text), Line: line})
		}
		last = kind
	}
	return slices.DeleteFunc(cases, func(c Case) bool {
		return c.Kind == Example && c.Output == ""
	}), isProgram
}
