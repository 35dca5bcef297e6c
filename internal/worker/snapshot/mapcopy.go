package snapshot

import (
	"bytes"
	"reflect"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// mapCopy is a map or a sync.Map and, after copyEntries, a copy of its entries.
type mapCopy struct {
	live         object // its address is the map's own, not that of a variable
	keys, values object
	// selectedKey, if not nil, restricts all methods to the entry for that integer or string, which may be absent.
	selectedKey unsafe.Pointer
}

func (t *mapCopy) asSyncMap() *sync.Map {
	if t.live.info.class != syncMapClass {
		return nil
	}
	return (*sync.Map)(t.live.address)
}

func (t *mapCopy) getValue() reflect.Value {
	return reflect.NewAt(t.live.info.typ, unsafe.Pointer(&t.live.address)).Elem()
}

func (t *mapCopy) isBeingWritten() bool {
	return t.asSyncMap() == nil && goruntime.IsMapBeingWritten(t.live.address)
}

func (t *mapCopy) countEntries() int {
	if t.asSyncMap() == nil && t.selectedKey == nil {
		return t.getValue().Len()
	}
	t.copyEntries()
	return t.keys.count
}

// size returns the total size of the keys and values in bytes.
func (t *mapCopy) size() uintptr {
	if t.asSyncMap() != nil {
		return uintptr(t.countEntries()) * 2 * anyInfo.size
	}
	return uintptr(t.countEntries()) * (t.live.info.key.size + t.live.info.elem.size)
}

// copyEntries copies the entries, the first time that it is called.
func (t *mapCopy) copyEntries() {
	if t.keys.info != nil {
		return
	}
	if m := t.asSyncMap(); m != nil {
		var keys, values []any
		for key, value := range m.Range {
			keys = append(keys, key)
			values = append(values, value)
		}
		t.keys = newAnyArray(keys)
		t.values = newAnyArray(values)
		return
	}
	if t.selectedKey != nil {
		t.keys = object{t.selectedKey, t.live.info.key, 0}
		t.values = allocateObject(t.live.info.elem, 1).slice(0, 0)
		if value, ok := goruntime.LookupMapElement(t.live.info.descriptor, t.live.address, t.selectedKey); ok {
			t.keys.count = 1
			t.values.count = 1
			t.values.copyFrom(value)
		}
		return
	}
	count := t.countEntries()
	t.keys = allocateObject(t.live.info.key, count)
	t.values = allocateObject(t.live.info.elem, count)
	keys, values := t.getEntrySlices()
	entry := t.getValue().MapRange()
	for i := 0; i < count && entry.Next(); i++ {
		keys.Index(i).SetIterKey(entry)
		values.Index(i).SetIterValue(entry)
	}
}

func (t *mapCopy) getEntrySlices() (keys, values reflect.Value) {
	return reflect.SliceAt(t.keys.info.typ, t.keys.address, t.keys.count),
		reflect.SliceAt(t.values.info.typ, t.values.address, t.values.count)
}

// hasChanged reports whether the map's entries differ from the copy.
func (t *mapCopy) hasChanged() bool {
	live := &mapCopy{live: t.live, selectedKey: t.selectedKey}
	if t.isBeingWritten() || live.countEntries() != t.keys.count {
		return true
	}
	if t.asSyncMap() != nil {
		return t.hasChangedUnordered(live)
	}
	for i := range t.keys.count {
		value, ok := goruntime.LookupMapElement(t.live.info.descriptor, t.live.address, t.keys.getElementAddress(i))
		if !ok {
			key := t.keys.getValue(i)
			return key.Equal(key) || t.hasChangedUnordered(live) //nolint:gocritic // NaN differs from itself
		}
		if !bytes.Equal(object{value, t.values.info, 1}.bytes(), t.values.slice(i, i+1).bytes()) {
			return true
		}
	}
	return false
}

// hasChangedUnordered compares without looking keys up, which cannot find NaN.
func (t *mapCopy) hasChangedUnordered(live *mapCopy) bool {
	live.copyEntries()
	encodeEntry := func(source *mapCopy, i int) string {
		return string(source.keys.slice(i, i+1).bytes()) + string(source.values.slice(i, i+1).bytes())
	}
	unmatched := map[string]int{}
	for i := range t.keys.count {
		unmatched[encodeEntry(t, i)]++
		unmatched[encodeEntry(live, i)]--
	}
	for _, count := range unmatched {
		if count != 0 {
			return true
		}
	}
	return false
}

// restoreEntries makes the map hold the copy's entries and no others.
func (t *mapCopy) restoreEntries() {
	keys, values := t.getEntrySlices()
	if m := t.asSyncMap(); m != nil {
		m.Clear()
		for i := range keys.Len() {
			m.Store(keys.Index(i).Interface(), values.Index(i).Interface())
		}
		return
	}
	m := t.getValue()
	switch {
	case t.selectedKey != nil:
		m.SetMapIndex(object{t.selectedKey, t.keys.info, 1}.getValue(0), reflect.Value{})
	case m.Len() > 2*keys.Len()+1024: // Clear would keep the grown capacity
		goruntime.ResetMap(m, keys.Len())
	default:
		m.Clear()
	}
	for i := range keys.Len() {
		m.SetMapIndex(keys.Index(i), values.Index(i))
	}
}

var anyInfo = getTypeInfo(reflect.TypeFor[any]())

func newAnyArray(values []any) object {
	return object{unsafe.Pointer(unsafe.SliceData(values)), anyInfo, len(values)}
}
