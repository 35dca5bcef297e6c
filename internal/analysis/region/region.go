// Package region divides a function into the pieces whose execution the worker can observe.
//
// A region is a sequence of statements of one list, which control enters only at the first. Lowering puts an
// execution mark there. So a goroutine has run none of a region's code during an interval if it neither passed the
// mark nor had a frame inside the region when the interval began. The effects analysis then omits its accesses.
//
// A sequence ends after a statement that can wait or leave it, and is a region if it can write shared memory.
// Any other code belongs to the enclosing region, or to none. The choice affects only precision and speed.
package region

import (
	"go/ast"
	"go/token"
	"go/types"
	"hash/fnv"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// A Region is a sequence of statements, with the nested ones, but without the bodies of function literals.
type Region struct {
	// ID is a hash of the cell and of the range of Stmts. Regions with equal ids count as executed together.
	ID    uint32
	Stmts []ast.Stmt
}

// An id is an even index of rt.ExecutionMarks, so that the compiler merges no two stores, and needs a
// displacement of four bytes.
const minID, idLimit = 1 << 7, 1 << 24

// List returns the regions of the function with this body.
func List(syntax *check.TypedSyntax, body *ast.BlockStmt) []Region {
	if check.CallsRecover(body) { // lowering may hide its frame
		return nil
	}
	p := partitioner{TypedSyntax: syntax}
	p.waitsForChannel = containsNode(body, func(node ast.Node) bool { return IsChannelOperation(syntax.Info, node) })
	context := listContext{}
	if omitsEntryMark(syntax, body) {
		context = accessorContext
	}
	p.visitList(body.List, context)
	return p.regions
}

// partitioner finds the regions of one function.
type partitioner struct {
	*check.TypedSyntax
	// waitsForChannel is true if the function has a channel operation, beside which a mark costs nothing.
	waitsForChannel bool
	regions         []Region
}

// listContext describes the position of a list of statements.
type listContext struct {
	// isInCountedLoop is true if the innermost loop has a post statement, ranges over a collection or only computes.
	isInCountedLoop bool
	// continuesRegion is true if the first statements belong to the enclosing sequence, as in a loop that computes.
	continuesRegion bool
}

// visitList adds the regions in stmts. It reports whether the statements that belong to the enclosing sequence
// access shared memory.
func (p *partitioner) visitList(stmts []ast.Stmt, context listContext) (needsMark bool) {
	for len(stmts) > 0 {
		sequence := stmts[:p.countSequence(stmts, context)]
		stmts = stmts[len(sequence):]
		isShared := false
		for _, stmt := range sequence {
			isShared = p.visitStmt(stmt, context) || isShared
			isShared = isShared || (!context.isInCountedLoop && p.callsSharedAccessor(stmt))
		}
		_, isLabeled := sequence[0].(*ast.LabeledStmt) // a goto would bypass the mark
		if context.continuesRegion || isLabeled {
			needsMark = needsMark || isShared
		} else if isShared {
			p.regions = append(p.regions, Region{p.computeID(sequence), sequence})
		}
		context.continuesRegion = false
	}
	return needsMark
}

// countSequence returns the length of the first sequence of stmts.
func (p *partitioner) countSequence(stmts []ast.Stmt, context listContext) int {
	endsSequence := func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.BranchStmt, *ast.ReturnStmt, *ast.LabeledStmt:
			return true
		case *ast.CallExpr:
			return p.mayWait(n, context)
		}
		return IsChannelOperation(p.Info, node)
	}
	for index, stmt := range stmts {
		if _, isLabeled := stmt.(*ast.LabeledStmt); isLabeled && index > 0 {
			return index
		}
		if containsNode(stmt, endsSequence) {
			return index + 1
		}
	}
	return len(stmts)
}

// mayWait reports whether call is likely to block. In a counted loop, a notebook function is taken to compute.
func (p *partitioner) mayWait(call *ast.CallExpr, context listContext) bool {
	if !isFuncCall(p.Info, call) {
		return false
	}
	if fn, _ := check.FindCallee(p.Info, call).(*types.Func); fn != nil && libmodel.IsLibrary(fn) {
		return !libmodel.Lookup(fn).Has(libmodel.NonBlocking)
	}
	return !context.isInCountedLoop
}

// visitStmt adds the regions that are nested in stmt, and reports whether its other code accesses shared memory.
func (p *partitioner) visitStmt(stmt ast.Stmt, context listContext) (isShared bool) {
	visitChild := func(node ast.Node) bool {
		inner := listContext{isInCountedLoop: context.isInCountedLoop}
		var list []ast.Stmt
		switch n := node.(type) {
		case *ast.BlockStmt:
			list = n.List
			switch parent := stmt.(type) {
			case *ast.ForStmt:
				inner = listContext{isInCountedLoop: parent.Post != nil || onlyComputes(p.TypedSyntax, n, maxAccessorDepth+1), continuesRegion: true}
			case *ast.RangeStmt:
				isCounted := !IsChannelOperation(p.Info, parent)
				inner = listContext{isInCountedLoop: isCounted, continuesRegion: isCounted}
			case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
				return true // the list has the clauses
			}
		case *ast.CaseClause:
			list = n.Body
			isShared = isShared || slices.ContainsFunc(n.List, p.accessesShared)
		case *ast.CommClause:
			list = n.Body
			isShared = isShared || (n.Comm != nil && p.visitStmt(n.Comm, context))
		case ast.Stmt:
			isShared = p.visitStmt(n, context) || isShared
			return false
		case ast.Expr:
			isShared = isShared || p.accessesShared(n)
			return false
		default:
			return true
		}
		isShared = p.visitList(list, inner) || isShared
		return false
	}
	if block, isBlock := stmt.(*ast.BlockStmt); isBlock {
		return p.visitList(block.List, listContext{isInCountedLoop: context.isInCountedLoop})
	}
	ast.Inspect(stmt, func(node ast.Node) bool { return node == stmt || visitChild(node) })
	return isShared || slices.ContainsFunc(check.ListAssignTargets(stmt), p.isSharedTarget)
}

// isSharedTarget reports whether an assignment to target deserves a mark.
func (p *partitioner) isSharedTarget(target ast.Expr) bool {
	_, isName := target.(*ast.Ident)
	return p.findRootVar(target) != nil || (p.waitsForChannel && !isName)
}

// accessesShared reports whether expr may write a notebook variable, or read its map.
func (p *partitioner) accessesShared(expr ast.Expr) (found bool) {
	ast.Inspect(expr, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncLit:
			return false
		case *ast.UnaryExpr:
			found = found || ((n.Op == token.AND || n.Op == token.ARROW) && p.findRootVar(n.X) != nil)
		case *ast.IndexExpr:
			found = found || (check.HasCoreType[*types.Map](p.Info.TypeOf(n.X)) && p.findRootVar(n.X) != nil)
		case *ast.CallExpr:
			found = found || p.passesShared(n)
		}
		return !found
	})
	return found || (p.findRootVar(expr) != nil && isMapOrChannel(p.Info.TypeOf(expr)))
}

// passesShared reports whether call receives a reference to the memory of a notebook variable.
func (p *partitioner) passesShared(call *ast.CallExpr) bool {
	if builtin, isBuiltin := check.FindCallee(p.Info, call).(*types.Builtin); isBuiltin && (builtin.Name() == "len" || builtin.Name() == "cap") {
		return false
	}
	if p.waitsForChannel && isFuncCall(p.Info, call) {
		return true
	}
	return p.findRootVar(call.Fun) != nil || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		root := p.findRootVar(arg)
		if root == nil {
			return false
		}
		_, isBasic := p.Info.TypeOf(arg).Underlying().(*types.Basic)
		return !isBasic
	})
}

// findRootVar returns the notebook variable at which the access path expr starts, or nil.
func (p *partitioner) findRootVar(expr ast.Expr) *check.Def {
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if def := p.Uses[p.Info.Uses[e]]; def != nil && def.Kind == check.Var {
			return def
		}
	case *ast.SelectorExpr:
		if p.Info.Selections[e] == nil {
			return p.findRootVar(e.Sel)
		}
		return p.findRootVar(e.X)
	case *ast.IndexExpr:
		return p.findRootVar(e.X)
	case *ast.SliceExpr:
		return p.findRootVar(e.X)
	case *ast.StarExpr:
		return p.findRootVar(e.X)
	case *ast.TypeAssertExpr:
		return p.findRootVar(e.X)
	}
	return nil
}

func (p *partitioner) computeID(stmts []ast.Stmt) uint32 {
	hash := fnv.New32a()
	start := p.Syntax.Offset(stmts[0].Pos())
	end := p.Syntax.Offset(stmts[len(stmts)-1].End())
	hash.Write([]byte(strconv.Itoa(start) + ":" + strconv.Itoa(end) + p.Syntax.Name))
	return (minID + hash.Sum32()%(idLimit-minID)) &^ 1
}

func isMapOrChannel(typ types.Type) bool {
	return typ != nil && (check.HasCoreType[*types.Map](typ) || check.HasCoreType[*types.Chan](typ))
}

// isFuncCall reports whether call is neither a conversion nor a call of a built-in.
func isFuncCall(info *types.Info, call *ast.CallExpr) bool {
	typed := info.Types[call.Fun]
	return !typed.IsType() && !typed.IsBuiltin()
}

// IsChannelOperation reports whether node is a select statement, a send, a receive, or a range over a channel.
func IsChannelOperation(info *types.Info, node ast.Node) bool {
	switch n := node.(type) {
	case *ast.SelectStmt, *ast.SendStmt:
		return true
	case *ast.UnaryExpr:
		return n.Op == token.ARROW
	case *ast.RangeStmt:
		return check.HasCoreType[*types.Chan](info.TypeOf(n.X))
	}
	return false
}

// containsNode reports whether matches is true for a node of root, outside function literals.
func containsNode(root ast.Node, matches func(ast.Node) bool) (found bool) {
	ast.Inspect(root, func(node ast.Node) bool {
		_, isLiteral := node.(*ast.FuncLit)
		found = found || (node != nil && matches(node))
		return !found && !isLiteral
	})
	return found
}
