package session

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/wire"
)

func newRunRequest(cell *check.Cell, groupID int, options RunOptions) wire.RunRequest {
	request := wire.RunRequest{GroupID: groupID, IsProgram: cell.IsProgram, DetectDeadlock: cell.IsProgram && canDetectDeadlock(cell), Flags: listDefinedFlags(cell)}
	request.Save = options.Save
	request.DigestBefore = options.DigestBefore
	request.DigestAfter = options.DigestAfter
	for _, unread := range cell.ListUnreadErrors() {
		request.UnreadErrors = append(request.UnreadErrors, wire.UnreadError{Variable: Variable(unread.Var), DeclaredVarCount: unread.DeclaredVarCount})
	}
	if result := cell.Result; result != nil {
		request.SkipFirst = result.IsByteCount
		if result.Var != nil && !options.KeepLastResult {
			last := Variable(result.Var)
			request.LastResult = &last
		}
	}
	return request
}

// listDefinedFlags returns the constant flag names that the statements of cell pass to flag.Int and
// similar functions.
func listDefinedFlags(cell *check.Cell) (names []string) {
	for expr := range cell.Info.Types {
		call, ok := expr.(*ast.CallExpr)
		if !ok {
			continue
		}
		fn, ok := check.FindCallee(cell.Info, call).(*types.Func)
		containsCall := func(stmt ast.Stmt) bool { return stmt.Pos() <= call.Pos() && call.Pos() < stmt.End() }
		if !ok || !libmodel.FlagFuncs.Contains(fn) || len(call.Args) < 3 || !slices.ContainsFunc(cell.Syntax.Stmts, containsCall) {
			continue
		}
		for i, arg := range call.Args {
			if value := cell.Info.Types[arg].Value; value != nil && fn.Signature().Params().At(i).Name() == "name" {
				names = append(names, constant.StringVal(value))
			}
		}
	}
	return names
}

// canDetectDeadlock reports whether only the goroutines of cell can unblock each other.
func canDetectDeadlock(cell *check.Cell) bool {
	for _, object := range cell.Info.Uses {
		switch object.(type) {
		case *types.PkgName, *types.Const:
			continue
		}
		switch pkg := object.Pkg(); {
		case pkg == nil:
		case pkg == cell.Namespace.Package():
			if cell.Namespace.FileSet().File(object.Pos()) != cell.Namespace.FileSet().File(cell.Steps[0].Pos) {
				return false
			}
		case !libmodel.LookupTraits(object).Has(libmodel.Synchronous):
			return false
		}
	}
	return true
}
