package effects

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
)

// A WritePath is the access path of an assignment's target, such as rows[3].Name.
type WritePath struct {
	Var   *check.Def
	Steps []PathStep
}

// A PathStep selects a field, indexes an array, slice or map, or else dereferences a pointer.
type PathStep struct {
	Field   string
	IsIndex bool
	// Constant or Var is the index. Both are nil if it is unknown.
	Constant constant.Value
	Var      *check.Def
}

// FindWritePaths returns access paths that account for every IndirectWrite in cellEffects, which are the
// effects of cell, or nil if it cannot prove that. The proof is a second analysis, which omits the writes
// of the paths and must find no IndirectWrite.
//
// The cell assigns none of the paths' variables by name, but one write may still replace a pointer that a
// path loads. The caller must rule that out when it evaluates the paths.
func (a *Analyzer) FindWritePaths(cell *check.Cell, cellEffects Effects) []WritePath {
	runsOtherCode := cellEffects.StartsGoroutines || cellEffects.AccessesEscaped ||
		slices.ContainsFunc(cell.Steps, func(step check.Step) bool { return step.Magic != 0 })
	if runsOtherCode || len(cellEffects.StateWrites) > 0 || len(cellEffects.ListVars(IndirectWrite)) == 0 {
		return nil
	}
	finder := pathFinder{syntax: &cell.TypedSyntax, assigned: map[*check.Storage]bool{}, writes: map[ast.Expr]bool{}}
	for _, def := range cellEffects.ListVars(Assign) {
		finder.assigned[def.Storage] = true
	}
	for _, step := range cell.Steps {
		if step.Stmt != nil {
			ast.Inspect(step.Stmt, finder.visitNode)
		}
	}
	if len(finder.paths) == 0 {
		return nil
	}

	s := a.newSolver(&cell.TypedSyntax)
	s.omittedWrites = finder.writes
	q := a.newQuery(cell.Namespace)
	q.cell = cell
	q.addSummary(s.solveCell(cell), callPath{})
	if len(q.computeEffects().ListVars(IndirectWrite)) > 0 {
		return nil
	}
	return finder.paths
}

// pathFinder collects the access paths that the statements of a cell write, outside func literals.
type pathFinder struct {
	syntax *check.TypedSyntax
	// assigned are the variables that cannot be the root or an index of a path.
	assigned map[*check.Storage]bool
	paths    []WritePath
	// writes are the assignment targets and the calls of delete that paths describe.
	writes map[ast.Expr]bool
}

func (f *pathFinder) visitNode(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.FuncLit:
		return false
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			f.addWrite(target, target)
		}
	case *ast.IncDecStmt:
		f.addWrite(n.X, n.X)
	case *ast.CallExpr:
		if name, ok := n.Fun.(*ast.Ident); ok && f.syntax.Info.Uses[name] == types.Universe.Lookup("delete") && len(n.Args) == 2 {
			f.addWrite(n, &ast.IndexExpr{X: n.Args[0], Index: n.Args[1]})
		}
	}
	return true
}

// addWrite records write if its target is an access path.
func (f *pathFinder) addWrite(write, target ast.Expr) {
	if path := f.parsePath(target); path != nil {
		f.paths = append(f.paths, *path)
		f.writes[write] = true
	}
}

// parsePath returns the access path of expr with explicit dereferences, or nil if it has none.
func (f *pathFinder) parsePath(expr ast.Expr) *WritePath {
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if def := f.findUnassignedVar(e); def != nil {
			return &WritePath{Var: def}
		}
	case *ast.StarExpr:
		return f.parsePath(e.X).appendStep(PathStep{})
	case *ast.IndexExpr:
		path := f.parsePath(e.X)
		if _, isPointer := getUnderlying(f.syntax.Info.TypeOf(e.X)).(*types.Pointer); isPointer {
			path = path.appendStep(PathStep{})
		}
		return path.appendStep(PathStep{IsIndex: true, Constant: f.syntax.Info.Types[e.Index].Value, Var: f.findUnassignedVar(e.Index)})
	case *ast.SelectorExpr:
		return f.parseFieldPath(e)
	}
	return nil
}

func (f *pathFinder) parseFieldPath(selector *ast.SelectorExpr) *WritePath {
	selection := f.syntax.Info.Selections[selector]
	if selection == nil || selection.Kind() != types.FieldVal {
		return nil
	}
	path := f.parsePath(selector.X)
	typ := f.syntax.Info.TypeOf(selector.X)
	for _, index := range selection.Index() {
		if pointer, ok := getUnderlying(typ).(*types.Pointer); ok {
			path = path.appendStep(PathStep{})
			typ = pointer.Elem()
		}
		structType, ok := getUnderlying(typ).(*types.Struct)
		if !ok {
			return nil
		}
		path = path.appendStep(PathStep{Field: structType.Field(index).Name()})
		typ = structType.Field(index).Type()
	}
	return path
}

// findUnassignedVar returns the notebook variable that expr names, or nil if there is none or the cell assigns it.
func (f *pathFinder) findUnassignedVar(expr ast.Expr) *check.Def {
	name, ok := ast.Unparen(expr).(*ast.Ident)
	if !ok {
		return nil
	}
	def := f.syntax.Uses[f.syntax.Info.Uses[name]]
	if def == nil || def.Storage == nil || f.assigned[def.Storage] {
		return nil
	}
	return def
}

// appendStep extends p, which may be nil, and returns it.
func (p *WritePath) appendStep(step PathStep) *WritePath {
	if p != nil {
		p.Steps = append(p.Steps, step)
	}
	return p
}
