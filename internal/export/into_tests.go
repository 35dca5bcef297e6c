package export

import (
	"cmp"
	"context"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"unicode"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/graph"
	"gotestcell/testrunner"
)

// selectTests sets x.testCode to the tests of x.code and what they need. A test that cannot be exported
// is omitted with a warning.
func (x *extractor) selectTests(ctx context.Context) {
	var names []string
	for _, d := range x.code {
		names = append(names, d.names...)
	}
	candidates := slices.DeleteFunc(slices.Clone(x.listDefs(x.notebookNamespace)), func(def *check.Def) bool { return !isTest(def) })
	slices.SortFunc(candidates, func(a, b *check.Def) int { return cmp.Compare(a.Pos, b.Pos) })
	for _, x.cell = range x.cells {
		for _, source := range x.listTestSources() {
			if !containsIdentifier(source.Code, names) {
				continue
			}
			cell, err := x.checkInNotebookScope(ctx, source)
			if err != nil {
				x.warnf("its tests are left out, because after the last cell %s", formatCheckError(err))
				continue
			}
			tests := slices.DeleteFunc(slices.Clone(cell.Declared), func(def *check.Def) bool { return !isTest(def) })
			if len(tests) == 0 {
				x.warnf("its statements are left out; only test functions are exported")
			}
			candidates = append(candidates, tests...)
		}
	}
	for _, def := range candidates {
		if test := x.getDeclaration(def); x.isTestOfCode(test) {
			x.addTest(test)
		}
	}
	for _, d := range x.code {
		if doctest, hasDoctest := testrunner.FindDoctest(d.def); hasDoctest {
			x.cell = d.cell
			x.addTest(x.convertDoctest(ctx, doctest))
		}
	}
}

// listTestSources returns the test code of the current cell that is not in the notebook's namespace.
func (x *extractor) listTestSources() (sources []parse.Source) {
	for _, step := range x.cell.Steps {
		if step.Go != nil && step.ScratchOf == "" && !x.cell.IsPersistent() {
			sources = append(sources, step.Go.Syntax.Source)
		}
	}
	if x.cell.TestFile != "" {
		sources = append(sources, x.newTestFileSource())
	}
	return sources
}

// checkInNotebookScope checks test code of the current cell against the final declarations.
func (x *extractor) checkInNotebookScope(ctx context.Context, source parse.Source) (*check.Cell, error) {
	scope := x.notebookNamespace.NewIsolatedScope(check.IsolatedScope{ID: fmt.Sprint("into", len(x.segments))})
	cell, err := x.analysis.Session.Check(ctx, scope, source, check.Options{})
	if err == nil {
		x.segments = append(x.segments, &segment{Cell: cell, origin: x.cell, effects: x.analysis.Effects().AnalyzeCell(cell), isTestCode: true})
	}
	return cell, err
}

// isTestOfCode reports whether test tests x.code. Its name determines that if it names a declaration, as
// TestParseEmpty names parse. Otherwise it must use a named function, or use x.code and no other function.
func (x *extractor) isTestOfCode(test *declaration) bool {
	if subject := x.findSubject(test.names[0]); subject != nil {
		return slices.Contains(x.code, x.getDeclaration(subject))
	}
	var usesRoot, usesCode, usesOtherFunc bool
	for _, d := range graph.Reach([]*declaration{test}, func(d *declaration) (used []*declaration) {
		if d == test || d.def.HasTestingParam() || d.def.IsPrivate() || d.def.Kind == check.Var {
			for _, def := range d.uses {
				used = append(used, x.getDeclaration(def))
			}
		}
		return used
	}) {
		isFunc := d.def.FuncDecl() != nil
		if slices.Contains(x.code, d) {
			usesCode = usesCode || isFunc || slices.Contains(x.roots, d)
			usesRoot = usesRoot || (isFunc && slices.Contains(x.roots, d)) || (d.def.Receiver != nil && slices.Contains(x.roots, x.getDeclaration(d.def.Receiver)))
		} else if isFunc && d != test && !d.def.HasTestingParam() && !d.def.IsPrivate() {
			usesOtherFunc = true
		}
	}
	return usesRoot || (usesCode && !usesOtherFunc)
}

// findSubject returns the function or type with the longest name that follows the prefix of testName, or nil.
func (x *extractor) findSubject(testName string) (subject *check.Def) {
	rest := strings.TrimLeftFunc(testName[1:], unicode.IsLower) // without Test, Fuzz and so on
	rest = mapFirstRune(unicode.ToUpper, strings.TrimLeft(rest, "_"))
	for _, def := range x.listDefs(x.notebookNamespace) {
		suffix, hasPrefix := strings.CutPrefix(rest, mapFirstRune(unicode.ToUpper, def.Name))
		isCandidate := (def.Kind == check.Func || def.Kind == check.Type) && !isTest(def) && hasPrefix && !lowercasePrefixPattern.MatchString(suffix)
		if isCandidate && (subject == nil || len(def.Name) > len(subject.Name)) {
			subject = def
		}
	}
	return subject
}

// addTest adds test and what it needs to x.testCode, or warns why it cannot.
func (x *extractor) addTest(test *declaration) {
	selected := slices.Concat(x.code, x.testCode)
	added := slices.DeleteFunc(x.computeClosure(test), func(d *declaration) bool { return slices.Contains(selected, d) })
	var problems []string
	for _, d := range added {
		problems = append(problems, x.listProblems(d, selected)...)
		selected = append(selected, d)
	}
	if len(problems) > 0 {
		x.cell = test.cell
		x.warnf("%s is left out: %s", test.names[0], problems[0])
		return
	}
	x.testCode = append(x.testCode, added...)
}

// declareTest completes d, a test function.
func (x *extractor) declareTest(d *declaration) {
	def := d.def
	fn := def.FuncDecl()
	d.isTest = true
	source := x.findSegment(def)
	for _, testCase := range testrunner.FindCases(source.Cell) {
		if testCase.Name == def.Name && testCase.SignatureError != "" {
			d.addProblem("%s", testCase.SignatureError)
		}
	}
	if source.isTestCode {
		for _, variable := range source.effects.ListVars(effects.Write) {
			if !variable.IsPrivate() && variable.Name != check.LastResult && getWriteAccess(source.effects, variable) != 0 {
				d.addProblem("the statements before it change %s", variable.Name)
			}
		}
	}
	var edits []edit
	switch testrunner.ClassifyName(def.Name) {
	case testrunner.Plain:
		d.names[0] = "Test" + formatPlainSubject(def.Name)
		if fn.Type.Params.NumFields() == 0 {
			d.addedParameter = chooseUnusedName("t", def.Syntax.GetText(fn))
			edits = append(edits, newReplacement(fn.Type.Params, "("+d.addedParameter+" *"+x.importPackage("testing", "testing")+".T)"))
		}
	case testrunner.Example:
		if !strings.HasPrefix(def.Name, "Example_") && !strings.HasSuffix(def.Name, "_doc") {
			d.names[0] = chooseExampleName(def.Name, x.notebookNamespace)
		}
	}
	edits = append(edits, newReplacement(fn.Name, d.names[0]))
	t := findTestingParameter(d, &def.TypedSyntax, []ast.Node{fn})
	if resets := x.formatResets(d, t, x.analysis.Effects().AnalyzeFuncs(x.notebookNamespace, []*check.Def{def})); resets != "" {
		edits = append(edits, newInsertion(fn.Body.Lbrace+1, "\n"+resets+";"))
	}
	d.code = x.addComments(def.Syntax, def.Pos, x.copyNode(d, &def.TypedSyntax, fn, edits...))
}

// chooseUnusedName returns name, repeated until source does not contain it.
func chooseUnusedName(name, source string) string {
	unused := name
	for containsIdentifier(source, []string{unused}) {
		unused += name
	}
	return unused
}

// formatResets returns the statement that initializes again the variables that test can write, in place of
// the kernel's rollback. t is the name of its *testing.T, or "".
func (x *extractor) formatResets(test *declaration, t string, testEffects effects.Effects) string {
	var assignments []string
	for _, use := range testEffects.Uses {
		def := use.Var
		typeName := check.GetBaseTypeName(def.Object.Type())
		isLibraryObject := typeName != nil && typeName.Pkg() != def.Object.Pkg() && use.Access&effects.Assign == 0
		if getWriteAccess(testEffects, def) != 0 && !isLibraryObject && def.Name != check.LastResult {
			variable := x.getDeclaration(def)
			test.uses = append(test.uses, def)
			assignments = append(assignments, def.Name+" = "+variable.initialValue)
		}
	}
	body := "func() {\n" + strings.Join(assignments, "\n") + "\n}"
	if len(assignments) == 1 {
		body = "func() { " + assignments[0] + " }"
	}
	switch {
	case len(assignments) == 0:
		return ""
	case t == "":
		return "defer " + body + "()"
	}
	return t + ".Cleanup(" + body + ")"
}

// convertDoctest returns an example that prints the results of the steps of doctest.
func (x *extractor) convertDoctest(ctx context.Context, doctest testrunner.Case) *declaration {
	name := "Example_" + mapFirstRune(unicode.ToLower, strings.ReplaceAll(doctest.Def.Name, ".", "_"))
	if !slices.ContainsFunc(strings.Split(doctest.Def.Name, "."), func(part string) bool { return !ast.IsExported(part) || strings.Contains(part, "_") }) {
		name = "Example" + strings.ReplaceAll(doctest.Def.Name, ".", "_")
	}
	if slices.ContainsFunc(x.testCode, func(d *declaration) bool { return d.names[0] == name }) {
		name += "_doc"
	}
	failed := &declaration{def: doctest.Def, cell: x.cell, names: []string{name}}
	ns := x.notebookNamespace.NewIsolatedScope(check.IsolatedScope{ID: "doctest"})
	var body, expected strings.Builder
	for _, step := range doctest.Steps {
		cell, err := x.analysis.Session.Check(ctx, ns, parse.NewSource(step.Code), check.Options{})
		if err != nil {
			failed.addProblem("%s", formatCheckError(err))
			return failed
		}
		ns = cell.Namespace
		if result := cell.Result; result != nil && !result.IsByteCount {
			from := cell.Syntax.Offset(result.Expr.Pos())
			to := cell.Syntax.Offset(result.Expr.End())
			call, isPrintable := formatPrintCall(result.Types, strings.TrimSpace(step.Expected))
			if !isPrintable {
				failed.addProblem("package fmt does not print the result of %s as the doctest shows it", step.Code[from:to])
				return failed
			}
			step.Code = step.Code[:from] + call + step.Code[from:to] + ")" + step.Code[to:]
		}
		body.WriteString(step.Code + "\n")
		for line := range strings.Lines(step.Expected) {
			expected.WriteString("// " + strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	cell, err := x.checkInNotebookScope(ctx, parse.NewSource("func "+name+"() {\n"+body.String()+"// Output:\n"+expected.String()+"}"))
	if err != nil {
		failed.addProblem("%s", formatCheckError(err))
		return failed
	}
	return x.getDeclaration(cell.Declared[0])
}

// formatPrintCall returns the start of a call that prints values of resultTypes as expected. A doctest
// accepts both the form of fmt.Println and that of a cell's result.
func formatPrintCall(resultTypes []types.Type, expected string) (call string, isPrintable bool) {
	if len(resultTypes) != 1 {
		return "fmt.Println(", len(resultTypes) > 1 && !strings.Contains(expected, ", ") && len(strings.Fields(expected)) >= len(resultTypes)
	}
	unqualified := types.TypeString(resultTypes[0], func(*types.Package) string { return "" })
	switch underlying := resultTypes[0].Underlying().(type) {
	case *types.Basic:
		if underlying.Info()&types.IsString != 0 && strings.HasPrefix(expected, `"`) {
			return `fmt.Printf("%q\n", `, true
		}
	case *types.Slice:
		if _, isBasic := underlying.Elem().(*types.Basic); isBasic && strings.HasPrefix(expected, "[]"+underlying.Elem().String()+"{") {
			return `fmt.Printf("%#v\n", `, true
		}
	}
	return "fmt.Println(", !strings.HasPrefix(strings.TrimPrefix(expected, "&"), strings.TrimPrefix(unqualified, "*")+"{")
}
