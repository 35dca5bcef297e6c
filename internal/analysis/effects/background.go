package effects

import (
	"fmt"
	"go/ast"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
)

// AsyncAccess is what some of the goroutines of a cell can access.
type AsyncAccess struct {
	// Exclusive are the variables of ListConcurrentlyAccessed and their aliases: a goroutine can retain a
	// pointer that it took from a channel or a queue. Read are the others.
	Exclusive, Read []*check.Def
	// StoredValues is as in Effects.
	StoredValues []libmodel.State
	// OtherOrigins identify the cell's goroutines that this access does not describe; see wire.GroupAccess.
	OtherOrigins []string
}

// maxBackgroundParts bounds the number of analyses of one cell. Further origins share a part.
const maxBackgroundParts = 16

// backgroundCell has the summary of a cell that has goroutines, and a part for each of their origins if
// there are several.
type backgroundCell struct {
	whole *summary
	parts []*backgroundPart
}

// backgroundPart is the analysis of a cell in which the goroutines of otherOrigins are ordinary calls. Its
// asynchronous accesses are therefore those of the remaining origins, with the data flow of the whole cell.
type backgroundPart struct {
	otherOrigins []string
	// summaries replaces Analyzer.summaries.
	summaries map[string]*summary
	cell      *summary
}

// ListAsyncAccess returns what the goroutines of cells, which have run, can access now, by the same key.
// A cell has an entry for each origin of goroutines, so that those that stay blocked can be ignored.
func (a *Analyzer) ListAsyncAccess(ns *check.Namespace, cells map[int]*check.Cell) map[int][]AsyncAccess {
	previous := a.backgroundCells
	a.backgroundCells = map[*check.Cell]*backgroundCell{}
	accesses := map[int][]AsyncAccess{}
	for key, cell := range cells {
		background := previous[cell]
		if background == nil {
			background = a.summarizeBackgroundCell(cell)
		}
		a.backgroundCells[cell] = background
		accesses[key] = a.splitAsyncAccess(ns, background)
	}
	return accesses
}

func (a *Analyzer) summarizeBackgroundCell(cell *check.Cell) *backgroundCell {
	background := &backgroundCell{whole: a.summarizeCell(cell)}
	origins := a.listOrigins(cell, background.whole)
	if len(origins) < 2 {
		return background
	}
	for partOrigins := range slices.Chunk(origins, (len(origins)+maxBackgroundParts-1)/maxBackgroundParts) {
		otherOrigins := slices.DeleteFunc(slices.Clone(origins), func(origin string) bool { return slices.Contains(partOrigins, origin) })
		part := &backgroundPart{otherOrigins: otherOrigins, summaries: map[string]*summary{}}
		leavePart := a.enterPart(part)
		part.cell = a.newSolver(&cell.TypedSyntax).solveCell(cell)
		leavePart()
		background.parts = append(background.parts, part)
	}
	return background
}

// enterPart makes a analyze code as part does, until the returned function is called.
func (a *Analyzer) enterPart(part *backgroundPart) (exitPart func()) {
	summaries := a.summaries
	a.summaries = part.summaries
	a.synchronousOrigins = part.otherOrigins
	return func() {
		a.summaries = summaries
		a.synchronousOrigins = nil
	}
}

// isAsyncGoStmt reports whether the call of statement runs on another goroutine in this analysis.
func (s *solver) isAsyncGoStmt(statement *ast.GoStmt) bool {
	origins := s.analyzer.synchronousOrigins
	return len(origins) == 0 || !slices.Contains(origins, formatOrigin(s.summary.syntax, statement))
}

// hasAsyncLibraries is isAsyncGoStmt for the goroutines that libraries start.
func (a *Analyzer) hasAsyncLibraries() bool {
	return !slices.Contains(a.synchronousOrigins, wire.LibraryOrigin)
}

func formatOrigin(syntax *check.TypedSyntax, statement *ast.GoStmt) string {
	return fmt.Sprintf("%s:%d", syntax.Syntax.Name, syntax.Syntax.Position(statement.Pos()).Line)
}

func (a *Analyzer) splitAsyncAccess(ns *check.Namespace, background *backgroundCell) (accesses []AsyncAccess) {
	if len(background.parts) == 0 {
		return []AsyncAccess{a.computeAsyncAccess(ns, background.whole)}
	}
	for _, part := range background.parts {
		leavePart := a.enterPart(part)
		accesses = append(accesses, a.computeAsyncAccess(ns, part.cell))
		leavePart()
	}
	return accesses
}

// computeAsyncAccess returns the access of the goroutines that sum starts.
func (a *Analyzer) computeAsyncAccess(ns *check.Namespace, sum *summary) AsyncAccess {
	access := AsyncAccess{OtherOrigins: a.synchronousOrigins}
	q := a.newQuery(ns)
	q.addSummary(sum, callPath{})
	result := q.computeEffects()
	defs := map[*check.Storage]*check.Def{}
	for _, def := range result.ListConcurrentlyAccessed() {
		defs[def.Storage] = def
	}
	for _, alias := range a.escapes.listAliases(result.Uses) {
		if def := ns.Get(alias.key); def != nil && def.Storage == alias.origin.variable && def.Object != nil {
			defs[def.Storage] = def
		}
	}
	access.Exclusive = slices.SortedFunc(maps.Values(defs), compareDefs)
	for _, use := range result.Uses {
		if use.Async != 0 && defs[use.Var.Storage] == nil {
			access.Read = append(access.Read, use.Var)
		}
	}
	if q.escapedAccess.async != 0 || (q.startsLibraryGoroutines && a.hasAsyncLibraries()) {
		access.StoredValues = result.StoredValues
	}
	return access
}

// listOrigins returns the sorted origins of the goroutines that cell, whose summary is sum, starts through
// static calls. A goroutine of any other origin belongs to every part.
func (a *Analyzer) listOrigins(cell *check.Cell, sum *summary) (origins []string) {
	addGoStatements := func(syntax *check.TypedSyntax, root ast.Node) {
		for node := range ast.Preorder(root) {
			if statement, isGo := node.(*ast.GoStmt); isGo {
				origins = append(origins, formatOrigin(syntax, statement))
			}
		}
	}
	for _, step := range cell.Steps {
		if step.Stmt != nil {
			addGoStatements(&cell.TypedSyntax, step.Stmt)
		}
		for _, value := range step.Values {
			addGoStatements(&cell.TypedSyntax, value)
		}
	}
	for _, def := range a.collectStaticCallees(sum) {
		addGoStatements(&def.TypedSyntax, def.FuncDecl())
	}
	if sum.external.Has(libmodel.StartsGoroutines) {
		origins = append(origins, wire.LibraryOrigin)
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}

// listAliases returns the members of the alias classes that goroutines write through uses.
func (e *escapeSet) listAliases(uses []Use) (aliases []variableOrigin) {
	classes := map[*aliasClass[variableOrigin]]bool{}
	for _, use := range uses {
		class := e.classes[origin{variable: use.Var.Storage, isIndirect: true}]
		if use.Async&IndirectWrite != 0 && class != nil {
			classes[class.findRoot()] = true
		}
	}
	if len(classes) == 0 {
		return nil
	}
	for class := range classes {
		aliases = append(aliases, class.members...)
	}
	for source, member := range e.escapedVars { // an escaped class keeps no list of members
		if classes[e.classes[source].findRoot()] {
			aliases = append(aliases, member)
		}
	}
	return aliases
}
