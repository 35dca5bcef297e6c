package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// trackProcessState reports to rt.Process the package variable that node names, the resource that it opens, or
// the time zone that it assigns.
func (e *emitter) trackProcessState(node ast.Node) {
	switch n := node.(type) {
	case *ast.Ident:
		e.registerPackageVariable(n)
	case *ast.SelectorExpr:
		e.registerPackageVariable(n.Sel)
		e.trackReceiver(n)
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			if zone := libmodel.FindAssignedZone(e.Info, target); zone != nil {
				e.trackValues(zone, "Track", 1)
			}
		}
	case *ast.ExprStmt:
		if call, isCall := ast.Unparen(n.X).(*ast.CallExpr); isCall {
			e.trackResults(call)
		}
	case *ast.CallExpr:
		if !e.noWrap[n] { // a wrapper would evaluate the call of a go or defer statement too early
			e.trackResults(n)
			e.exposeOperand(n)
		}
	}
}

func (e *emitter) registerPackageVariable(name *ast.Ident) {
	variable, isVariable := e.Info.Uses[name].(*types.Var)
	if !isVariable || !libmodel.IsLibrary(variable) || !variable.Exported() || variable.Parent() != variable.Pkg().Scope() {
		return
	}
	path := variable.Pkg().Path()
	registration := fmt.Sprintf("%s.Process.RegisterPackageVariable(%q, %q, %t, &%s.%[3]s)\n",
		rt, path, variable.Name(), libmodel.IsStandard(path), e.requireImport(path))
	if !strings.Contains(e.typeRegistrations, registration) {
		e.typeRegistrations += registration
	}
}

func (e *emitter) trackResults(call *ast.CallExpr) {
	fn, _ := check.FindCallee(e.Info, call).(*types.Func)
	if tracker := libmodel.FindResultTracker(fn); tracker != "" {
		e.trackValues(call, tracker, fn.Signature().Results().Len())
	}
}

// exposeOperand records the type of the object, if any, that call converts to an unsafe.Pointer.
func (e *emitter) exposeOperand(call *ast.CallExpr) {
	if transient := libmodel.FindTransientConversion(e.Info, call); transient != nil {
		e.noWrap[transient] = true
	}
	if base := libmodel.FindArithmeticBase(e.Info, call); base != nil {
		call = base
	}
	exposure := libmodel.FindExposure(e.Info, call, rt)
	if outer := e.wrappers[exposure.Expr]; exposure.Expr != nil && !strings.Contains(outer[0], exposure.Prefix) {
		e.wrappers[exposure.Expr] = [2]string{exposure.Prefix + outer[0], outer[1] + exposure.Suffix}
	}
}

func (e *emitter) trackReceiver(selector *ast.SelectorExpr) {
	if fn, _ := e.Info.Uses[selector.Sel].(*types.Func); libmodel.OpensReceiver(fn) {
		if operand := e.Info.Types[selector.X]; operand.IsValue() && types.Identical(operand.Type, fn.Signature().Recv().Type()) {
			e.trackValues(selector.X, "Track", 1)
		}
	}
}

func (e *emitter) trackValues(expr ast.Expr, tracker string, valueCount int) {
	prefix := fmt.Sprintf("%s.%s%d(", rt, tracker, valueCount)
	if outer := e.wrappers[expr]; !strings.HasSuffix(outer[0], prefix) {
		e.wrappers[expr] = [2]string{outer[0] + prefix, ")" + outer[1]}
	}
}
