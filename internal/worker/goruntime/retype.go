package goruntime

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// MigrateGobTypes registers the new version of each type of package encoding/gob under the old one's name.
func MigrateGobTypes(migrations map[reflect.Type]reflect.Type) {
	for old, latest := range migrations {
		if name, ok := gobNames.Load(old); ok {
			gobNames.Store(latest, name)
		}
	}
	for name, value := range gobTypes.Range {
		if old, _ := value.(reflect.Type); migrations[old] != nil {
			gobTypes.Store(name, migrations[old])
		}
	}
}

// A constructor of package reflect, such as SliceOf, returns the compiled type if there is one, and otherwise
// creates and caches a descriptor. A later plugin can then have a second descriptor of the same type.

// bucketCache mirrors reflect.funcLookupCache and structLookupCache, whose values are slices of types.
type bucketCache struct {
	_       sync.Mutex
	buckets sync.Map
}

// forEachCachedType calls visit for each result of a constructor of package reflect, with its cache entry.
func forEachCachedType(visit func(typ reflect.Type, cache *sync.Map, key any)) {
	for _, cache := range []*sync.Map{&reflectTypeCache, &pointerTypeCache, &funcTypeCache.buckets, &structTypeCache.buckets} {
		visitPointer := func(pointer reflect.Value, key any) {
			if pointer.Kind() == reflect.Interface {
				pointer = pointer.Elem()
			}
			visit(ToReflectType(pointer.UnsafePointer()), cache, key)
		}
		for key, entry := range cache.Range {
			if value := reflect.ValueOf(entry); value.Kind() == reflect.Slice {
				for _, element := range value.Seq2() {
					visitPointer(element, key)
				}
			} else {
				visitPointer(value, key)
			}
		}
	}
}

var (
	// lastScannedModule is the last module that EvictDuplicateTypes has examined.
	lastScannedModule = executableModule
	// evictedTypes keeps descriptors reachable, since the collector does not trace the type of an object.
	evictedTypes []reflect.Type
)

// EvictDuplicateTypes makes the constructors of package reflect return the types of the plugins that were opened
// since its last call. It maps each identical type that they created earlier to the compiled one.
func EvictDuplicateTypes() (duplicates map[reflect.Type]reflect.Type) {
	compiledByString := map[string][]reflect.Type{}
	for ; lastScannedModule.next != nil; lastScannedModule = lastScannedModule.next {
		added := lastScannedModule.next
		for _, descriptor := range listTypelinks(added) {
			typ := ToReflectType(unsafe.Pointer(cmp.Or(added.typemap[descriptor], descriptor)))
			compiledByString[typ.String()] = append(compiledByString[typ.String()], typ)
		}
	}
	if len(compiledByString) == 0 {
		return nil
	}
	duplicates = map[reflect.Type]reflect.Type{}
	forEachCachedType(func(created reflect.Type, cache *sync.Map, key any) {
		if !IsOnHeap(unsafe.Pointer(GetType(created))) {
			return
		}
		candidates := compiledByString[created.String()]
		if index := slices.IndexFunc(candidates, func(compiled reflect.Type) bool { return isIdentical(created, compiled) }); index >= 0 {
			duplicates[created] = candidates[index]
			evictedTypes = append(evictedTypes, created)
			cache.Delete(key)
		}
	})
	return duplicates
}

// isIdentical reports whether a and b are one type in the language, although their descriptors may differ.
func isIdentical(a, b reflect.Type) bool {
	if a == b {
		return true
	}
	if a.Kind() != b.Kind() || a.Name() != "" || b.Name() != "" || a.Kind() == reflect.Interface || a.String() != b.String() {
		return false
	}
	for index := 0; a.Kind() == reflect.Struct && index < a.NumField(); index++ {
		if a.Field(index).PkgPath != b.Field(index).PkgPath {
			return false
		}
	}
	return slices.EqualFunc(ListComponentTypes(a), ListComponentTypes(b), isIdentical)
}

// ListComponentTypes returns the types of the keys, elements, fields, parameters and results of typ.
func ListComponentTypes(typ reflect.Type) (components []reflect.Type) {
	switch typ.Kind() {
	case reflect.Map:
		components = append(components, typ.Key(), typ.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		components = append(components, typ.Elem())
	case reflect.Struct:
		for field := range typ.Fields() {
			components = append(components, field.Type)
		}
	case reflect.Func:
		components = slices.AppendSeq(slices.Collect(typ.Ins()), typ.Outs())
	}
	return components
}

// SubstituteType replaces the keys of migrations in typ. It returns typ if package reflect cannot construct the result.
func SubstituteType(typ reflect.Type, migrations map[reflect.Type]reflect.Type) (result reflect.Type) {
	if typ == nil || migrations[typ] != nil || typ.Name() != "" {
		return cmp.Or(migrations[typ], typ)
	}
	components := ListComponentTypes(typ)
	for index, component := range components {
		components[index] = SubstituteType(component, migrations)
	}
	if slices.Equal(components, ListComponentTypes(typ)) {
		return typ
	}
	defer func() {
		if recover() != nil { // FuncOf limits the number of parameters
			result = typ
		}
	}()
	switch typ.Kind() {
	case reflect.Pointer:
		return reflect.PointerTo(components[0])
	case reflect.Slice:
		return reflect.SliceOf(components[0])
	case reflect.Array:
		return reflect.ArrayOf(typ.Len(), components[0])
	case reflect.Chan:
		return reflect.ChanOf(typ.ChanDir(), components[0])
	case reflect.Map:
		return reflect.MapOf(components[0], components[1])
	case reflect.Func:
		return reflect.FuncOf(components[:typ.NumIn()], components[typ.NumIn():], typ.IsVariadic())
	}
	fields := slices.Collect(typ.Fields())
	for index := range fields {
		if fields[index].Anonymous { // StructOf does not promote all methods
			return typ
		}
		fields[index].Type = components[index]
	}
	return reflect.StructOf(fields)
}
