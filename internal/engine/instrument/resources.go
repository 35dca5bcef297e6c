package instrument

import (
	"fmt"
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// trackResource reports the resource that call opens to rt.Process, so that a rollback closes it.
func (r *rewriter) trackResource(call *ast.CallExpr) {
	fn, _ := check.FindCallee(r.Info, call).(*types.Func)
	if tracker := libmodel.FindResultTracker(fn); tracker != "" && !r.isDelayed(call) {
		r.replace(call, fmt.Sprintf("%s.%s%d(%s)", rt, tracker, fn.Signature().Results().Len(), r.take(call)))
	}
}

// exposeOperand records the type of the object, if any, that call converts to an unsafe.Pointer.
func (r *rewriter) exposeOperand(call *ast.CallExpr) {
	if exposure := libmodel.FindExposure(r.Info, call, rt); exposure.Expr != nil {
		r.replace(exposure.Expr, exposure.Prefix+r.take(exposure.Expr)+exposure.Suffix)
	}
}

// trackZones reports each time zone that stmt assigns to rt.Process, so that a rollback restores it.
func (r *rewriter) trackZones(stmt *ast.AssignStmt) {
	for _, target := range stmt.Lhs {
		if zone := libmodel.FindAssignedZone(r.Info, target); zone != nil {
			r.replace(zone, fmt.Sprintf("%s.Track1(%s)", rt, r.take(zone)))
		}
	}
}

// isDelayed reports whether call is that of a go or defer statement, which a wrapper would evaluate too early.
func (r *rewriter) isDelayed(call *ast.CallExpr) bool {
	for node := range ast.Preorder(r.Syntax) {
		goStmt, _ := node.(*ast.GoStmt)
		deferStmt, _ := node.(*ast.DeferStmt)
		if (goStmt != nil && goStmt.Call == call) || (deferStmt != nil && deferStmt.Call == call) {
			return true
		}
	}
	return false
}
