package procstate

import (
	"reflect"
	"regexp"

	"gotestcell/internal/worker/goruntime"
)

// unownedTypePattern matches the qualified names of types whose static values belong to C code or to
// the standard library, which initializes them lazily.
var unownedTypePattern = regexp.MustCompile(`^(time|reflect|runtime|unicode|(internal|crypto)/.*)\.|\._Ctype_`)

// ListStaticObjects returns pointer, and a pointer to each object outside the heap that is reachable
// from it. The compiler allocates the literals of a declaration such as var limits = []int{1, 2}
// statically, and a snapshot saves such memory only if it is a root.
func ListStaticObjects(pointer reflect.Value) []reflect.Value {
	objects := []reflect.Value{pointer}
	visited := map[location]bool{}
	addObject := func(target location) {
		isOwned := !unownedTypePattern.MatchString(target.typ.PkgPath() + "." + target.typ.Name())
		if target.address != nil && target.count > 0 && target.typ.Size() > 0 && !visited[target] && isOwned && !goruntime.IsOnHeap(target.address) {
			visited[target] = true
			objects = append(objects, reflect.NewAt(reflect.ArrayOf(target.count, target.typ), target.address))
		}
	}
	var visitValue func(value reflect.Value)
	visitValue = func(value reflect.Value) {
		switch value.Kind() {
		case reflect.Pointer:
			addObject(location{value.UnsafePointer(), value.Type().Elem(), 1})
		case reflect.Slice:
			addObject(location{value.UnsafePointer(), value.Type().Elem(), value.Cap()})
		case reflect.Interface:
			visitValue(value.Elem())
		case reflect.Struct:
			for index := range value.NumField() {
				visitValue(value.Field(index))
			}
		case reflect.Array:
			for index := 0; index < value.Len() && value.Type().Elem().Kind() > reflect.Complex128; index++ {
				visitValue(value.Index(index))
			}
		}
	}
	for index := 0; index < len(objects); index++ {
		visitValue(objects[index].Elem())
	}
	return objects
}
