package yaegi

import (
	"go/ast"
	"go/token"
	"go/types"
	"runtime"
	"slices"

	"gotestcell/internal/analysis/check"
)

// translateExpr translates a single-valued expression. The result may be a variable, and is valid only
// until the next assignment.
func (t *translator) translateExpr(expr ast.Expr) value {
	v := t.translateExprKind(expr)
	if other, ok := t.assertOperands[expr]; ok {
		t.emitAssertOperand(expr, other, v)
	}
	return v
}

func (t *translator) translateExprKind(expr ast.Expr) value {
	typed := t.info.Types[expr]
	if typed.Value != nil {
		return t.bindConstant(typed.Value, typed.Type)
	}
	if typed.IsNil() {
		return value{typ: types.Typ[types.UntypedNil]}
	}
	switch n := expr.(type) {
	case *ast.ParenExpr:
		return t.translateExpr(n.X)
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.StarExpr:
		v, shared := t.translateLocation(n)
		t.pending.readShared = t.pending.readShared || shared
		return v
	case *ast.SliceExpr:
		return t.translateSlice(n)
	case *ast.CompositeLit:
		return t.translateLiteral(n)
	case *ast.CallExpr:
		return t.translateCall(n)[0]
	case *ast.UnaryExpr:
		return t.translateUnary(n, typed.Type)
	case *ast.BinaryExpr:
		return t.translateBinary(n, typed.Type)
	case *ast.FuncLit:
		t.rejectf(n.Pos(), "a function literal")
	}
	t.rejectf(expr.Pos(), "a type assertion or an instantiation")
	return value{}
}

// translateExprList evaluates a list, or a single expression with several values.
func (t *translator) translateExprList(exprs []ast.Expr) (values []value) {
	for _, expr := range exprs {
		tuple, isMultiValue := t.info.TypeOf(expr).(*types.Tuple)
		call, isCall := ast.Unparen(expr).(*ast.CallExpr)
		index, isIndex := ast.Unparen(expr).(*ast.IndexExpr)
		switch {
		case isMultiValue && isCall:
			return t.translateCall(call)
		case isMultiValue && isIndex:
			m, key := t.translateMapOperands(index)
			found := t.emitOperation(boolType, "Has(%s, %s)", t.formatAddress(m), t.formatAddress(key))
			return []value{t.emitOperation(tuple.At(0).Type(), "%s[%s]", m, key), t.convertExplicitly(found, tuple.At(1).Type())}
		}
		values = append(values, t.translateExpr(expr))
	}
	return values
}

// convertImplicitly converts v to typ as an assignment does.
func (t *translator) convertImplicitly(v value, typ types.Type) value {
	if types.IsInterface(typ) && v.text != "" && !hasUniqueDescriptor(v.typ) {
		t.rejectf(t.pos, "a value of type %s is converted to an interface", types.TypeString(v.typ, t.qualifyPackage))
	}
	return t.convertUnchecked(v, typ)
}

// convertUnchecked is like convertImplicitly, for a callee that only inspects v through reflection.
func (t *translator) convertUnchecked(v value, typ types.Type) value {
	switch {
	case v.text == "":
		return t.newTemporary(typ)
	case types.Identical(v.typ, typ):
		return v
	}
	return t.emitOperation(typ, "%s", v)
}

// hasUniqueDescriptor is false for the types that reflect may have to construct. Compiled code has its
// own descriptors of those, so it would treat them as different types.
func hasUniqueDescriptor(typ types.Type) bool {
	switch typ := types.Unalias(typ).(type) {
	case *types.Basic, *types.Named, *types.Interface:
		return true
	case *types.Pointer:
		_, named := types.Unalias(typ.Elem()).(*types.Named)
		return named || hasBasicInfo(typ.Elem(), types.IsOrdered|types.IsBoolean)
	}
	return slices.Contains([]string{"[]byte", "[]string", "[]int", "[]float64", "[]any", "map[string]any"}, typ.String())
}

func (t *translator) translateUnary(n *ast.UnaryExpr, typ types.Type) value {
	switch n.Op {
	case token.ARROW:
		t.rejectf(n.Pos(), "a channel operation")
	case token.AND:
		if literal, ok := ast.Unparen(n.X).(*ast.CompositeLit); ok {
			return t.allocate(t.translateLiteral(literal))
		}
		v, _ := t.translateLocation(n.X)
		return t.takeAddress(n.X, v)
	case token.ADD:
		return t.translateExpr(n.X)
	}
	return t.emitOperation(typ, "%s%s", n.Op, t.translateExpr(n.X))
}

// allocate returns a pointer to a new variable with the value of v.
func (t *translator) allocate(v value) value {
	pointer := t.newTemporary(types.NewPointer(v.typ))
	t.emit("New(%s, %s)", pointer.pointer, t.formatAddress(v))
	return pointer
}

func (t *translator) translateBinary(n *ast.BinaryExpr, typ types.Type) value {
	if n.Op == token.LAND || n.Op == token.LOR {
		before := t.pending
		result := t.copyValue(t.convertExplicitly(t.translateExpr(n.X), types.Default(typ)))
		t.pending = before
		t.emitBranch("if %s%s {", map[token.Token]string{token.LOR: "!"}[n.Op], result)
		t.emit("%s = %s", result, t.convertExplicitly(t.translateExpr(n.Y), result.typ))
		t.emitBranch("}")
		t.pending = before
		return result
	}
	x := t.translateExpr(n.X)
	y := t.translateExpr(n.Y)
	switch n.Op {
	case token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ:
		return t.convertExplicitly(t.emitComparison(n.OpPos, x, n.Op, y), types.Default(typ))
	}
	return t.emitArithmetic(n.OpPos, x, n.Op, y, t.info.Types[n.Y].Value != nil)
}

func (t *translator) emitComparison(pos token.Pos, x value, op token.Token, y value) value {
	if x.text == "" {
		x, y = y, x
	}
	var equal value
	switch {
	case y.text == "":
		equal = t.emitOperation(boolType, "IsNil(%s)", t.formatAddress(x))
	case hasBasicInfo(x.typ, types.IsOrdered) && hasBasicInfo(y.typ, types.IsOrdered):
		return t.emitOperation(boolType, "%s %s %s", x, op, y)
	default:
		if types.AssignableTo(y.typ, x.typ) {
			y = t.convertImplicitly(y, x.typ)
		} else {
			x = t.convertImplicitly(x, y.typ)
		}
		if !isPointerFree(x.typ, false) {
			t.recordMayPanic(pos)
		}
		equal = t.emitOperation(boolType, "Equal(%s, %s)", t.formatAddress(x), t.formatAddress(y))
	}
	if op == token.NEQ {
		return t.emitOperation(boolType, "!%s", equal)
	}
	return equal
}

func (t *translator) emitArithmetic(pos token.Pos, x value, op token.Token, y value, byConstant bool) value {
	switch {
	case op == token.SHL || op == token.SHR:
		if !byConstant && !hasBasicInfo(y.typ, types.IsUnsigned) {
			t.recordMayPanic(pos)
			t.emit("CheckShift(%s)", t.convertExplicitly(y, types.Typ[types.Int64]))
		}
		y = t.convertExplicitly(y, types.Typ[types.Uint64])
	case (op == token.QUO || op == token.REM) && hasBasicInfo(x.typ, types.IsInteger) && !byConstant:
		t.recordMayPanic(pos)
	case op == token.MUL && hasBasicInfo(x.typ, types.IsFloat) && runtime.GOARCH != "amd64" && !t.yaegiOnly:
		t.rejectf(pos, "a product that the compiler may fuse with a sum")
	}
	return t.emitOperation(x.typ, "%s %s %s", x, op, y)
}

// convertExplicitly converts v to typ. It rejects a conversion whose result could differ in compiled code.
func (t *translator) convertExplicitly(v value, typ types.Type) value {
	if v.text == "" || types.AssignableTo(v.typ, typ) {
		return t.convertImplicitly(v, typ)
	}
	from := v.typ.Underlying()
	to := typ.Underlying()
	isExact := types.Identical(from, to)
	switch {
	case hasBasicInfo(from, types.IsFloat) && hasBasicInfo(to, types.IsInteger):
		// The result for an out-of-range value depends on the processor's instruction.
		isExact = sizes.Sizeof(to) == 8 && !hasBasicInfo(to, types.IsUnsigned)
	case hasBasicInfo(from, types.IsInteger) && hasBasicInfo(to, types.IsFloat):
		// reflect would round twice.
		isExact = sizes.Sizeof(to) == 8 || sizes.Sizeof(from) < 8
	case hasBasicInfo(from, types.IsNumeric) || (hasBasicInfo(from, types.IsString) && isByteOrRuneSlice(to)):
		isExact = true
	case isByteOrRuneSlice(from) && hasBasicInfo(to, types.IsString):
		isExact = true
		t.pending.readShared = true
	}
	if !isExact {
		t.rejectf(t.pos, "a conversion from %s to %s", types.TypeString(v.typ, t.qualifyPackage), types.TypeString(typ, t.qualifyPackage))
	}
	return t.emitOperation(typ, "%s(%s)", t.formatTypeName(typ), v)
}

func isByteOrRuneSlice(typ types.Type) bool {
	return types.Identical(typ, bytesType) || types.Identical(typ, types.NewSlice(types.Typ[types.Rune]))
}

func (t *translator) translateLiteral(n *ast.CompositeLit) value {
	typ := t.info.TypeOf(n)
	if pointer, ok := typ.Underlying().(*types.Pointer); ok { // an element whose & is omitted
		return t.allocate(t.translateLiteralOfType(n, pointer.Elem()))
	}
	return t.translateLiteralOfType(n, typ)
}

func (t *translator) translateLiteralOfType(n *ast.CompositeLit, typ types.Type) value {
	// Every evaluation sets the same elements, so the others stay zero.
	result := t.newTemporary(typ)
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		for i, element := range n.Elts {
			path := []int{i}
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				path = check.FindFieldPath(t.info, under, pair)
				element = pair.Value
			} else if under.Field(i).Name() == "_" {
				t.rejectf(element.Pos(), "a blank field")
			}
			v := t.translateExpr(element)
			field := result
			for _, index := range path {
				field = t.selectField(field, index)
			}
			t.emit("%s = %s", field, t.convertImplicitly(v, field.typ))
		}
	case *types.Map:
		t.emit("%s = make(%s)", result, t.formatTypeName(typ))
		computed := false
		for _, element := range n.Elts {
			pair, _ := element.(*ast.KeyValueExpr)
			if _, isLiteral := pair.Key.(*ast.CompositeLit); !isLiteral && t.info.Types[pair.Key].Value == nil {
				computed = true
			} else if computed || (isLiteral && len(n.Elts) > 1) {
				t.rejectf(pair.Pos(), "keys that may be equal") // the compiler stores constant entries first
			}
			key := t.translateMapKey(pair.Key, under)
			t.emit("%s[%s] = %s", result, key, t.convertImplicitly(t.translateExpr(pair.Value), under.Elem()))
		}
	case interface{ Elem() types.Type }:
		if _, isSlice := under.(*types.Slice); isSlice {
			t.emit("%s = make(%s, %d)", result, t.formatTypeName(typ), len(n.Elts))
		}
		for i, element := range n.Elts {
			if _, keyed := element.(*ast.KeyValueExpr); keyed {
				t.rejectf(element.Pos(), "an element with an index")
			}
			t.emit("%s[%d] = %s", result, i, t.convertImplicitly(t.translateExpr(element), under.Elem()))
		}
	}
	t.lengths[result.binding] = len(n.Elts)
	return result
}
