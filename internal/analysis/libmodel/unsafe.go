package libmodel

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
)

// A conversion to unsafe.Pointer discards the type that a snapshot needs to follow the pointer. Generated
// code therefore passes the object to rt.ExposePointer or rt.ExposeSlice, which record its type.

// An Exposure is the expression that denotes such an object, and the text that surrounds it.
type Exposure struct {
	Expr           ast.Expr
	Prefix, Suffix string
}

// FindExposure returns the Exposure of call, whose Expr is nil unless call converts a typed pointer to
// unsafe.Pointer, or takes an address from a reflect.Value. rt is the import name of package rt.
func FindExposure(info *types.Info, call *ast.CallExpr, rt string) Exposure {
	if value := findReflectOperand(info, call); value != nil {
		return Exposure{value, rt + ".ExposeValue(", ")"}
	}
	if !isUnsafeConversion(info, call) {
		return Exposure{}
	}
	operand := ast.Unparen(call.Args[0])
	// An incomplete C type cannot be a type argument.
	if pointer, isPointer := info.TypeOf(operand).Underlying().(*types.Pointer); !isPointer || strings.Contains(pointer.String(), "_Ctype_") {
		return Exposure{}
	}
	exposure := Exposure{operand, rt + ".ExposePointer(", ")"}
	var base ast.Expr
	switch operand := operand.(type) {
	case *ast.CallExpr:
		if isUnsafeBuiltin(info, operand, "SliceData") {
			base = operand.Args[0]
		}
	case *ast.UnaryExpr:
		if operand.Op == token.AND {
			base = findContainer(info, operand.X)
		}
	}
	if base == nil || strings.Contains(info.TypeOf(base).String(), "_Ctype_") {
		return exposure
	}
	switch info.TypeOf(base).Underlying().(type) {
	case *types.Slice:
		return Exposure{base, rt + ".ExposeSlice(", ")"}
	case *types.Pointer:
		return Exposure{base, rt + ".ExposePointer(", ")"}
	case *types.Struct, *types.Array:
		return Exposure{base, "(*" + rt + ".ExposePointer(&", "))"}
	}
	return exposure
}

// findReflectOperand returns v if call is v.UnsafePointer(), or converts an expression with v.Pointer() or
// v.UnsafeAddr() to unsafe.Pointer, for a reflect.Value v. Otherwise it returns nil.
func findReflectOperand(info *types.Info, call *ast.CallExpr) ast.Expr {
	if isUnsafeConversion(info, call) {
		call = findAddressCall(call.Args[0], func(inner *ast.CallExpr) bool { return getReflectReceiver(info, inner, "Pointer", "UnsafeAddr") != nil })
		if call == nil {
			return nil
		}
		return getReflectReceiver(info, call, "Pointer", "UnsafeAddr")
	}
	return getReflectReceiver(info, call, "UnsafePointer")
}

// getReflectReceiver returns v if call is v.M() for a reflect.Value v and a method M of methodNames, or else nil.
func getReflectReceiver(info *types.Info, call *ast.CallExpr, methodNames ...string) ast.Expr {
	selector, isSelector := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !isSelector || !slices.Contains(methodNames, selector.Sel.Name) || !info.Types[selector.X].IsValue() {
		return nil
	}
	if named, isNamed := types.Unalias(info.TypeOf(selector.X)).(*types.Named); !isNamed || named.String() != "reflect.Value" {
		return nil
	}
	return selector.X
}

// findAddressCall returns the first operand of the arithmetic expression expr that isAddress selects, or nil.
func findAddressCall(expr ast.Expr, isAddress func(*ast.CallExpr) bool) *ast.CallExpr {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.BinaryExpr:
		return cmp.Or(findAddressCall(expr.X, isAddress), findAddressCall(expr.Y, isAddress))
	case *ast.CallExpr:
		if isAddress(expr) {
			return expr
		}
	}
	return nil
}

// FindArithmeticBase returns unsafe.Pointer(p) if call is of the form unsafe.Pointer(uintptr(unsafe.Pointer(p)) + n),
// whose result points into the same object. Otherwise it returns nil.
func FindArithmeticBase(info *types.Info, call *ast.CallExpr) *ast.CallExpr {
	if !isUnsafeConversion(info, call) {
		return nil
	}
	conversion := findAddressCall(call.Args[0], func(inner *ast.CallExpr) bool {
		return info.TypeOf(inner).Underlying() == types.Typ[types.Uintptr] && FindTransientConversion(info, inner) != nil
	})
	if conversion == nil {
		return nil
	}
	return FindTransientConversion(info, conversion)
}

// findContainer returns the slice, the pointer or the outermost struct or array of which the addressable
// expr selects a part. It returns nil if expr is no selection.
func findContainer(info *types.Info, expr ast.Expr) ast.Expr {
	var container ast.Expr
	switch expr := ast.Unparen(expr).(type) {
	case *ast.IndexExpr:
		container = expr.X
	case *ast.SelectorExpr:
		if info.Uses[expr.Sel] == nil || info.Uses[expr.Sel].Parent() != nil { // a package's variable
			return nil
		}
		if selection := info.Selections[expr]; selection != nil && selection.Indirect() && len(selection.Index()) > 1 {
			return nil // it may go through an embedded pointer
		}
		container = expr.X
	default:
		return nil
	}
	switch info.TypeOf(container).Underlying().(type) {
	case *types.Struct, *types.Array:
		if outer := findContainer(info, container); outer != nil {
			return outer
		}
	}
	return container
}

// FindTransientConversion returns the conversion to unsafe.Pointer whose result call, another conversion,
// consumes at once, or nil. No variable can hold that result, so it needs no Exposure.
func FindTransientConversion(info *types.Info, call *ast.CallExpr) *ast.CallExpr {
	if !info.Types[call.Fun].IsType() || isUnsafeConversion(info, call) || types.IsInterface(info.TypeOf(call)) {
		return nil
	}
	inner, _ := ast.Unparen(call.Args[0]).(*ast.CallExpr)
	for inner != nil && isUnsafeBuiltin(info, inner, "Add") {
		inner, _ = ast.Unparen(inner.Args[0]).(*ast.CallExpr)
	}
	if inner == nil || !isUnsafeConversion(info, inner) {
		return nil
	}
	return inner
}

func isUnsafeConversion(info *types.Info, call *ast.CallExpr) bool {
	return info.Types[call.Fun].IsType() && info.Types[call.Fun].Type.Underlying() == types.Typ[types.UnsafePointer]
}

func isUnsafeBuiltin(info *types.Info, call *ast.CallExpr, name string) bool {
	builtin, _ := check.FindCallee(info, call).(*types.Builtin)
	return builtin != nil && builtin.Name() == name
}
