package snapshot

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// closureKey identifies the closures that have one layout. dictionary is nil outside generic code.
type closureKey struct {
	entry      uintptr
	dictionary unsafe.Pointer
}

var (
	closureTypes sync.Map // of a function's entry to the reflect.Type of its closures, or nil
	closureInfos sync.Map // of closureKey to *typeInfo
)

// getCapturedState returns the immutable value through which the heap-allocated closure reaches its
// state. ok is false if it has no state, or if its type is unknown.
func getCapturedState(closure unsafe.Pointer) (state object, ok bool) {
	if list, ok := getCaptures(closure); ok {
		return list, true
	}
	key := closureKey{entry: goruntime.GetClosureFunc(closure).Entry()}
	typ := getOrCompute(&closureTypes, key.entry, func() reflect.Type {
		if isCellClosure(closure) || isWorkerClosure(closure) {
			return nil
		}
		return goruntime.FindClosureType(closure)
	})
	if typ == nil {
		return object{}, false
	}
	dictionary := goruntime.GetDictionary(closure, typ)
	key.dictionary = unsafe.Pointer(unsafe.SliceData(dictionary))
	return object{closure, getOrCompute(&closureInfos, key, func() *typeInfo { return buildClosureInfo(typ, dictionary) }), 1}, true
}

// isWorkerClosure reports whether closure, such as the wrapper of a callback, points to the state of the worker or
// of the interpreter.
func isWorkerClosure(closure unsafe.Pointer) bool {
	name := getFuncName(closure)
	isWorker := strings.HasPrefix(name, "gotestcell/internal/worker") || strings.HasPrefix(name, "github.com/traefik/yaegi/")
	return isWorker && !strings.HasPrefix(name, notebookPackage+".")
}

// getOrCompute returns the value of key in cache, and first stores the result of compute if there is none.
func getOrCompute[T any](cache *sync.Map, key any, compute func() T) T {
	if cached, ok := cache.Load(key); ok {
		value, _ := cached.(T) // a nil interface fails the assertion
		return value
	}
	value := compute()
	defer lockTypeInfos()()
	cache.Store(key, value)
	return value
}

// buildClosureInfo returns the metadata of the closure struct typ. A closure with several references is
// like a library's struct: one may be the buffer of the file that another points to.
func buildClosureInfo(typ reflect.Type, dictionary []uintptr) *typeInfo {
	p := &typeInfo{typ: typ, descriptor: goruntime.GetType(typ), size: typ.Size(), class: structClass, hasPointers: hasPointers(typ)}
	for f := range typ.Fields() {
		if f.Offset == 0 || (dictionary != nil && f.Index[0] == typ.NumField()-1) { // the code and the dictionary are no state
			continue
		}
		member := field{f.Offset, getCaptureInfo(f.Type, dictionary)}
		p.fields = append(p.fields, member)
		if member.info.kinds&^reachesString != 0 && member.info.size > 0 {
			p.pointerFields = append(p.pointerFields, member)
			p.kinds |= member.info.kinds
		}
	}
	p.isLibrary = len(p.pointerFields) > 1
	p.needsCheck = p.isLibrary && p.kinds&ownershipKinds != 0
	return p
}

// shapePackage is the package path of the types that represent type arguments in compiled generic code.
const shapePackage = "go.shape"

// getCaptureInfo returns the metadata of a closure's field of type shaped. If several types in dictionary
// instantiate a pointer's shape, each walk selects one by the pointer's target.
func getCaptureInfo(shaped reflect.Type, dictionary []uintptr) *typeInfo {
	if !strings.Contains(shaped.String(), shapePackage) {
		return getTypeInfo(shaped)
	}
	var matches []*typeInfo
	for _, typ := range goruntime.ListDictionaryTypes(dictionary) {
		if isInstanceOf(typ, shaped) && !slices.Contains(matches, getTypeInfo(typ)) {
			matches = append(matches, getTypeInfo(typ))
		}
	}
	if len(matches) == 1 {
		return matches[0]
	}
	p := new(*getTypeInfo(shaped))
	switch {
	case p.class == unsafeClass:
		p.candidates = matches
		p.kinds |= reachesMutable
	case p.class == pointerClass && shaped.Name() == "" && (len(matches) == 0 || p.elem.class == unsafeClass):
		p.elem = getCaptureInfo(shaped.Elem(), dictionary) // a variable captured by reference
		p.kinds |= p.elem.kinds
	}
	return p
}

// isInstanceOf reports whether replacing the shapes in shaped can give typ.
func isInstanceOf(typ, shaped reflect.Type) bool {
	switch {
	case typ.Kind() != shaped.Kind() || typ.Size() != shaped.Size():
		return false
	case typ == shaped || shaped.PkgPath() == shapePackage:
		return true
	case typ.Name() != "" || shaped.Name() != "":
		return getQualifiedName(typ) == getQualifiedName(shaped)
	}
	switch typ.Kind() {
	case reflect.Map:
		return isInstanceOf(typ.Key(), shaped.Key()) && isInstanceOf(typ.Elem(), shaped.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		return isInstanceOf(typ.Elem(), shaped.Elem())
	case reflect.Struct:
		return slices.EqualFunc(slices.Collect(typ.Fields()), slices.Collect(shaped.Fields()), func(actual, expected reflect.StructField) bool {
			return actual.Name == expected.Name && isInstanceOf(actual.Type, expected.Type)
		})
	}
	return true
}
