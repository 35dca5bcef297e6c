package goruntime

import (
	"reflect"
	"slices"
	"unsafe"
)

// reflectValue mirrors reflect.Value.
type reflectValue struct {
	typ   Type
	data  unsafe.Pointer
	flags uintptr
}

// reflectFlagIndirect is set if data points to the value, and clear if it is the value.
const reflectFlagIndirect = 1 << 7

// GetReflectStorage returns the type and address of the value that *value holds, even if it came from an
// unexported field. For a method value that is the receiver. typ is nil for the zero Value.
func GetReflectStorage(value *reflect.Value) (typ reflect.Type, address unsafe.Pointer) {
	fields := (*reflectValue)(unsafe.Pointer(value))
	switch {
	case fields.typ == nil:
		return nil, nil
	case fields.flags&reflectFlagIndirect != 0:
		return ToReflectType(unsafe.Pointer(fields.typ)), fields.data
	}
	return ToReflectType(unsafe.Pointer(fields.typ)), unsafe.Pointer(&fields.data)
}

// reflectFunc mirrors reflect.makeFuncImpl, the closure of reflect.MakeFunc.
type reflectFunc struct {
	_        [4]uintptr
	typ      uintptr
	Callback func([]reflect.Value) []reflect.Value
}

// reflectMethod mirrors reflect.methodValue.
type reflectMethod struct {
	_        [4]uintptr
	index    uintptr
	Receiver reflect.Value
}

// reflectClosureTypes has the types of the closures that package reflect builds, by the name of their function.
var reflectClosureTypes = map[string]reflect.Type{
	"reflect.makeFuncStub":    reflect.TypeFor[reflectFunc](),
	"reflect.methodValueCall": reflect.TypeFor[reflectMethod](),
}

// A reflect.Value with reflectFlagMethod is a method of its value. The flags have its index above reflectMethodShift.
const reflectFlagMethod, reflectMethodShift = 1 << 9, 10

// A TypeReference is a word of package reflect that points to a descriptor.
type TypeReference struct {
	descriptor *unsafe.Pointer
	// methodWord, if not nil, has an index into the methods of the type above its lowest methodShift bits.
	methodWord  *uintptr
	methodShift int
}

// NewTypeReference returns the reference for a word that is the data of a reflect.Type.
func NewTypeReference(word *unsafe.Pointer) TypeReference { return TypeReference{descriptor: word} }

// GetValueReference returns the reference of value to its type, or to that of its receiver.
func GetValueReference(value *reflect.Value) TypeReference {
	fields := (*reflectValue)(unsafe.Pointer(value))
	reference := TypeReference{descriptor: (*unsafe.Pointer)(unsafe.Pointer(&fields.typ))}
	if fields.flags&reflectFlagMethod != 0 {
		reference.methodWord = &fields.flags
		reference.methodShift = reflectMethodShift
	}
	return reference
}

// FindClosureReference returns the reference of a result of reflect.MakeFunc to its signature, or of a method
// value of package reflect to its receiver's type. isFound is false for any other closure.
//
//go:nocheckptr
func FindClosureReference(closure unsafe.Pointer) (reference TypeReference, isFound bool) {
	switch reflectClosureTypes[GetClosureFunc(closure).Name()] {
	case reflect.TypeFor[reflectFunc]():
		return NewTypeReference((*unsafe.Pointer)(unsafe.Pointer(&(*reflectFunc)(closure).typ))), true
	case reflect.TypeFor[reflectMethod]():
		method := (*reflectMethod)(closure)
		reference = GetValueReference(&method.Receiver)
		reference.methodWord = &method.index
		return reference, true
	}
	return reference, false
}

// FindReflectCallback returns the func value that closure calls if that is a result of reflect.MakeFunc, or nil.
//
//go:nocheckptr
func FindReflectCallback(closure unsafe.Pointer) unsafe.Pointer {
	if reflectClosureTypes[GetClosureFunc(closure).Name()] != reflect.TypeFor[reflectFunc]() {
		return nil
	}
	return GetInterfaceData((*reflectFunc)(closure).Callback)
}

// Get returns the type that r refers to.
func (r TypeReference) Get() reflect.Type { return ToReflectType(*r.descriptor) }

// Set makes r refer to typ, and to its method with the same name. If typ has none, a call panics.
func (r TypeReference) Set(typ reflect.Type) {
	if r.methodWord != nil {
		oldNames := listMethodNames(r.Get())
		index := int(*r.methodWord) >> r.methodShift
		if 0 <= index && index < len(oldNames) {
			index = slices.Index(listMethodNames(typ), oldNames[index])
		}
		*r.methodWord = uintptr(index)<<r.methodShift | *r.methodWord&(1<<r.methodShift-1)
	}
	*r.descriptor = unsafe.Pointer(GetType(typ))
}

// methodEntry mirrors abi.Method.
type methodEntry struct {
	nameOffset int32
	_          [3]int32
}

// listMethodNames returns the names of typ.Methods. That method takes a lock, which a stopped goroutine may hold.
func listMethodNames(typ reflect.Type) (names []string) {
	if typ.Kind() == reflect.Interface {
		for method := range typ.Methods() {
			names = append(names, method.Name)
		}
		return names
	}
	for _, method := range listExportedMethods(GetType(typ)) {
		names = append(names, decodeName(resolveName(GetType(typ), method.nameOffset)))
	}
	return names
}
