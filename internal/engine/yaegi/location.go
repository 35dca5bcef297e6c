package yaegi

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// translateLocation translates expr without reading the variable that it may denote. It reports
// whether a call could modify that variable.
func (t *translator) translateLocation(expr ast.Expr) (v value, shared bool) {
	if t.info.Types[expr].Value != nil {
		return t.translateExpr(expr), false
	}
	switch n := expr.(type) {
	case *ast.ParenExpr:
		return t.translateLocation(n.X)
	case *ast.Ident:
		return t.translateVariable(n)
	case *ast.StarExpr:
		return t.dereference(n.Pos(), t.translateExpr(n.X)), true
	case *ast.IndexExpr:
		return t.translateIndex(n)
	case *ast.SelectorExpr:
		selection := t.info.Selections[n]
		if selection == nil {
			return t.translateVariable(n.Sel)
		}
		if selection.Kind() != types.FieldVal {
			t.rejectf(n.Pos(), "a method as a value")
		}
		return t.selectFieldPath(n, selection.Index())
	}
	return t.translateExpr(expr), false
}

func (t *translator) translateVariable(name *ast.Ident) (v value, shared bool) {
	object := cmp.Or(t.info.Uses[name], t.info.Defs[name])
	if _, ok := object.(*types.Var); !ok {
		t.rejectf(name.Pos(), "the function %s as a value", name.Name)
	}
	var key any = object
	var binding wire.Binding
	if def := t.cell.Uses[object]; def != nil && def.Kind == check.Var {
		key = def.Storage.ID + def.Symbol
		shared = def.Storage.Captured || def.Storage.Escapes || isAggregate(object.Type())
		binding = wire.Binding{Kind: wire.NotebookVar, Path: def.Storage.ID, Name: def.Symbol}
	} else if object.Pkg() != t.cell.Namespace.Package() {
		binding = t.newLibraryBinding(name.Pos(), wire.LibraryVar, object)
		shared = true
	}
	v, ok := t.variables[key]
	if !ok {
		v = t.bindVariable(binding, object.Type())
		t.variables[key] = v
	}
	return v, shared
}

// isAggregate reports whether typ is a struct or array, whose elements can be pointed to without the
// variable being marked as escaping.
func isAggregate(typ types.Type) bool {
	switch typ.Underlying().(type) {
	case *types.Struct, *types.Array:
		return true
	}
	return false
}

func (t *translator) newLibraryBinding(pos token.Pos, kind wire.BindingKind, object types.Object) wire.Binding {
	if !isBundled(object.Pkg()) {
		t.rejectf(pos, "it uses %s", object.Pkg().Path())
	}
	return wire.Binding{Kind: kind, Path: object.Pkg().Path(), Name: object.Name()}
}

// takeAddress returns the address of v, the translation of expr.
func (t *translator) takeAddress(expr ast.Expr, v value) value {
	t.checkAddressable(expr)
	return t.emitOperation(types.NewPointer(v.typ), "%s", t.formatAddress(v))
}

// checkAddressable rejects expr if it is part of a block-local variable, because those are not
// reallocated on each iteration of a loop.
func (t *translator) checkAddressable(expr ast.Expr) {
	switch n := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if object := t.info.Uses[n]; t.cell.Uses[object] == nil && object.Pkg() == t.cell.Namespace.Package() {
			t.rejectf(n.Pos(), "the address of the local variable %s", n.Name)
		}
	case *ast.SelectorExpr:
		if selection := t.info.Selections[n]; selection != nil && !selection.Indirect() {
			t.checkAddressable(n.X)
		}
	case *ast.IndexExpr:
		if _, ok := t.info.TypeOf(n.X).Underlying().(*types.Array); ok {
			t.checkAddressable(n.X)
		}
	}
}

// dereference returns the variable that pointer points to, after a nil check.
func (t *translator) dereference(pos token.Pos, pointer value) value {
	t.checkNil(pos, pointer)
	typ, _ := pointer.typ.Underlying().(*types.Pointer)
	return newPointee(t.convertUnchecked(pointer, typ).text, typ.Elem())
}

func (t *translator) checkNil(pos token.Pos, v value) {
	t.recordMayPanic(pos)
	t.emit("CheckNil(%s)", t.formatAddress(v))
}

// translateContainer returns the location of expr, dereferenced if it is a pointer.
func (t *translator) translateContainer(expr ast.Expr, pos token.Pos) (v value, shared bool) {
	v, shared = t.translateLocation(expr)
	return t.dereferenceIfPointer(pos, v, shared)
}

func (t *translator) dereferenceIfPointer(pos token.Pos, v value, shared bool) (value, bool) {
	if !isPointer(v.typ) {
		return v, shared
	}
	t.pending.readShared = t.pending.readShared || shared
	return t.dereference(pos, v), true
}

func isPointer(typ types.Type) bool {
	_, ok := typ.Underlying().(*types.Pointer)
	return ok
}

// selectFieldPath selects the fields with the indices in path, starting from the operand of n.
func (t *translator) selectFieldPath(n *ast.SelectorExpr, path []int) (v value, shared bool) {
	v, shared = t.translateLocation(n.X)
	for _, index := range path {
		v, shared = t.dereferenceIfPointer(n.Sel.Pos(), v, shared)
		v = t.selectField(v, index)
	}
	return v, shared
}

// selectField returns field index of v. The worker computes its address, because reflection cannot set
// an unexported field.
func (t *translator) selectField(v value, index int) value {
	structure, _ := v.typ.Underlying().(*types.Struct)
	typ := structure.Field(index).Type()
	pointer := types.NewPointer(typ)
	getAddress := t.bind(wire.Binding{Kind: wire.Field, Index: index}, newSignature([]types.Type{types.NewPointer(v.typ)}, []types.Type{pointer}))
	return newPointee(t.emitOperation(pointer, "%s(%s)", getAddress, t.formatAddress(v)).text, typ)
}

func (t *translator) isMapIndex(expr ast.Expr) bool {
	index, ok := ast.Unparen(expr).(*ast.IndexExpr)
	if ok {
		_, ok = t.info.TypeOf(index.X).Underlying().(*types.Map)
	}
	return ok
}

// translateMapOperands evaluates the operands of m[key].
func (t *translator) translateMapOperands(n *ast.IndexExpr) (m, key value) {
	m = t.translateExpr(n.X)
	typ, _ := m.typ.Underlying().(*types.Map)
	return m, t.translateMapKey(n.Index, typ)
}

func (t *translator) translateMapKey(expr ast.Expr, m *types.Map) value {
	if !isPointerFree(m.Key(), false) && !isPointer(m.Key()) {
		t.rejectf(expr.Pos(), "a map whose keys may hold interfaces")
	}
	return t.convertImplicitly(t.translateExpr(expr), m.Key())
}

func (t *translator) translateIndex(n *ast.IndexExpr) (v value, shared bool) {
	if t.isMapIndex(n) {
		m, key := t.translateMapOperands(n)
		t.pending.readShared = true
		return t.emitOperation(t.info.TypeOf(n), "%s[%s]", m, key), false
	}
	x, shared := t.translateContainer(n.X, n.Lbrack)
	if _, isArray := x.typ.Underlying().(*types.Array); !isArray {
		t.pending.readShared = t.pending.readShared || shared
		shared = true
	}
	i := t.translateInt(n.Index)
	t.recordMayPanic(n.Lbrack)
	t.emit("CheckIndex(%s, %s)", t.formatAddress(x), i)
	v = value{text: fmt.Sprintf("%s[%s]", x, i), typ: t.info.TypeOf(n)}
	if hasBasicInfo(x.typ, types.IsString) {
		return t.copyValue(v), false // a string's byte has no address
	}
	return v, shared
}

// translateInt evaluates an index or a size as an int.
func (t *translator) translateInt(expr ast.Expr) value {
	if constant := t.info.Types[expr].Value; constant != nil {
		return t.bindConstant(constant, intType)
	}
	v := t.translateExpr(expr)
	if size := sizes.Sizeof(v.typ) - sizes.Sizeof(intType); size > 0 || (size == 0 && hasBasicInfo(v.typ, types.IsUnsigned)) {
		t.rejectf(expr.Pos(), "an index or size that may not fit an int")
	}
	return t.convertExplicitly(v, intType)
}

func (t *translator) translateSlice(n *ast.SliceExpr) value {
	x, shared := t.translateContainer(n.X, n.Lbrack)
	if _, isArray := t.info.TypeOf(n.X).Underlying().(*types.Array); isArray {
		t.checkAddressable(n.X)
	} else {
		t.pending.readShared = t.pending.readShared || shared
	}
	if _, isArray := x.typ.Underlying().(*types.Array); isArray && n.Slice3 {
		t.rejectf(n.Pos(), "a slice of an array with three indices")
	}
	var high value
	low := t.newTemporary(intType)
	if n.Low != nil {
		low = t.translateInt(n.Low)
	}
	if n.High != nil {
		high = t.translateInt(n.High)
	} else {
		high = t.emitOperation(intType, "len(%s)", x)
	}
	if n.Slice3 {
		limit := t.translateInt(n.Max)
		t.recordMayPanic(n.Lbrack)
		t.emit("CheckSlice3(%s, %s, %s, %s)", t.formatAddress(x), low, high, limit)
		return t.emitOperation(t.info.TypeOf(n), "%s[%s:%s:%s]", x, low, high, limit)
	}
	t.recordMayPanic(n.Lbrack)
	t.emit("CheckSlice(%s, %s, %s)", t.formatAddress(x), low, high)
	return t.emitOperation(t.info.TypeOf(n), "%s[%s:%s]", x, low, high)
}
