package instrument

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/symbol"
)

// rewriteGo evaluates the function and its arguments, then starts the call in the current task group.
func (r *rewriter) rewriteGo(n *ast.GoStmt) {
	if _, isGeneric := r.Info.Instances[check.FindCalleeIdent(r.Info, n.Call.Fun)]; isGeneric && !IsInvariant(r.Info, n.Call.Fun) {
		return // the type arguments of a generic method cannot be inferred outside its call
	}
	var assignments strings.Builder
	tempCount := 0
	saveOperand := func(operator string, expr ast.Expr) string {
		names := make([]string, 1)
		if tuple, ok := r.Info.TypeOf(expr).(*types.Tuple); ok {
			names = make([]string, tuple.Len())
		}
		for i := range names {
			names[i] = fmt.Sprint("go", symbol.Mark, tempCount)
			tempCount++
		}
		list := strings.Join(names, ", ")
		fmt.Fprintf(&assignments, "%s := %s%s; ", list, operator, r.takeTyped(expr))
		return list
	}
	if callee := FindGoCallee(r.Info, n.Call); callee.Operand != nil {
		name := saveOperand(callee.Operator, callee.Operand)
		assignments.WriteString(callee.FormatNilCheck(name))
		r.replace(callee.Operand, name)
	}
	function := r.take(n.Call.Fun)
	var args []string
	for _, arg := range n.Call.Args {
		if IsInvariant(r.Info, arg) {
			args = append(args, r.take(arg))
		} else {
			args = append(args, saveOperand("", arg))
		}
	}
	if n.Call.Ellipsis.IsValid() {
		args[len(args)-1] += "..."
	}
	prefix, suffix, omitsArguments := FormatGoStmt(r.Info, rt, n.Call)
	if !omitsArguments {
		function += "(" + strings.Join(args, ", ") + ")"
	}
	r.replace(n, fmt.Sprintf("{ %s%s%s%s%s }", &assignments, r.formatLineDirective(n.Pos()), prefix, function, suffix))
}

// takeTyped is take with a conversion if the type of expr can depend on its context, as for 1<<n.
func (r *rewriter) takeTyped(expr ast.Expr) string {
	_, isOperation := ast.Unparen(expr).(*ast.BinaryExpr)
	if basic, ok := r.Info.TypeOf(expr).(*types.Basic); ok && isOperation && basic.Info()&types.IsUntyped == 0 {
		return basic.Name() + "(" + r.take(expr) + ")"
	}
	return r.take(expr)
}

// IsInvariant reports whether expr has the same value whenever it is evaluated. Such an operand may
// be untyped or generic.
func IsInvariant(info *types.Info, expr ast.Expr) bool {
	if typed := info.Types[expr]; typed.Value != nil || typed.IsNil() || typed.IsBuiltin() {
		return true
	}
	fn, ok := info.Uses[check.FindCalleeIdent(info, expr)].(*types.Func)
	return ok && fn.Signature().Recv() == nil
}

// guardCallbacks wraps the functions that a library will call on a goroutine of its own.
func (r *rewriter) guardCallbacks(call *ast.CallExpr) {
	fn, ok := check.FindCallee(r.Info, call).(*types.Func)
	if !ok {
		return
	}
	if receiver, prefix, suffix := FormatWaitGroup(r.Info, rt, call); receiver != nil && !r.isDelayed(call) {
		r.replace(receiver, prefix+r.take(receiver)+suffix)
		return
	}
	isLocal := func(variable *types.Var) bool { return variable.Kind() != types.PackageVar }
	for _, arg := range call.Args {
		if prefix, suffix := FormatGuard(r.Info, rt, fn, arg, isLocal); prefix != "" {
			r.replace(arg, prefix+r.take(arg)+suffix)
		}
	}
}

func (r *rewriter) interceptFunc(n *ast.SelectorExpr) {
	fn, ok := r.Info.Uses[n.Sel].(*types.Func)
	if ok && fn.Signature().Recv() == nil && fn.Signature().TypeParams().Len() == 0 && libmodel.Lookup(fn).Has(libmodel.Intercepted) {
		r.replace(n, fmt.Sprintf("%s.Intercept(%q, %s)", rt, fn.FullName(), r.take(n)))
	}
}
