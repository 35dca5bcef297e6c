package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"sort"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/engine/cover"
	"gotestcell/internal/symbol"
)

// Counters insert a coverage counter before every statement. A Lowerer uses them for all of its
// units or for none, so within one worker a symbol still identifies one version of the code.
type Counters struct {
	cells map[*parse.File]*statementTable
	// declaringUnits maps the name of each counter array to the last unit that declared it.
	declaringUnits map[string]*unitBuilder
}

// NewCounters returns counters for one Lowerer.
func NewCounters() *Counters {
	return &Counters{cells: map[*parse.File]*statementTable{}, declaringUnits: map[string]*unitBuilder{}}
}

type statementTable struct {
	statements []cover.Statement
	index      map[ast.Stmt]int
}

func (c *Counters) getStatementTable(cell *parse.File) *statementTable {
	if c.cells[cell] == nil {
		table := &statementTable{statements: cover.ListStatements(cell.Stmts, cell.Decls), index: map[ast.Stmt]int{}}
		for i, statement := range table.statements {
			table.index[statement.Stmt] = i
		}
		c.cells[cell] = table
	}
	return c.cells[cell]
}

// emitCounter emits the counter of stmt, if it has one, and returns the text to emit after stmt.
func (e *emitter) emitCounter(stmt ast.Stmt) (closing string) {
	counters := e.Counters
	if counters == nil {
		return ""
	}
	table := counters.getStatementTable(e.Syntax)
	index, ok := table.index[stmt]
	if !ok {
		return ""
	}
	name := symbol.Name("counters", e.Syntax.Name)
	if counters.declaringUnits[name] != e.unitBuilder {
		counters.declaringUnits[name] = e.unitBuilder
		array := fragment{
			def:  &check.Def{TypedSyntax: *e.TypedSyntax, Pos: stmt.Pos()},
			text: fmt.Sprintf("%svar %s [%d]%s.Counter", generatedDirective, name, len(table.statements), rt),
		}
		e.worklist = append(e.worklist, func() fragment { return array })
	}
	if table.statements[index].IsElseIf {
		e.write("{ ")
		closing = " }"
	}
	e.printf("%s[%d].Count(%q, %[2]d); ", name, index, e.Syntax.Name)
	return closing
}

// emitStepCounter emits the counter of the top-level statement at pos, which its step may not emit
// verbatim.
func (e *emitter) emitStepCounter(pos token.Pos) {
	stmts := e.Syntax.Stmts
	if index := sort.Search(len(stmts), func(i int) bool { return stmts[i].End() > pos }); index < len(stmts) && stmts[index].Pos() <= pos {
		e.emitCounter(stmts[index])
	}
}
