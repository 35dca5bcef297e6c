package region

import (
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// A mark can double the time of a small function that is inlined in a loop. So an accessor has none at its entry, and
// its call counts as an access by the caller's region, outside any counted loop.
// A call through a func value is then not observed.

// maxAccessorDepth bounds the length of a chain of accessors.
const maxAccessorDepth = 3

// IsAccessor reports whether def is a function that has no loop, does not wait and calls only accessors.
// A function with a parameter of a library's type, such as a handler, is none.
func IsAccessor(def *check.Def) bool { return isAccessorDef(def, maxAccessorDepth) }

func isAccessorDef(def *check.Def, depth int) bool {
	return def != nil && def.Err == nil && depth > 0 && isAccessorDecl(&def.TypedSyntax, def.FuncDecl(), depth)
}

func isAccessorDecl(syntax *check.TypedSyntax, decl *ast.FuncDecl, depth int) bool {
	if decl == nil || decl.Body == nil {
		return false
	}
	isLibraryType := func(node ast.Node) bool {
		name, _ := node.(*ast.Ident)
		typeName, isType := syntax.Info.Uses[name].(*types.TypeName)
		return isType && libmodel.IsLibrary(typeName)
	}
	return !containsNode(decl.Type.Params, isLibraryType) && isStraightLine(syntax, decl.Body, depth)
}

// isStraightLine reports whether body only computes, and has no loop.
func isStraightLine(syntax *check.TypedSyntax, body *ast.BlockStmt, depth int) bool {
	isLoop := func(node ast.Node) bool {
		_, isFor := node.(*ast.ForStmt)
		_, isRange := node.(*ast.RangeStmt)
		return isFor || isRange
	}
	return !containsNode(body, isLoop) && onlyComputes(syntax, body, depth)
}

// onlyComputes reports whether body has no literal or wait, and calls only chains of fewer than depth accessors.
func onlyComputes(syntax *check.TypedSyntax, body *ast.BlockStmt, depth int) bool {
	return !containsNode(body, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncLit, *ast.GoStmt, *ast.DeferStmt:
			return true
		case *ast.CallExpr:
			return isFuncCall(syntax.Info, n) && !isAccessorDef(syntax.Uses[check.FindCallee(syntax.Info, n)], depth-1)
		}
		return IsChannelOperation(syntax.Info, node)
	})
}

// omitsEntryMark reports whether body is that of an accessor, or of a similar literal that returns a value, as a
// generator does. A callback has no result.
func omitsEntryMark(syntax *check.TypedSyntax, body *ast.BlockStmt) bool {
	if len(body.List) == 0 || !isStraightLine(syntax, body, maxAccessorDepth) {
		return false
	}
	for _, decl := range syntax.Syntax.Decls {
		if fn, isFunc := decl.(*ast.FuncDecl); isFunc && fn.Body == body {
			return isAccessorDecl(syntax, fn, maxAccessorDepth)
		}
	}
	last, isReturn := body.List[len(body.List)-1].(*ast.ReturnStmt)
	return isReturn && len(last.Results) > 0
}

// callsSharedAccessor reports whether root calls an accessor whose unmarked code accesses shared memory.
func (p *partitioner) callsSharedAccessor(root ast.Node) bool {
	return containsNode(root, func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			return false
		}
		def := p.Uses[check.FindCallee(p.Info, call)]
		if !IsAccessor(def) {
			return false
		}
		callee := partitioner{TypedSyntax: &def.TypedSyntax}
		body := def.FuncDecl().Body
		return callee.visitList(body.List, accessorContext) || callee.callsSharedAccessor(body)
	})
}

// accessorContext is that of an accessor's body, which is taken to be inlined in a loop.
var accessorContext = listContext{isInCountedLoop: true, continuesRegion: true}
