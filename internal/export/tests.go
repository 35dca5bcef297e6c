package export

import (
	"context"
	"fmt"
	"go/ast"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/nbexec"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

func isTest(def *check.Def) bool {
	return def.Kind == check.Func && testrunner.ClassifyName(def.Name) != testrunner.None
}

// generateCellTests generates the tests of the current cell and of its test file. setupFuncs hold the
// statements that only those tests run.
func (e *exporter) generateCellTests(ctx context.Context, setupFuncs []*entity) {
	for _, segment := range e.cell.Steps {
		if segment.Go != nil {
			e.generateTests(ctx, segment.Go, setupFuncs)
		}
	}
	if e.cell.TestFile == "" {
		return
	}
	e.forTests = true
	if file := e.checkTestCode(ctx, e.newTestNamespace("file"), e.newTestFileSource()); file != nil {
		if body := e.generateStatements(file, nil); body != "" {
			setupFuncs = append(setupFuncs, e.generateCellFunc("File", "the test file of ", body))
		}
		e.declareNamespace(file.Namespace)
		e.generateTests(ctx, file, setupFuncs)
	}
}

// newTestFileSource returns the test file of the current cell.
func (e *exporter) newTestFileSource() parse.Source {
	source := parse.NewSource(e.cell.TestFile)
	source.Label = testrunner.GetTestFilePath(e.file.Path, e.cell.ID)
	return source
}

// newTestNamespace returns an isolated child of the current cell's namespace.
func (e *exporter) newTestNamespace(purpose string) *check.Namespace {
	if e.cell.Testcell != nil {
		return e.cell.Inside
	}
	return e.cell.Inside.NewIsolatedScope(check.IsolatedScope{ID: fmt.Sprint(purpose, e.cell.Position)})
}

func (e *exporter) checkTestCode(ctx context.Context, ns *check.Namespace, source parse.Source) *check.Cell {
	cell, err := e.analysis.Session.Check(ctx, ns, source, check.Options{})
	if err != nil {
		e.rejectf("%s", formatCheckError(err))
		return nil
	}
	e.testCode = append(e.testCode, testCode{e.cell, cell})
	return cell
}

func (e *exporter) generateTests(ctx context.Context, cell *check.Cell, setupFuncs []*entity) {
	for _, def := range cell.Declared {
		if isTest(def) && !cell.IsProgram {
			n := e.declareEntity(def)
			e.isTest[n] = true
			n.forTests = true
			if testrunner.ClassifyName(def.Name) == testrunner.Example {
				n.preferredName = chooseExampleName(def.Name, cell.Namespace)
			}
		}
	}
	for _, test := range testrunner.FindCases(cell) {
		e.ns = cell.Namespace
		switch {
		case test.SignatureError != "":
			e.rejectf("%s", test.SignatureError)
		case test.Kind == testrunner.Doctest:
			e.generateDoctest(ctx, test, setupFuncs)
		default:
			e.generateTest(test, setupFuncs)
		}
	}
}

// chooseExampleName returns name if go vet can resolve its subject, and otherwise a package-level
// example name.
func chooseExampleName(name string, ns *check.Namespace) string {
	subject := strings.TrimPrefix(name, "Example")
	first, rest, _ := strings.Cut(subject, "_")
	if def := ns.Lookup(first); subject == "" || (def != nil && !def.IsPrivate() && (rest == "" || ns.Get(first+"."+rest) != nil)) {
		return name
	}
	subject = mapFirstRune(unicode.ToLower, strings.TrimLeft(subject, "_"))
	if !lowercasePrefixPattern.MatchString(subject) {
		subject = "n" + subject
	}
	return "Example_" + subject
}

var lowercasePrefixPattern = regexp.MustCompile(`^\p{Ll}`)

func mapFirstRune(change func(rune) rune, word string) string {
	first, size := utf8.DecodeRuneInString(word)
	if size == 0 {
		return ""
	}
	return string(change(first)) + word[size:]
}

// formatSetup returns the first statement of a test, which restores the variables to their state at
// its cell.
func (e *exporter) formatSetup(t string, test *check.Def, setupFuncs []*entity) string {
	method := "Read"
	extraArgs := ""
	if test != nil {
		testEffects := e.analysis.Effects().AnalyzeFuncs(e.ns, []*check.Def{test})
		e.writtenStates = append(e.writtenStates, testEffects.StateWrites...)
		// Only a reset removes flags and routes.
		mayRegister := slices.Contains(testEffects.StateWrites, "flag") || slices.Contains(testEffects.StateWrites, "net/http")
		if testEffects.StartsGoroutines || mayRegister || len(testEffects.ListVars(effects.Write)) > 0 {
			method = "Change"
		}
	}
	for _, statements := range setupFuncs {
		method = "Change"
		extraArgs += ", " + statements.formatPlaceholder()
	}
	return fmt.Sprintf("defer %s.%s(%s, %d%s)()", e.getReplayer().formatPlaceholder(), method, t, e.cell.Position, extraArgs)
}

func (e *exporter) getReplayer() *entity {
	n, _ := e.internEntity("replayer", "cells")
	n.mayBeShadowed = true
	n.forTests = true
	return n
}

func (e *exporter) generateTest(test testrunner.Case, setupFuncs []*entity) {
	def := test.Def
	fn := test.Def.FuncDecl()
	n := e.declareEntity(def)
	edits := []edit{newReplacement(fn.Name, n.formatPlaceholder())}
	for _, stmt := range fn.Body.List {
		if expr, ok := stmt.(*ast.ExprStmt); ok && isParallel(def, expr.X) {
			// A notebook runs its tests one at a time too.
			edits = append(edits, newReplacement(stmt, "/* Not parallel: the tests share the cells' variables. */"))
		}
	}
	t := "nil"
	if params := fn.Type.Params.List; len(params) > 0 && test.Kind != testrunner.Plain {
		t = "t_"
		if params[0].Names == nil {
			edits = append(edits, newInsertion(params[0].Pos(), t+" "))
		} else if params[0].Names[0].Name == "_" {
			edits = append(edits, newReplacement(params[0].Names[0], t))
		} else {
			t = params[0].Names[0].Name
		}
	}
	if test.Kind == testrunner.Plain {
		call := n.formatPlaceholder() + "(" + strings.Repeat("t", fn.Type.Params.NumFields()) + ")"
		e.addGeneratedTest(formatPlainSubject(def.Name), e.formatSetup("t", def, setupFuncs)+"\n"+call)
	} else {
		edits = append(edits, newInsertion(fn.Body.Lbrace+1, "\n"+e.formatSetup(t, def, setupFuncs)+";"))
		e.tests = append(e.tests, n)
	}
	n.versions[0].text = e.rewriteNode(&def.TypedSyntax, fn, edits...)
}

// formatPlainSubject returns RowCount for the test name row_count_test.
func formatPlainSubject(name string) (subject string) {
	for word := range strings.SplitSeq(strings.TrimSuffix(name, "_test"), "_") {
		subject += mapFirstRune(unicode.ToUpper, word)
	}
	return subject
}

func isParallel(def *check.Def, expr ast.Expr) bool {
	call, ok := expr.(*ast.CallExpr)
	if !ok {
		return false
	}
	return libmodel.ParallelMarkers.Contains(check.FindCallee(def.Info, call))
}

// addGeneratedTest adds a test function for a testcell, doctest or function that go test would not
// run.
func (e *exporter) addGeneratedTest(subject, body string) {
	n, _ := e.internEntity(fmt.Sprint("test ", len(e.tests)), "Test"+subject)
	n.code = fmt.Sprintf("func %s(t *%s.T) {\n%s\n}", n.formatPlaceholder(), e.importPackage("testing", "testing"), body)
	n.cell = e.cell
	n.forTests = true
	e.isTest[n] = true
	e.tests = append(e.tests, n)
}

// generateDoctest type-checks the steps as cells, to find those that have results, and then as one
// function.
func (e *exporter) generateDoctest(ctx context.Context, test testrunner.Case, setupFuncs []*entity) {
	defer func(previous bool) { e.forTests = previous }(e.forTests)
	e.forTests = true
	start := e.ns
	if start.IsolatedScope() == nil {
		start = e.newTestNamespace("doctest")
	}
	ns := start
	body := ""
	doc := "doc"
	for slices.ContainsFunc(test.Steps, func(step testrunner.Step) bool { return strings.Contains(step.Code, doc) }) {
		doc += "test"
	}
	label := "the doctest of " + test.Def.Name
	for _, step := range test.Steps {
		cell := e.checkTestCode(ctx, ns, parse.Source{Text: step.Code, Code: step.Code, Label: label})
		if cell == nil {
			return
		}
		ns = cell.Namespace
		if cell.Result != nil && !cell.Result.IsByteCount {
			from := cell.Syntax.Offset(cell.Result.Expr.Pos())
			to := cell.Syntax.Offset(cell.Result.Expr.End())
			step.Code = step.Code[:from] + doc + ".SetActual(" + step.Code[from:to] + ")" + step.Code[to:]
		}
		body += fmt.Sprintf("%s\n%s.Expect(%s)\n", step.Code, doc, magic.QuoteText(strings.TrimSuffix(step.Expected, "\n")))
	}
	source := parse.NewSource(fmt.Sprintf("func steps_(%s interface{ SetActual(...interface{}); Expect(string) }) {\n%s}", doc, body))
	source.Label = label
	cell := e.checkTestCode(ctx, start, source)
	if cell == nil {
		return
	}
	def := cell.Declared[0]
	e.ns = cell.Namespace
	e.locals[doc] = true
	e.locals["t"] = true
	for _, dep := range def.Deps {
		if dep.Name == "t" {
			e.declareEntity(dep).mayBeShadowed = true
		}
	}
	steps := e.rewriteNode(&def.TypedSyntax, def.FuncDecl().Body)
	e.addGeneratedTest("Doc_"+strings.ReplaceAll(test.Def.Name, ".", "_"), fmt.Sprintf("%s\n%s := %s(t)\n%s",
		e.formatSetup("t", def, setupFuncs), doc, e.useReplaySupport("doctest.go", "NewDoctest"), strings.TrimSpace(steps[1:len(steps)-1])))
}

// finishReplayer generates the variable through which the tests replay the cells.
func (e *exporter) finishReplayer() {
	var zeroes, resets, cells []string
	for _, v := range e.variables {
		if v.value == "" {
			zeroes = append(zeroes, "&"+v.formatPlaceholder())
		} else {
			resets = append(resets, v.formatPlaceholder()+" = "+v.value)
		}
	}
	for group := range slices.Chunk(zeroes, 8) {
		resets = append(resets, e.useReplaySupport("replay.go", "Zero")+"("+strings.Join(group, ", ")+")")
	}
	// These packages panic on a second definition of a flag or a route.
	if e.byKey["import flag"] != nil {
		resets = append(resets, e.useReplaySupport("flags.go", "ResetFlags")+"()")
	}
	if http := e.byKey["import net/http"]; http != nil {
		resets = append(resets, fmt.Sprintf("%s.DefaultServeMux = %[1]s.NewServeMux()", http.formatPlaceholder()))
	}
	for _, n := range e.cellFuncs {
		cells = append(cells, fmt.Sprintf("%d: %s,\n", n.cell.Position, n.formatPlaceholder()))
	}
	libraryVariables := e.formatLibraryPointers(e.writtenStates)
	if libraryVariables != "" {
		libraryVariables = "LibraryVariables: []any{" + libraryVariables + "},\n"
	}
	n := e.getReplayer()
	n.cell = e.cells[0]
	n.code = fmt.Sprintf("// %[1]s gives each test the values that its cell saw.\nvar %[1]s = &%s{\nReset: func() {\n%s\n},\nCells: []func(){\n%s},\n%s}",
		n.formatPlaceholder(), e.useReplaySupport("replay.go", "Notebook"), strings.Join(resets, "\n"), strings.Join(cells, ""), libraryVariables)
}

// generateCellFunc returns a function with the statements body of the current cell.
func (e *exporter) generateCellFunc(suffix, description, body string) *entity {
	name := fmt.Sprint("cell", e.cell.Position, suffix)
	n, _ := e.internEntity("body "+name, name)
	n.cell = e.cell
	n.forTests = e.forTests
	n.code = fmt.Sprintf("// %s runs %s%s.\nfunc %[1]s() {\n%[4]s\n}", n.formatPlaceholder(), description, sanitizeForComment(nbexec.FormatCellName(e.cell.Cell)), strings.TrimSpace(body))
	return n
}

// sanitizeForComment replaces the unprintable characters of text, so that it is safe in a line
// comment.
func sanitizeForComment(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
