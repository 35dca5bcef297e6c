package notebook

import (
	"reflect"
	"time"
)

// Save makes a deep copy of the data that is reachable from pointers. restore writes it back in place.
func Save(pointers ...any) (restore func()) {
	s := &snapshot{seen: map[region]bool{}}
	for _, pointer := range pointers {
		s.saveReachable(reflect.ValueOf(pointer))
	}
	return s.restore
}

type snapshot struct {
	seen    map[region]bool
	regions []savedRegion
	// skipsUnexported excludes unexported fields. In a library's types, they hold locks and caches.
	skipsUnexported bool
}

func (s *snapshot) restore() {
	for _, saved := range s.regions {
		saved.restore()
	}
}

type region struct {
	start  uintptr
	typ    reflect.Type
	length int
}

// A savedRegion pairs live, which is a pointer, a slice or a map, with a shallow copy of what it refers to.
type savedRegion struct {
	region
	live, old reflect.Value
}

func (r savedRegion) restore() {
	switch r.live.Kind() {
	case reflect.Pointer:
		r.live.Elem().Set(r.old.Elem())
	case reflect.Slice:
		reflect.Copy(r.live, r.old)
	default:
		r.live.Clear()
		for key, value := range r.old.Seq2() {
			r.live.SetMapIndex(key, value)
		}
	}
}

func (s *snapshot) addRegion(live, old reflect.Value, length int) {
	s.regions = append(s.regions, savedRegion{region{live.Pointer(), live.Type(), length}, live, old})
}

func (s *snapshot) isNew(v reflect.Value, length int) bool {
	r := region{v.Pointer(), v.Type(), length}
	defer func() { s.seen[r] = true }()
	return !v.IsNil() && !s.seen[r]
}

// saveReachable saves the memory that is reachable from v.
func (s *snapshot) saveReachable(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && s.skipsUnexported && v.Elem().Kind() == reflect.Struct && v.Type() != reflect.TypeFor[*time.Time]():
		for i := range v.Elem().NumField() {
			if field := v.Elem().Field(i); field.CanSet() {
				s.saveReachable(field.Addr())
			}
		}
	case kind == reflect.Pointer && s.isNew(v, 1):
		s.addRegion(v, s.copyValue(v.Elem()).Addr(), 1)
	case kind == reflect.Slice && s.isNew(v, v.Cap()):
		fullSlice := v.Slice(0, v.Cap())
		old := reflect.MakeSlice(v.Type(), v.Cap(), v.Cap())
		reflect.Copy(old, fullSlice)
		s.addRegion(fullSlice, old, v.Cap())
		s.saveElements(old)
	case kind == reflect.Map && s.isNew(v, 1):
		old := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			old.SetMapIndex(s.copyValue(key), s.copyValue(value))
		}
		s.addRegion(v, old, 1)
	case kind == reflect.Array:
		s.saveElements(v)
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() { // by its address, since the field may be unexported
			if field := v.Field(i); field.CanSet() || !s.skipsUnexported {
				s.saveReachable(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
			}
		}
	}
}

func (s *snapshot) saveElements(list reflect.Value) {
	for i := range list.Len() {
		s.saveReachable(list.Index(i))
	}
}

func (s *snapshot) copyValue(v reflect.Value) reflect.Value {
	old := copyToPointer(v).Elem()
	s.saveReachable(old)
	return old
}

func copyToPointer(v reflect.Value) reflect.Value {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer
}
