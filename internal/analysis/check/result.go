package check

import (
	"go/ast"
	"go/constant"
	"go/types"
	"math"
	"strings"
)

// Result is a cell's last expression.
type Result struct {
	Expr ast.Expr
	// Types are the types of Expr's values. An untyped constant is converted to a type that
	// represents it.
	Types []types.Type
	// Var is the LastResult variable, which is assigned the first value if that is displayed. It is
	// the last of Cell.Vars, or nil if the value is never displayed.
	Var *Def
	// IsByteCount is true if the first value is the byte count from a fmt print function, which is
	// not displayed.
	IsByteCount bool
	// Text is set instead of Types for a constant that no type can represent.
	Text string
}

func (r *checker) findResult() {
	stmt, ok := r.stmts[len(r.stmts)-1].(*ast.ExprStmt)
	if !ok || r.options.NoResult || r.IsProgram || r.Syntax.EndsWithSemicolon(stmt) {
		return
	}
	typed := r.Info.Types[stmt.X]
	if typed.IsVoid() || typed.IsNil() || r.isDisplayCall(stmt.X) {
		return
	}
	result := &Result{Expr: stmt.X, IsByteCount: IsPrintCall(r.Info, stmt.X)}
	if tuple, ok := typed.Type.(*types.Tuple); ok {
		for value := range tuple.Variables() {
			result.Types = append(result.Types, value.Type())
		}
	} else if typ := chooseResultType(typed); typ != nil {
		result.Types = []types.Type{typ}
	} else if typed.Value.Kind() == constant.Int {
		result.Text = typed.Value.ExactString()
	} else {
		result.Text = typed.Value.String()
	}
	r.Result = result
	if len(result.Types) > 0 && !result.IsByteCount {
		result.Var = r.newVar(&ast.Ident{Name: LastResult, NamePos: stmt.Pos()}, result.Types[0], LastResult)
		r.recordTypeSource(result.Var, Step{Targets: make([]*ast.Ident, len(result.Types)), Values: []ast.Expr{stmt.X}}, 0)
		r.bindVar(result.Var)
	}
}

// chooseResultType returns a type that can represent the value of typed, or nil.
func chooseResultType(typed types.TypeAndValue) types.Type {
	typ := types.Default(typed.Type)
	if typ == typed.Type || typed.Value == nil {
		return typ
	}
	switch basic, _ := typed.Type.(*types.Basic); basic.Kind() {
	case types.UntypedInt, types.UntypedRune:
		if n, isExact := constant.Int64Val(typed.Value); isExact && n == int64(int32(n)) {
			return typ
		} else if isExact {
			return types.Typ[types.Int]
		}
		if _, isExact := constant.Uint64Val(typed.Value); isExact {
			return types.Typ[types.Uint64]
		}
		return nil
	case types.UntypedFloat, types.UntypedComplex:
		for _, part := range []constant.Value{constant.Real(typed.Value), constant.Imag(typed.Value)} {
			if f, _ := constant.Float64Val(part); math.IsInf(f, 0) {
				return nil
			}
		}
	}
	return typ
}

// IsPrintCall reports whether expr calls a Print or Fprint function of package fmt, whose results are not displayed.
func IsPrintCall(info *types.Info, expr ast.Expr) bool {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok {
		return false
	}
	fn, ok := FindCallee(info, call).(*types.Func)
	return ok && fn.Pkg() != nil && fn.Pkg().Path() == "fmt" &&
		(strings.HasPrefix(fn.Name(), "Print") || strings.HasPrefix(fn.Name(), "Fprint"))
}

// isDisplayCall reports whether expr calls a function of package display that returns only for
// compatibility with gophernotes: the output that it has shown, or a nil error.
func (r *checker) isDisplayCall(expr ast.Expr) bool {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok {
		return false
	}
	fn, ok := FindCallee(r.Info, call).(*types.Func)
	_, isPointer := r.Info.TypeOf(call).(*types.Pointer)
	return ok && fn.Pkg() != nil && fn.Pkg().Path() == DisplayPath && fn.Signature().Recv() == nil && !isPointer
}
