package debugger

import (
	"context"
	"go/ast"
	"go/token"
	"slices"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
)

// Breakpoint is a requested line, moved to the start of a statement.
type Breakpoint struct {
	Line int
	// UnverifiedReason is the reason why it cannot stop, or "".
	UnverifiedReason string
	// funcLine is that of the lineSpan of its statement, or -1.
	funcLine int
}

// RunningCodeReason is the UnverifiedReason in a function that a goroutine entered before the debugger was on.
const RunningCodeReason = "This breakpoint cannot stop code that started before the debugger. Run its cell again."

// lineSpan is the lines of a statement, up to the first one nested in it.
type lineSpan struct {
	first, last int
	// funcLine is the line of the func keyword of the enclosing function, or 0 at the top level.
	funcLine int
}

// resolveBreakpoints moves each line to the start of the statement that contains it, or else to the next one.
func (d *Debugger) resolveBreakpoints(code string, lines []int) (breakpoints []Breakpoint) {
	spans, err := listStatementSpans(cellsyntax.Parse(cellsyntax.NewSource(code), d.options.ResolveMagic, nil))
	for _, line := range lines {
		breakpoint := Breakpoint{Line: line, funcLine: -1}
		index := slices.IndexFunc(spans, func(span lineSpan) bool { return span.last >= line })
		switch {
		case !d.session.CanInstrument():
			breakpoint.UnverifiedReason = "breakpoints require the compiler, and cells are interpreted"
		case err != nil:
			breakpoint.UnverifiedReason = "the cell has a syntax error"
		case index < 0:
			breakpoint.UnverifiedReason = "there is no statement on or after this line"
		default:
			if exactIndex := slices.IndexFunc(spans, func(span lineSpan) bool { return span.first == line }); exactIndex >= 0 {
				index = exactIndex
			}
			breakpoint.Line = spans[index].first
			breakpoint.funcLine = spans[index].funcLine
		}
		breakpoints = append(breakpoints, breakpoint)
	}
	return breakpoints
}

// markUninstrumented sets RunningCodeReason in the breakpoints that it applies to.
func (d *Debugger) markUninstrumented(ctx context.Context, code string, breakpoints []Breakpoint) {
	funcLines := d.session.ListUninstrumentedFuncs(ctx, cellsyntax.NewSource(code).Text)
	for i, breakpoint := range breakpoints {
		if slices.Contains(funcLines, breakpoint.funcLine) {
			breakpoints[i].UnverifiedReason = RunningCodeReason
		}
	}
}

// listStatementSpans returns the spans of the statements of plan, sorted by first line.
func listStatementSpans(plan *cellsyntax.Plan) (spans []lineSpan, err error) {
	syntax, err := parse.Parse(token.NewFileSet(), plan.GoSource)
	if err != nil {
		return nil, err
	}
	for _, command := range plan.ListCommands() {
		if command.GoArgument() != "" {
			spans = append(spans, lineSpan{first: command.Line, last: command.Line})
		}
	}
	funcLine := 0
	addStatements := func(stmts ...ast.Stmt) {
		for _, stmt := range stmts {
			switch stmt.(type) {
			case *ast.EmptyStmt, *ast.CaseClause, *ast.CommClause:
			default:
				spans = append(spans, lineSpan{syntax.Position(stmt.Pos()).Line, syntax.Position(findHeaderEnd(stmt)).Line, funcLine})
			}
		}
	}
	roots := []ast.Node{&ast.BlockStmt{List: syntax.Stmts}}
	for _, decl := range syntax.Decls {
		roots = append(roots, decl)
	}
	for _, root := range roots {
		ast.PreorderStack(root, nil, func(node ast.Node, ancestors []ast.Node) bool {
			funcLine = 0
			for _, ancestor := range ancestors {
				switch ancestor.(type) {
				case *ast.FuncDecl, *ast.FuncLit:
					funcLine = syntax.Position(ancestor.Pos()).Line
				}
			}
			switch n := node.(type) {
			case *ast.BlockStmt:
				addStatements(n.List...)
			case *ast.CaseClause:
				addStatements(n.Body...)
			case *ast.CommClause:
				addStatements(n.Body...)
			case *ast.LabeledStmt:
				addStatements(n.Stmt)
			case *ast.IfStmt:
				if next, ok := n.Else.(*ast.IfStmt); ok {
					addStatements(next)
				}
			}
			return true
		})
	}
	slices.SortStableFunc(spans, func(a, b lineSpan) int { return a.first - b.first })
	return spans, nil
}

func findHeaderEnd(stmt ast.Stmt) token.Pos {
	for node := range ast.Preorder(stmt) {
		if block, ok := node.(*ast.BlockStmt); ok {
			return block.Lbrace
		}
	}
	return stmt.End()
}
