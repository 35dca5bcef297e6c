package region

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
)

// SpansFrame reports whether node has the line of frame.
func SpansFrame(syntax *check.TypedSyntax, node ast.Node, frame wire.CallSite) bool {
	file := syntax.Syntax
	return frame.File == file.Name && file.Position(node.Pos()).Line <= frame.Line && frame.Line <= file.Position(node.End()).Line
}

// MayResume reports whether one of frames, which are in the function of r, can run code of r without passing its
// mark: the frame is inside r, or r has deferred a call. A frame has no column, so its callee distinguishes the
// regions of one line.
func (r Region) MayResume(syntax *check.TypedSyntax, frames []wire.CallSite) bool {
	for _, stmt := range r.Stmts {
		mayResume := func(frame wire.CallSite) bool {
			hasLine := SpansFrame(syntax, stmt, frame)
			return containsNode(stmt, func(node ast.Node) bool {
				_, isDefer := node.(*ast.DeferStmt)
				return isDefer || (hasLine && mayCall(syntax.Info, node, frame.Callee))
			})
		}
		if slices.ContainsFunc(frames, mayResume) {
			return true
		}
	}
	return false
}

// mayCall reports whether the code of node may call the function with this name in tracebacks.
func mayCall(info *types.Info, node ast.Node, callee string) bool {
	switch {
	case callee == "runtime.selectgo":
		_, isSelect := node.(*ast.SelectStmt)
		return isSelect
	case strings.HasPrefix(callee, "runtime.chan"):
		return IsChannelOperation(info, node)
	}
	isNotebook := strings.HasPrefix(callee, "main.")
	isWait := callee == "time.Sleep" || callee == "runtime.Gosched" || strings.HasPrefix(callee, "sync.")
	if !isNotebook && !isWait {
		return true // the compiler or lowering may have added the call, or replaced its callee
	}
	switch n := node.(type) {
	case *ast.FuncLit: // lowering may create its closure in a function
		return isNotebook
	case *ast.RangeStmt: // it may call an iterator
		return !IsChannelOperation(info, n)
	case *ast.CallExpr:
		fn, _ := check.FindCallee(info, n).(*types.Func)
		if fn == nil || !libmodel.IsLibrary(fn) {
			return isFuncCall(info, n)
		}
		receiver := fn.Signature().Recv()
		return (receiver != nil && types.IsInterface(receiver.Type())) || strings.Contains(callee, "."+fn.Name())
	}
	return false
}
