package yaegi

import (
	"go/ast"
	"go/token"
	"go/types"
)

func (t *translator) translateBuiltin(n *ast.CallExpr, name string) []value {
	typ := t.info.TypeOf(n)
	before := t.pending
	if len(n.Args) > 0 && isTuple(t.info.TypeOf(n.Args[0])) {
		t.rejectf(n.Pos(), "%s of a call's results", name)
	}
	switch name {
	case "len", "cap":
		x := t.translateExpr(n.Args[0])
		if _, isMap := x.typ.Underlying().(*types.Map); isMap {
			t.pending.readShared = true
		}
		if !isPointer(x.typ) {
			return []value{t.emitOperation(intType, "%s(%s)", name, x)}
		}
	case "new":
		if t.info.Types[n.Args[0]].IsType() {
			return []value{t.allocate(t.newTemporary(t.info.TypeOf(n.Args[0])))}
		}
	case "make":
		return []value{t.translateMake(n, typ)}
	case "min", "max":
		return []value{t.translateMinMax(name, typ, t.translateExprList(n.Args))}
	case "append":
		args := t.translateExprList(n.Args)
		appended := args[len(args)-1]
		if !n.Ellipsis.IsValid() {
			appended = t.packVariadic(typ, args[1:], t.convertImplicitly)
		}
		appended = t.convertExplicitly(appended, typ.Underlying())
		t.recordCall(n.Pos(), before, writes)
		return []value{t.emitOperation(typ, "append(%s, %s...)", t.convertImplicitly(args[0], typ), appended)}
	case "copy":
		args := t.translateExprList(n.Args)
		from := t.convertExplicitly(args[1], args[0].typ.Underlying())
		t.recordCall(n.Pos(), before, writes)
		return []value{t.emitOperation(intType, "copy(%s, %s)", args[0], from)}
	case "delete":
		m, key := t.translateMapOperands(&ast.IndexExpr{X: n.Args[0], Index: n.Args[1]})
		t.emit("delete(%s, %s)", m, key)
		return nil
	case "panic":
		v := t.convertImplicitly(t.translateExpr(n.Args[0]), types.Universe.Lookup("any").Type())
		t.emitPosition(n.Lparen)
		t.emit("Panic(%s)", t.formatAddress(v))
		return nil
	}
	t.rejectf(n.Pos(), "this use of %s", name)
	return nil
}

func isTuple(typ types.Type) bool {
	_, ok := typ.(*types.Tuple)
	return ok
}

func (t *translator) translateMake(n *ast.CallExpr, typ types.Type) value {
	if _, isChannel := typ.Underlying().(*types.Chan); isChannel {
		t.rejectf(n.Pos(), "a channel")
	}
	var counts []value
	for _, arg := range n.Args[1:] {
		counts = append(counts, t.translateInt(arg))
	}
	result := t.newTemporary(typ)
	if _, isSlice := typ.Underlying().(*types.Slice); isSlice {
		t.recordMayPanic(n.Lparen)
		t.emit("CheckMake(%s, %s, %s)", result.pointer, counts[0], counts[len(counts)-1])
		t.emit("%s = make(%s, %s)", result, t.formatTypeName(typ), joinValues(counts))
	} else {
		t.emit("%s = make(%s)", result, t.formatTypeName(typ))
	}
	return result
}

// translateMinMax translates the built-in min or max, which yaegi lacks.
func (t *translator) translateMinMax(name string, typ types.Type, args []value) value {
	result := t.copyValue(args[0])
	for _, arg := range args[1:] {
		if hasBasicInfo(typ, types.IsFloat) {
			t.emit("Extreme(%s, %s, %t)", result.pointer, t.formatAddress(arg), name == "max")
			continue
		}
		shouldReplace := t.emitOperation(boolType, "%s %s %s", arg, map[string]token.Token{"min": token.LSS, "max": token.GTR}[name], result)
		t.emit("if %s { %s = %s }", shouldReplace, result, arg)
	}
	return result
}
