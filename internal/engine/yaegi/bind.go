package yaegi

import (
	"fmt"
	"go/constant"
	"go/types"
	"hash/maphash"
	"reflect"
	"runtime"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/wire"
)

// maxValueSize is the size limit of a value, in bytes, because yaegi allocates a copy at every
// reference to it.
const maxValueSize = 1 << 16

var (
	sizes     = types.SizesFor("gc", runtime.GOARCH)
	intType   = types.Typ[types.Int]
	boolType  = types.Typ[types.Bool]
	bytesType = types.NewSlice(types.Typ[types.Byte])
)

var basicKinds = map[types.BasicKind]reflect.Kind{
	types.Bool: reflect.Bool, types.String: reflect.String, types.Float32: reflect.Float32, types.Float64: reflect.Float64,
	types.Int: reflect.Int, types.Int8: reflect.Int8, types.Int16: reflect.Int16, types.Int32: reflect.Int32, types.Int64: reflect.Int64,
	types.Uint: reflect.Uint, types.Uint8: reflect.Uint8, types.Uint16: reflect.Uint16, types.Uint32: reflect.Uint32, types.Uint64: reflect.Uint64,
}

// value is an addressable operand in the program's source.
type value struct {
	text string
	typ  types.Type
	// pointer is the expression for its address, if computing that needs no statement.
	pointer string
	// binding is 1 + its index in Program.Bindings, or 0 if it is not a binding.
	binding int
}

func (v value) String() string { return v.text }

func newPointee(pointer string, typ types.Type) value {
	return value{text: "(*" + pointer + ")", typ: typ, pointer: pointer}
}

// bind returns the name of a new binding.
func (t *translator) bind(binding wire.Binding, typ types.Type) string {
	binding.Type = t.internType(typ)
	t.Program.Bindings = append(t.Program.Bindings, binding)
	return "V" + strconv.Itoa(len(t.Program.Bindings)-1)
}

func (t *translator) bindVariable(binding wire.Binding, typ types.Type) value {
	v := newPointee(t.bind(binding, typ), typ)
	v.binding = len(t.Program.Bindings)
	return v
}

// newTemporary returns a new variable of type typ, initialized to zero.
func (t *translator) newTemporary(typ types.Type) value {
	return t.bindVariable(wire.Binding{}, types.Default(typ))
}

// emitOperation evaluates one operation into a new temporary.
func (t *translator) emitOperation(typ types.Type, format string, args ...any) value {
	result := t.newTemporary(typ)
	t.emit("%s = %s", result, fmt.Sprintf(format, args...))
	return result
}

func (t *translator) copyValue(v value) value { return t.emitOperation(v.typ, "%s", v) }

func (t *translator) formatAddress(v value) string {
	if v.pointer != "" {
		return v.pointer
	}
	return t.emitOperation(types.NewPointer(v.typ), "&%s", v).text
}

func (t *translator) bindConstant(c constant.Value, typ types.Type) value {
	typ = types.Default(typ)
	var text string
	switch basic, _ := typ.Underlying().(*types.Basic); {
	case hasBasicInfo(typ, types.IsString):
		text = constant.StringVal(c)
	case hasBasicInfo(typ, types.IsInteger):
		text = constant.ToInt(c).ExactString()
	case basic != nil && basic.Kind() == types.Float32:
		f, _ := constant.Float32Val(c)
		text = fmt.Sprint(f + 0) // a constant is never negative zero
	case hasBasicInfo(typ, types.IsFloat):
		f, _ := constant.Float64Val(c)
		text = fmt.Sprint(f + 0)
	default:
		text = c.String()
	}
	v := t.bindVariable(wire.Binding{Constant: []byte(text)}, typ)
	if iterations, ok := countConstantIterations(c); ok {
		t.lengths[v.binding] = iterations
	}
	return v
}

func (t *translator) bindString(s string) value {
	return t.bindConstant(constant.MakeString(s), types.Typ[types.String])
}

func hasBasicInfo(typ types.Type, info types.BasicInfo) bool {
	basic, ok := typ.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func (t *translator) formatTypeName(typ types.Type) string {
	return "T" + strconv.Itoa(t.internType(typ))
}

// An internedType is a type and its index in Program.Types.
type internedType struct {
	typ   types.Type
	index int
}

var typeHashSeed = maphash.MakeSeed()

// hashType returns equal hashes for identical types.
func hashType(typ types.Type) uint64 {
	var hash maphash.Hash
	hash.SetSeed(typeHashSeed)
	types.Hasher{}.Hash(&hash, typ)
	return hash.Sum64()
}

// internType returns the index of typ in Program.Types, adding it if necessary.
func (t *translator) internType(typ types.Type) int {
	typ = types.Unalias(typ)
	hash := hashType(typ)
	for _, interned := range t.internedTypes[hash] {
		if types.Identical(interned.typ, typ) {
			return interned.index
		}
	}
	encoded, ok := t.encodeType(typ)
	if !ok || sizes.Sizeof(typ) > maxValueSize {
		t.rejectf(t.pos, "a value of type %s", types.TypeString(typ, t.qualifyPackage))
	}
	index := len(t.Program.Types)
	t.Program.Types = append(t.Program.Types, encoded)
	t.internedTypes[hash] = append(t.internedTypes[hash], internedType{typ, index})
	switch under := typ.Underlying(); under.(type) {
	case *types.Slice, *types.Array, *types.Map, *types.Pointer, *types.Signature:
		if under != typ {
			underlying := t.internType(under)
			t.Program.Types[index].Underlying = underlying + 1
		}
	}
	return index
}

func (t *translator) qualifyPackage(pkg *types.Package) string {
	if pkg == t.cell.Namespace.Package() {
		return ""
	}
	return pkg.Name()
}

func (t *translator) encodeType(typ types.Type) (encoded wire.Type, ok bool) {
	encodeComposite := func(kind reflect.Kind, length int, parts ...types.Type) wire.Type {
		encoded := wire.Type{Kind: kind, Len: length}
		for _, part := range parts {
			encoded.Components = append(encoded.Components, t.internType(part))
		}
		return encoded
	}
	switch typ := typ.(type) {
	case *types.Basic:
		kind, ok := basicKinds[typ.Kind()]
		return wire.Type{Kind: kind}, ok
	case *types.Named:
		return t.encodeNamedType(typ)
	case *types.Interface:
		return wire.Type{Kind: reflect.Interface}, typ.Empty()
	case *types.Pointer:
		return encodeComposite(reflect.Pointer, 0, typ.Elem()), true
	case *types.Slice:
		return encodeComposite(reflect.Slice, 0, typ.Elem()), true
	case *types.Array:
		return encodeComposite(reflect.Array, int(typ.Len()), typ.Elem()), true
	case *types.Map:
		return encodeComposite(reflect.Map, 0, typ.Key(), typ.Elem()), true
	case *types.Signature:
		return encodeComposite(reflect.Func, typ.Params().Len(), slices.Concat(listTypes(typ.Params()), listTypes(typ.Results()))...), !typ.Variadic()
	}
	return encoded, false
}

func (t *translator) encodeNamedType(typ *types.Named) (encoded wire.Type, ok bool) {
	name := typ.Obj()
	if _, isBasic := typ.Underlying().(*types.Basic); typ.TypeArgs().Len() > 0 || (isBasic && hasBasicInfo(typ, types.IsComplex)) {
		return encoded, false
	}
	switch def := t.cell.Namespace.LookupTypeDef(name); {
	case name.Pkg() == nil:
		return wire.Type{Name: name.Name()}, true
	case name.Pkg() != t.cell.Namespace.Package():
		return wire.Type{Path: name.Pkg().Path(), Name: name.Name()}, name.Exported() && isBundled(name.Pkg())
	case def != nil:
		return wire.Type{Name: t.requireDef(def)}, true
	}
	return encoded, false
}

// requireDef records that the worker must load the function or type def, and returns its symbol.
func (t *translator) requireDef(def *check.Def) string {
	t.Dependencies = sliceset.Add(t.Dependencies, def)
	return def.Symbol
}

func listTypes(tuple *types.Tuple) (list []types.Type) {
	for v := range tuple.Variables() {
		list = append(list, v.Type())
	}
	return list
}

// newSignature returns a non-variadic function type without a receiver.
func newSignature(params, results []types.Type) *types.Signature {
	newTuple := func(list []types.Type) *types.Tuple {
		var vars []*types.Var
		for _, typ := range list {
			vars = append(vars, types.NewParam(0, nil, "", typ))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, newTuple(params), newTuple(results), false)
}
