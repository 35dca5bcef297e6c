package yaegihost

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
)

var basicTypes = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{reflect.Interface: reflect.TypeFor[any]()}
	for _, zero := range []any{false, "", float32(0), 0.0, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0)} {
		types[reflect.TypeOf(zero).Kind()] = reflect.TypeOf(zero)
	}
	return types
}()

// resolveSymbols resolves the program's types and bindings. Each binding is reinterpreted as the type
// that the program describes, because compiled code may have another descriptor of the same type.
func (m *LoadedProgram) resolveSymbols() error {
	m.types = make([]reflect.Type, 0, len(m.program.Types))
	m.bindings = make([]reflect.Value, 0, len(m.program.Bindings))
	for _, descriptor := range m.program.Types {
		typ := m.resolveType(descriptor)
		if typ == nil {
			return newMissingSymbolError(descriptor.Path, descriptor.Name)
		}
		m.types = append(m.types, typ)
	}
	for i, descriptor := range m.program.Types {
		if descriptor.Underlying > 0 && !m.types[i].AssignableTo(m.types[descriptor.Underlying-1]) {
			return fmt.Errorf("the interpreter cannot resolve the element type of %s", m.types[i])
		}
	}
	for _, binding := range m.program.Bindings {
		bound := m.resolveBinding(binding, m.types[binding.Type])
		if !bound.IsValid() {
			return newMissingSymbolError(binding.Path, binding.Name)
		}
		m.bindings = append(m.bindings, bound)
	}
	return nil
}

func newMissingSymbolError(path, name string) error {
	if path != "" {
		name = path + "." + name
	}
	return fmt.Errorf("the interpreter has no symbols for %s", name)
}

func (m *LoadedProgram) resolveType(descriptor wire.Type) reflect.Type {
	var parts []reflect.Type
	for _, part := range descriptor.Components {
		parts = append(parts, m.types[part])
	}
	switch descriptor.Kind {
	case reflect.Pointer:
		return reflect.PointerTo(parts[0])
	case reflect.Slice:
		return reflect.SliceOf(parts[0])
	case reflect.Array:
		return reflect.ArrayOf(descriptor.Len, parts[0])
	case reflect.Map:
		return reflect.MapOf(parts[0], parts[1])
	case reflect.Func:
		return reflect.FuncOf(parts[:descriptor.Len], parts[descriptor.Len:], false)
	case reflect.Invalid:
		if descriptor.Path != "" {
			return lookupLibraryType(descriptor.Path, descriptor.Name)
		}
		if descriptor.Name == "error" {
			return reflect.TypeFor[error]()
		}
		return m.symbols.LookupNamedType(descriptor.Name)
	}
	return basicTypes[descriptor.Kind]
}

func (m *LoadedProgram) resolveBinding(binding wire.Binding, typ reflect.Type) (bound reflect.Value) {
	switch binding.Kind {
	case wire.Temporary:
		return newTemporary(typ, binding.Constant)
	case wire.NotebookVar:
		return reflect.NewAt(typ, m.symbols.GetOrCreateVariable(wire.Variable{ID: binding.Path, Symbol: binding.Name}, typ).UnsafePointer())
	case wire.LibraryVar:
		if variable := lookupSymbol(binding.Path, binding.Name); variable.CanAddr() {
			rt.Process.RegisterPackageVariable(binding.Path, binding.Name, true, variable.Addr().Interface())
			return reflect.NewAt(typ, variable.Addr().UnsafePointer())
		}
	case wire.NotebookFunc:
		return reinterpretFunc(reflect.ValueOf(m.symbols.LookupFunction(binding.Name)), typ)
	case wire.LibraryFunc:
		return reinterpretFunc(lookupLibraryFunc(binding.Path, binding.Name), typ)
	case wire.Method:
		return lookupMethod(binding.Name, typ)
	case wire.Field:
		offset := typ.In(0).Elem().Field(binding.Index).Offset
		return reinterpretFunc(reflect.ValueOf(func(p unsafe.Pointer) unsafe.Pointer { return unsafe.Add(p, offset) }), typ)
	}
	return bound
}

func newTemporary(typ reflect.Type, constant []byte) reflect.Value {
	pointer := reflect.New(typ)
	if len(constant) > 0 {
		if err := parseConstant(string(constant), pointer.Elem()); err != nil {
			panic(err)
		}
	}
	return pointer
}

func parseConstant(text string, destination reflect.Value) error {
	switch {
	case destination.CanInt():
		n, err := strconv.ParseInt(text, 10, 64)
		destination.SetInt(n)
		return err
	case destination.CanUint():
		n, err := strconv.ParseUint(text, 10, 64)
		destination.SetUint(n)
		return err
	case destination.CanFloat():
		n, err := strconv.ParseFloat(text, destination.Type().Bits())
		destination.SetFloat(n)
		return err
	case destination.Kind() == reflect.Bool:
		destination.SetBool(text == "true")
	default:
		destination.SetString(text)
	}
	return nil
}

// reinterpretFunc returns fn as a value of typ, which must have the same layout.
func reinterpretFunc(fn reflect.Value, typ reflect.Type) reflect.Value {
	if !fn.IsValid() {
		return fn
	}
	pointerToFunc := reflect.New(fn.Type())
	pointerToFunc.Elem().Set(fn)
	return reflect.ValueOf(reflect.NewAt(typ, pointerToFunc.UnsafePointer()).Elem().Interface())
}

func lookupMethod(name string, typ reflect.Type) reflect.Value {
	found, ok := typ.In(0).MethodByName(name)
	if !ok || found.Func.IsValid() {
		return reinterpretFunc(found.Func, typ)
	}
	bound := reflect.FuncOf(slices.Collect(typ.Ins())[1:], slices.Collect(typ.Outs()), false)
	return reflect.MakeFunc(typ, func(args []reflect.Value) []reflect.Value {
		return reinterpretFunc(args[0].Method(found.Index), bound).Call(args[1:])
	})
}
