package lower

import (
	"go/ast"

	"gotestcell/internal/analysis/region"
)

// prepareExecutionMarks finds the regions of a function's body.
func (e *emitter) prepareExecutionMarks(body *ast.BlockStmt) {
	e.regionIDs = map[ast.Node]uint32{}
	if e.Debug != nil { // its copies of a body can bypass a statement
		e.HasUnmarkedCode = true
		return
	}
	// Transient code never runs outside its own transaction. A fuzz variant does, since the slots hold it.
	if e.isTransient && e.fuzzProbes == nil {
		return
	}
	for _, marked := range region.List(e.TypedSyntax, body) {
		e.regionIDs[marked.Stmts[0]] = marked.ID
	}
}

// emitExecutionMark emits the mark of the region that node starts, if any. The store is not in a function, and the
// call is dead code, because the compiler inlines no call in a copy of a literal.
func (e *emitter) emitExecutionMark(node ast.Node) {
	if id, isFirst := e.regionIDs[node]; isFirst {
		e.printf("if %s.HasExecutionMarks { %[1]s.ExecutionMarks[%d] = 1; if %s := 0 != 0; %[3]s { %[1]s.OffsetMarkCost() } }; ",
			rt, id, makeTempName("never", 0))
	}
}
