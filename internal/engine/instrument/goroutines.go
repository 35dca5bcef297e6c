package instrument

import (
	"fmt"
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/symbol"
)

// A rewritten go statement evaluates its operands into temporaries, and starts one closure that captures them, as
// the compiler's own wrapper does. So it allocates what the original does. In this file, rt is the import
// name of RuntimePath.

// FormatGoStmt returns the text around call, with saved operands, that starts it in the current task group.
// If omitsArguments is true, the text surrounds only the function of call.
func FormatGoStmt(info *types.Info, rt string, call *ast.CallExpr) (prefix, suffix string, omitsArguments bool) {
	// The compiler needs no wrapper for a func value without parameters and results.
	if FindGoCallee(info, call).Operand == call.Fun && types.AssignableTo(info.TypeOf(call.Fun), plainFuncType) {
		return fmt.Sprintf("go %s.Goroutines.AddFunc(", rt), ")()", true
	}
	return fmt.Sprintf("go %s.Goroutines.AddMember(func() { %[1]s.RunMember(func() { ", rt), " }) })()", false
}

var plainFuncType = types.NewSignatureType(nil, nil, nil, nil, nil, false)

// FormatWaitGroup returns the text around the receiver of call that selects rt.WaitGroup.Go. receiver is nil
// unless call is one of sync.WaitGroup.Go that is not promoted. Its argument then needs no guard.
func FormatWaitGroup(info *types.Info, rt string, call *ast.CallExpr) (receiver ast.Expr, prefix, suffix string) {
	callee := FindGoCallee(info, call)
	selector, isSelector := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !isSelector || callee.Operand != selector.X || !libmodel.GoroutineStarters.Contains(check.FindCallee(info, call)) {
		return nil, "", ""
	}
	return selector.X, rt + ".WrapWaitGroup(" + callee.Operator, ")"
}

// A GoCallee is the operand that a go statement evaluates for its function.
type GoCallee struct {
	// Operand is the function or its receiver. It is nil if the new goroutine can evaluate the function.
	Operand ast.Expr
	// Operator converts Operand to the type of the receiver.
	Operator string
	// InterfaceMethod is the name of the method if Operand is an interface, whose nil check precedes the start.
	InterfaceMethod string
}

// FindGoCallee describes the function of call, which is that of a go statement.
func FindGoCallee(info *types.Info, call *ast.CallExpr) GoCallee {
	switch callee := ast.Unparen(call.Fun).(type) {
	case *ast.FuncLit:
		if callee.Type.Params.NumFields() == 0 && callee.Type.Results == nil {
			return GoCallee{}
		}
	case *ast.SelectorExpr:
		selection := info.Selections[callee]
		if selection == nil || selection.Kind() != types.MethodVal || len(selection.Index()) > 1 {
			break
		}
		method, _ := selection.Obj().(*types.Func)
		_, isPointer := selection.Recv().Underlying().(*types.Pointer)
		switch {
		case types.IsInterface(selection.Recv()):
			return GoCallee{Operand: callee.X, InterfaceMethod: callee.Sel.Name}
		case check.TakesAddress(selection):
			return GoCallee{Operand: callee.X, Operator: "&"}
		case isPointer && !check.HasPointerReceiver(method):
			return GoCallee{Operand: callee.X, Operator: "*"}
		}
		return GoCallee{Operand: callee.X}
	}
	if IsInvariant(info, call.Fun) {
		return GoCallee{}
	}
	return GoCallee{Operand: call.Fun}
}

// FormatNilCheck returns the statement, if any, that follows the assignment of c.Operand to the variable name.
func (c GoCallee) FormatNilCheck(name string) string {
	if c.InterfaceMethod == "" {
		return ""
	}
	return "_ = " + name + "." + c.InterfaceMethod + "; "
}

// FormatGuard returns the text around arg, an argument of the library function fn, that runs it in the current task
// group. Both are empty unless fn calls arg on another goroutine. isLocal reports whether a variable is declared
// in a function.
func FormatGuard(info *types.Info, rt string, fn *types.Func, arg ast.Expr, isLocal func(*types.Var) bool) (prefix, suffix string) {
	_, isFunc := info.TypeOf(arg).Underlying().(*types.Signature)
	_, isGeneric := info.Instances[check.FindCalleeIdent(info, arg)]
	if !isFunc || isGeneric || !libmodel.Lookup(fn).Has(libmodel.DetachesCallback) {
		return "", ""
	}
	switch {
	case libmodel.GoroutineStarters.Contains(fn):
		return rt + ".Goroutines.BindOnce(", ")"
	case libmodel.CallbackSchedulers.Contains(fn):
		if literal, isLiteral := ast.Unparen(arg).(*ast.FuncLit); isLiteral && hasCaptures(info, literal, isLocal) {
			// The wrapper's closure replaces the literal's, which is then on the stack.
			return fmt.Sprintf("func(%s func(func())) func() { return func() { %[1]s(%s.HideFromEscapeAnalysis(", runnerName, rt),
				fmt.Sprintf(")) } }(%s.Goroutines.GetRunner())", rt)
		}
		return rt + ".Goroutines.Bind(", ")"
	}
	return rt + ".Guard(", ")"
}

const runnerName = "run" + symbol.Mark

func hasCaptures(info *types.Info, literal *ast.FuncLit, isLocal func(*types.Var) bool) bool {
	for node := range ast.Preorder(literal.Body) {
		name, _ := node.(*ast.Ident)
		variable, isVariable := info.Uses[name].(*types.Var)
		if isVariable && !variable.IsField() && variable.Pos() < literal.Pos() && isLocal(variable) {
			return true
		}
	}
	return false
}
