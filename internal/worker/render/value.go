package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// makeAddressable returns v, or a copy of it whose address can be taken.
func makeAddressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// listVisibleFields returns the fields of the struct type t that may be shown. A library's unexported
// fields may hold credentials, so only the exported fields that they promote are visible.
func listVisibleFields(t reflect.Type) []reflect.StructField {
	if cached, ok := visibleFields.Load(t); ok {
		return cached.([]reflect.StructField)
	}
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(t) {
		isListed := func(outer reflect.StructField) bool {
			return len(outer.Index) < len(field.Index) && slices.Equal(outer.Index, field.Index[:len(outer.Index)])
		}
		if isVisible(field) && (len(field.Index) == 1 || !slices.ContainsFunc(fields, isListed)) {
			fields = append(fields, field)
		}
	}
	visibleFields.Store(t, fields)
	return fields
}

// visibleFields caches listVisibleFields.
var visibleFields sync.Map

func isVisible(field reflect.StructField) bool {
	return field.IsExported() || IsUserPackage(field.PkgPath)
}

// getField returns a field of an addressable struct, usable as if it were exported. It returns the zero
// Value if field is promoted through a nil pointer.
func getField(v reflect.Value, field reflect.StructField) reflect.Value {
	f, err := v.FieldByIndexErr(field.Index)
	if err != nil {
		return reflect.Value{}
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// SelectStringMap returns the map with string keys that path, a list of visible field names and keys,
// selects in v. It returns the zero Value if there is none.
func SelectStringMap(v reflect.Value, path []string) reflect.Value {
	v = dereference(v)
	isStringMap := v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String
	switch {
	case isStringMap && len(path) == 0:
		return v
	case isStringMap:
		return SelectStringMap(v.MapIndex(reflect.ValueOf(path[0]).Convert(v.Type().Key())), path[1:])
	case v.Kind() == reflect.Struct && len(path) > 0:
		if field, ok := v.Type().FieldByName(path[0]); ok && isVisible(field) {
			return SelectStringMap(getField(makeAddressable(v), field), path[1:])
		}
	}
	return reflect.Value{}
}

// unwrapValue returns the value that a reflect.Value or a type of sync/atomic holds.
func unwrapValue(v reflect.Value) (reflect.Value, bool) {
	if v.Kind() != reflect.Struct {
		return v, false
	}
	if inner, ok := reflect.TypeAssert[reflect.Value](v); ok {
		return inner, inner.IsValid() && inner.CanInterface()
	}
	if v.Type().PkgPath() == "sync/atomic" {
		if load := getReceiver(v).MethodByName("Load"); load.IsValid() {
			return load.Call(nil)[0], true
		}
	}
	return v, false
}

var errorType = reflect.TypeFor[error]()

func hasStringMethod(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(errorType) || t == reflect.TypeFor[*json.RawMessage]()
}

// getReceiver returns v or its address, whichever has the larger method set.
func getReceiver(v reflect.Value) reflect.Value {
	if v.Type().PkgPath() != "" && reflect.PointerTo(v.Type()).NumMethod() > v.NumMethod() {
		return makeAddressable(v).Addr()
	}
	return v
}

// callStringMethod returns the result of v's Format, Error or String method. failure reports a panic
// in the method, unless v is a nil pointer.
func callStringMethod(v reflect.Value) (text string, ok bool, failure error) {
	v = getReceiver(v)
	if v.NumMethod() == 0 {
		return "", false, nil
	}
	method := "String"
	defer func() {
		if panicValue := recover(); panicValue != nil && (v.Kind() != reflect.Pointer || !v.IsNil()) {
			failure = fmt.Errorf("%s panicked: %v", method, panicValue)
		}
	}()
	switch value := v.Interface().(type) {
	case fmt.Formatter:
		return fmt.Sprint(value), true, nil
	case *json.RawMessage:
		return string(*value), true, nil
	case error:
		method = "Error"
		return value.Error(), true, nil
	case fmt.Stringer:
		return value.String(), true, nil
	}
	return "", false, nil
}

type mapEntry struct{ key, value reflect.Value }

// sortedEntries holds the first and last of a map's count entries, in key order.
type sortedEntries struct {
	count      int
	head, tail []mapEntry // tail is in descending order
}

func (s sortedEntries) getEntry(index int) mapEntry {
	if index < len(s.head) {
		return s.head[index]
	}
	return s.tail[s.count-1-index]
}

// sortMapEntries selects the headCount smallest and the tailCount largest keys of m in one pass.
func sortMapEntries(m reflect.Value, headCount, tailCount int) sortedEntries {
	head := entrySelector{limit: min(headCount, m.Len()), sign: 1}
	tail := entrySelector{limit: min(tailCount, m.Len()-head.limit), sign: -1}
	key := reflect.New(m.Type().Key()).Elem()
	for iter := m.MapRange(); iter.Next(); {
		key.SetIterKey(iter)
		head.addCandidate(key, iter)
		tail.addCandidate(key, iter)
	}
	head.truncateEntries()
	tail.truncateEntries()
	return sortedEntries{count: m.Len(), head: head.entries, tail: tail.entries}
}

// entrySelector keeps the first limit entries in the key order of sign. It buffers up to twice as many.
type entrySelector struct {
	limit, sign int
	entries     []mapEntry
	bound       reflect.Value // if valid, no later key can be selected
}

func (s *entrySelector) addCandidate(key reflect.Value, iter *reflect.MapIter) {
	if s.limit == 0 || (s.bound.IsValid() && s.sign*compareKeys(key, s.bound) >= 0) {
		return
	}
	s.entries = append(s.entries, mapEntry{iter.Key(), iter.Value()})
	if len(s.entries) == 2*s.limit {
		s.truncateEntries()
		s.bound = s.entries[s.limit-1].key
	}
}

func (s *entrySelector) truncateEntries() {
	slices.SortFunc(s.entries, func(a, b mapEntry) int { return s.sign * compareKeys(a.key, b.key) })
	s.entries = s.entries[:min(len(s.entries), s.limit)]
}

// compareKeys orders two map keys of one static type.
func compareKeys(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.CanComplex():
		return cmp.Or(cmp.Compare(real(a.Complex()), real(b.Complex())), cmp.Compare(imag(a.Complex()), imag(b.Complex())))
	}
	switch a.Kind() {
	case reflect.String:
		return cmp.Compare(a.String(), b.String())
	case reflect.Bool:
		return cmp.Compare(formatScalar(a), formatScalar(b))
	case reflect.Struct:
		return compareElementwise(a, b, a.NumField(), reflect.Value.Field)
	case reflect.Array:
		return compareElementwise(a, b, a.Len(), reflect.Value.Index)
	case reflect.Interface:
		a = a.Elem()
		b = b.Elem()
		if a.IsValid() && b.IsValid() && a.Type() == b.Type() {
			return compareKeys(a, b)
		}
		return cmp.Compare(getDynamicTypeName(a), getDynamicTypeName(b))
	}
	return cmp.Compare(a.Pointer(), b.Pointer())
}

func compareElementwise(a, b reflect.Value, count int, part func(reflect.Value, int) reflect.Value) int {
	for i := range count {
		if order := compareKeys(part(a, i), part(b, i)); order != 0 {
			return order
		}
	}
	return 0
}

func getDynamicTypeName(v reflect.Value) string {
	if !v.IsValid() {
		return "<nil>"
	}
	return getTypeName(v.Type())
}
