package export

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
)

// generateStatements returns the source segment cell as statements of a function body, and declares
// its names.
func (e *exporter) generateStatements(cell *check.Cell, inner []cellsyntax.Command) string {
	e.segment = cell
	e.ns = cell.Namespace
	for _, def := range cell.Declared {
		if def.Name != "_" || def.Kind == check.Const {
			e.declareEntity(def)
		}
	}
	var lines []string
	for i, step := range cell.Steps {
		var line string
		switch {
		case step.Call != nil:
			lines = append(lines, e.declareEntity(step.Call).formatPlaceholder()+"()")
			continue
		case step.Magic > 0:
			line = e.exportMagic(inner[step.Magic-1])
		case cell.Result != nil && i == len(cell.Steps)-1:
			line = e.generateResult(cell.Result)
		case step.Stmt != nil:
			line = e.generateStatement(step.Stmt)
		default:
			line = e.generateDeclaration(step)
		}
		if line != "" {
			lines = append(lines, e.addCommentsOnce(cell.Syntax, step.Pos, line))
		}
	}
	for _, path := range cell.Syntax.ListSideEffectImports() {
		e.blankImports[path] = e.blankImports[path] || !e.forTests
	}
	return strings.Join(lines, "\n")
}

func (e *exporter) generateStatement(stmt ast.Stmt) string {
	typed := &e.segment.TypedSyntax
	var edits []edit
	for _, returned := range parse.ListValueReturns(stmt) {
		must := e.useNotebookSupport("system.go", "Must")
		edits = append(edits, edit{returned.Pos(), returned.Results[0].Pos(), must + "("}, newInsertion(returned.End(), "); return"))
	}
	text := e.rewriteNode(typed, stmt, edits...)
	expr, ok := stmt.(*ast.ExprStmt)
	if !ok {
		return text
	}
	value := typed.Info.Types[expr.X]
	if call, ok := ast.Unparen(expr.X).(*ast.CallExpr); ok {
		fun := typed.Info.Types[call.Fun]
		if _, isTuple := value.Type.(*types.Tuple); isTuple || value.IsVoid() || (!fun.IsType() && !fun.IsBuiltin() && !isPure(typed, call)) {
			return text
		}
	}
	if value.Value != nil || value.IsNil() {
		return ""
	}
	return "_ = " + text
}

// isPure reports whether call only constructs a value, so that go vet requires its result to be used.
func isPure(typed *check.TypedSyntax, call *ast.CallExpr) bool {
	fn, ok := check.FindCallee(typed.Info, call).(*types.Func)
	return ok && (fn.Name() == "String" || fn.Name() == "Error" || libmodel.Lookup(fn).Has(libmodel.MustUseResult))
}

func (e *exporter) generateResult(result *check.Result) string {
	typed := &e.segment.TypedSyntax
	text := e.rewriteNode(typed, result.Expr)
	switch {
	case result.Text != "":
		return fmt.Sprintf("%s.Println(%q) // %s", e.importPackage("fmt", "fmt"), result.Text, strings.ReplaceAll(typed.Syntax.GetText(result.Expr), "\n", " "))
	case result.IsByteCount:
		return text
	case strings.Contains(result.Types[0].String(), check.DisplayPath) && !e.isResultUsed(result):
		return "_ = " + text
	case typed.Info.Types[result.Expr].Value != nil && result.Types[0] == types.Typ[types.Uint64]:
		text = "uint64(" + text + ")"
	}
	show := e.useNotebookSupport("show.go", "Show")
	if slices.Contains(result.Types, types.Universe.Lookup("error").Type()) {
		show += "Outcome"
	}
	names := make([]string, len(result.Types))
	shown := make([]string, len(result.Types))
	for i, typ := range result.Types {
		names[i] = fmt.Sprint("result", i)
		if len(names) == 1 && !e.isResultUsed(result) {
			names[i] = text
		}
		shown[i] = names[i]
		if e.lacksMethods(typ) {
			shown[i] = e.formatMethodlessConversion(typ) + "(" + names[i] + ")"
		}
	}
	switch {
	case names[0] == text:
		return show + "(" + shown[0] + ")"
	case !e.isResultUsed(result) && slices.Equal(names, shown):
		return show + "(" + text + ")"
	}
	for _, name := range names {
		e.locals[name] = true
	}
	assignment := ""
	if e.isResultUsed(result) {
		assignment = e.declareEntity(result.Var).formatPlaceholder() + " = result0\n"
	}
	return fmt.Sprintf("{\n%s := %s\n%s%s(%s)\n}", strings.Join(names, ", "), text, assignment, show, strings.Join(shown, ", "))
}

func (e *exporter) isResultUsed(result *check.Result) bool {
	return result.Var != nil && e.usedResults[result.Var.Pos]
}

// findUsedResults records the results that later code refers to as _.
func (e *exporter) findUsedResults() {
	for _, cell := range e.cells {
		cell.VisitCode(true, func(typed *check.TypedSyntax, root ast.Node) {
			for node := range ast.Preorder(root) {
				if def := typed.Uses[typed.Info.Uses[asIdent(node)]]; def != nil && def.Name == check.LastResult {
					e.usedResults[def.Pos] = true
				}
			}
		})
	}
}
