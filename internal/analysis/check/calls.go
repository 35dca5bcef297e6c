package check

import (
	"go/ast"
	"go/types"
	"strings"

	"gotestcell/internal/display/interop"
)

// checkCalls reports the calls in the cell that go/types accepts, and that cannot compile or run.
func (r *checker) checkCalls() {
	for expr := range r.Info.Types {
		call, ok := expr.(*ast.CallExpr)
		if !ok || r.ns.fset.Position(call.Pos()).Filename != r.Syntax.Name {
			continue
		}
		switch callee := FindCallee(r.Info, call).(type) {
		case *types.Builtin:
			if strings.HasPrefix(callee.Name(), "print") {
				r.checkPrintOperands(callee.Name(), call)
			}
		case *types.Func:
			if callee.Pkg() != nil && callee.Pkg().Path() == interop.CommsPath && callee.Signature().Recv() == nil {
				r.errorf(call.Pos(), interop.UnsupportedFormat, "comms."+callee.Name())
			}
		}
	}
}

func (r *checker) checkPrintOperands(builtinName string, call *ast.CallExpr) {
	for _, arg := range call.Args {
		switch r.Info.TypeOf(arg).Underlying().(type) {
		case *types.Struct, *types.Array:
			r.errorf(arg.Pos(), "the built-in %s cannot print a struct or an array; use fmt.P%s", builtinName, builtinName[1:])
		}
	}
}
