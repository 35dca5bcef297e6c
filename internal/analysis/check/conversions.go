package check

import (
	"go/ast"
	"go/types"
)

// A ConversionVisitor receives a value of type source that is converted to target. If value has several
// results, source is the type of one of them. target is nil for the blank identifier and an inferred type.
type ConversionVisitor func(value ast.Expr, source, target types.Type)

// ForEachConversion calls visit for each direct child of node that is converted, or must be assignable, to a
// type. results are those of the function that encloses node.
func ForEachConversion(info *types.Info, node ast.Node, results *types.Tuple, visit ConversionVisitor) {
	c := conversionFinder{info, visit}
	switch n := node.(type) {
	case *ast.CallExpr:
		c.visitArguments(n)
	case *ast.CompositeLit:
		c.visitElements(n)
	case *ast.AssignStmt:
		c.visitList(n.Rhs, len(n.Lhs), func(index int) types.Type { return info.TypeOf(n.Lhs[index]) })
	case *ast.ValueSpec:
		c.visitList(n.Values, len(n.Names), func(int) types.Type { return info.TypeOf(n.Type) })
	case *ast.ReturnStmt:
		c.visitList(n.Results, results.Len(), func(index int) types.Type { return results.At(index).Type() })
	case *ast.SendStmt:
		if channel, ok := GetCoreType(info.TypeOf(n.Chan)).(*types.Chan); ok {
			c.visitValue(n.Value, channel.Elem())
		}
	case *ast.IndexExpr:
		if mapType := FindIndexedMap(info, n); mapType != nil {
			c.visitValue(n.Index, mapType.Key())
		}
	}
}

// FindIndexedMap returns the type of the map that element indexes, or nil if its operand is not a map.
func FindIndexedMap(info *types.Info, element *ast.IndexExpr) *types.Map {
	if typed := info.Types[element.X]; typed.IsValue() {
		mapType, _ := GetCoreType(typed.Type).(*types.Map)
		return mapType
	}
	return nil
}

type conversionFinder struct {
	info  *types.Info
	visit ConversionVisitor
}

func (c conversionFinder) visitValue(value ast.Expr, target types.Type) {
	c.visit(value, c.info.TypeOf(value), target)
}

// visitList visits values, which are assigned to targetCount targets.
func (c conversionFinder) visitList(values []ast.Expr, targetCount int, getTarget func(index int) types.Type) {
	for i, value := range values {
		tuple, isTuple := c.info.TypeOf(value).(*types.Tuple)
		if !isTuple && i < targetCount {
			c.visitValue(value, getTarget(i))
		}
		for index := range min(tuple.Len(), targetCount) {
			c.visit(value, tuple.At(index).Type(), getTarget(index))
		}
	}
}

func (c conversionFinder) visitArguments(call *ast.CallExpr) {
	fun := c.info.Types[call.Fun]
	if fun.IsType() {
		c.visitValue(call.Args[0], fun.Type)
		return
	}
	if fun.Type == nil || len(call.Args) == 0 || IsAssert(FindCallee(c.info, call)) {
		return
	}
	sig, ok := GetCoreType(fun.Type).(*types.Signature)
	if !ok || sig.Params().Len() == 0 {
		return
	}
	last := sig.Params().Len() - 1
	tuple, _ := c.info.TypeOf(call.Args[0]).(*types.Tuple)
	c.visitList(call.Args, max(len(call.Args), tuple.Len()), func(index int) types.Type {
		paramType := sig.Params().At(min(index, last)).Type()
		if variadic, ok := paramType.(*types.Slice); ok && sig.Variadic() && index >= last && !call.Ellipsis.IsValid() {
			return variadic.Elem()
		}
		return paramType
	})
}

func (c conversionFinder) visitElements(literal *ast.CompositeLit) {
	typ := GetCoreType(c.info.TypeOf(literal))
	if pointer, ok := typ.(*types.Pointer); ok {
		typ = GetCoreType(pointer.Elem())
	}
	for i, value := range literal.Elts {
		var key ast.Expr
		if pair, ok := value.(*ast.KeyValueExpr); ok {
			key = pair.Key
			value = pair.Value
		}
		switch typ := typ.(type) {
		case *types.Struct:
			if key == nil {
				c.visitValue(value, typ.Field(i).Type())
			} else {
				c.visitValue(value, c.info.TypeOf(key))
			}
		case *types.Map:
			c.visitValue(key, typ.Key())
			c.visitValue(value, typ.Elem())
		case interface{ Elem() types.Type }:
			c.visitValue(value, typ.Elem())
		}
	}
}
