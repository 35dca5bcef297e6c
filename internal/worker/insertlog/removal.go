package insertlog

import (
	"reflect"
	"slices"
	"sync"

	"gotestcell/internal/worker/goruntime"
)

// A removal has the entries that are absent during one call.
type removal struct {
	// syncKeys and keys have the values of the removed keys.
	syncKeys  map[*entry]any
	keys      map[*entry]reflect.Value
	variables []*entry
	slices    []*reducedSlice
}

// A reducedSlice is a slice without some of its elements.
type reducedSlice struct {
	holder, original, reduced reflect.Value
	// entries are the removed elements, by their index in original.
	entries map[int]*entry
}

// removeSyncKey removes e if it is in a sync.Map. That can block, so the world must not be stopped.
func (r *removal) removeSyncKey(e *entry) {
	if e.container.value.Type() != reflect.TypeFor[sync.Map]() {
		return
	}
	if value, isPresent := getSyncMap(e.container.value).LoadAndDelete(e.key); isPresent {
		r.syncKeys[e] = value
	}
}

func (r *removal) restoreSyncKeys() (replaced []*entry) {
	for e, value := range r.syncKeys {
		if _, isPresent := getSyncMap(e.container.value).LoadOrStore(e.key, value); isPresent {
			replaced = append(replaced, e)
		}
	}
	return replaced
}

// getKey returns the key of e, which is in a map.
func (e *entry) getKey() reflect.Value {
	if e.key == nil {
		return reflect.Zero(e.container.value.Type().Key())
	}
	return reflect.ValueOf(e.key)
}

func canWriteMap(m reflect.Value) bool {
	return m.Kind() == reflect.Map && !m.IsNil() && !goruntime.IsMapBeingWritten(m.UnsafePointer())
}

// removeEntries removes those of entries that are still present, outside a sync.Map. The world must be stopped.
func (r *removal) removeEntries(entries []*entry) {
	for _, e := range entries {
		holder := e.container.value
		switch {
		case e.isElement():
			r.markElement(e)
		case !e.isKey() && getBytes(holder) == getBytes(e.value):
			holder.SetZero()
			r.variables = append(r.variables, e)
		case e.isKey() && canWriteMap(holder) && holder.MapIndex(e.getKey()).IsValid():
			r.keys[e] = holder.MapIndex(e.getKey())
			holder.SetMapIndex(e.getKey(), reflect.Value{})
		}
	}
	for _, slice := range r.slices {
		slice.reduced = reflect.Zero(slice.holder.Type())
		for index := range slice.original.Len() {
			if slice.entries[index] == nil {
				slice.reduced = reflect.Append(slice.reduced, slice.original.Index(index))
			}
		}
		slice.holder.Set(copySlice(slice.reduced))
	}
}

func (r *removal) markElement(e *entry) {
	holder := e.container.value
	index := slices.IndexFunc(r.slices, func(slice *reducedSlice) bool { return getLocation(slice.holder) == getLocation(holder) })
	if index < 0 {
		index = len(r.slices)
		r.slices = append(r.slices, &reducedSlice{holder: holder, original: copyValue(holder), entries: map[int]*entry{}})
	}
	slice := r.slices[index]
	for index := range holder.Len() {
		if slice.entries[index] == nil && getBytes(holder.Index(index)) == getBytes(e.value) {
			slice.entries[index] = e
			return
		}
	}
}

// restoreEntries reverts removeEntries, except for the entries that have a successor. It returns those. The world must be stopped.
func (r *removal) restoreEntries() (replaced []*entry) {
	moves := map[int64]int64{}
	for _, slice := range r.slices {
		replaced = append(replaced, slice.restoreElements(moves)...)
	}
	for _, e := range r.variables {
		if holder := e.container.value; holder.IsZero() {
			holder.Set(e.value)
		} else {
			replaced = append(replaced, e)
		}
	}
	for e, old := range r.keys {
		holder := e.container.value
		if !canWriteMap(holder) {
			continue
		}
		current := holder.MapIndex(e.getKey())
		if current.IsValid() {
			replaced = append(replaced, e)
		}
		// An integer may be the index of an element, which its successor has taken.
		if !current.IsValid() || (current.CanInt() && isMove(moves, current.Int(), old.Int())) {
			holder.SetMapIndex(e.getKey(), old)
		}
	}
	return replaced
}

func isMove(moves map[int64]int64, from, to int64) bool {
	target, isMoved := moves[from]
	return isMoved && target == to
}

// restoreElements restores the original slice, in which each new element replaces the removed one that it resembles most.
// It adds the old and the new index of those elements to moves.
func (s *reducedSlice) restoreElements(moves map[int64]int64) (replaced []*entry) {
	added := subtractElements(s.holder, s.reduced)
	result := s.original
	if len(added) > 0 {
		result = copySlice(result)
	}
	for offset, element := range added {
		names := listNames(element, maxNameDepth)
		bestIndex := -1
		bestCount := min(len(names), 1) - 1 // an element that has names must share one
		for index := range s.original.Len() {
			if s.entries[index] == nil {
				continue
			}
			isNew := func(name string) bool { return !slices.Contains(names, name) }
			if commonCount := len(slices.DeleteFunc(listNames(s.original.Index(index), maxNameDepth), isNew)); commonCount > bestCount {
				bestIndex = index
				bestCount = commonCount
			}
		}
		if bestIndex < 0 {
			result = reflect.Append(result, element)
			continue
		}
		result.Index(bestIndex).Set(element)
		moves[int64(s.reduced.Len()+offset)] = int64(bestIndex)
		replaced = append(replaced, s.entries[bestIndex])
		delete(s.entries, bestIndex)
	}
	s.holder.Set(result)
	return replaced
}

const maxNameDepth = 6

// listNames returns the strings and the dynamic types that value reaches in at most depth steps.
func listNames(value reflect.Value, depth int) (names []string) {
	if depth == 0 {
		return nil
	}
	switch value.Kind() {
	case reflect.String:
		return []string{value.String()}
	case reflect.Pointer:
		return listNames(value.Elem(), depth-1)
	case reflect.Interface:
		if !value.IsNil() {
			return append(listNames(value.Elem(), depth-1), value.Elem().Type().String())
		}
	case reflect.Struct:
		for index := range value.NumField() {
			names = append(names, listNames(value.Field(index), depth-1)...)
		}
	}
	return names
}
