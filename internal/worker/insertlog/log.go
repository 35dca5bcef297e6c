package insertlog

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"gotestcell/internal/worker/snapshot"
)

// An entry is a key of a map or a sync.Map, an element of a slice, or the value of a variable that was zero.
type entry struct {
	mapEntry
	// value is the element or the variable's value. It is invalid for a key.
	value reflect.Value
	// nested are the keys of the maps in the value of a key.
	nested []*entry
}

func (e *entry) isKey() bool { return !e.value.IsValid() }

func (e *entry) isElement() bool { return e.container.value.Kind() == reflect.Slice }

// hasChangedInside reports whether a map in the value of e has gained or lost keys since e was inserted.
func (e *entry) hasChangedInside() bool {
	return slices.ContainsFunc(e.nested, func(nested *entry) bool {
		holder := nested.container
		return holder.value.Kind() == reflect.Map && holder.value.Len() != len(holder.keys)
	})
}

// A Log has the entries that the runs of one cell have inserted.
type Log struct {
	entries []*entry
	// replaced are the keys and variables that the current run has replaced. A second registration in that run is a duplicate.
	replaced []*entry
	locks    []tryLocker
}

// maxEntryCount limits the memory that the log of a cell keeps alive. The oldest entries are dropped.
const maxEntryCount = 1 << 14

// IsEmpty reports whether Retry has no entry to remove.
func (l *Log) IsEmpty() bool { return len(l.entries) == 0 }

// DropAbsent drops the keys that current lacks, as after an undo. Another cell may then insert an equal key, which is not l's.
func (l *Log) DropAbsent(current *State) {
	l.dropEntries(func(e *entry) bool {
		holder := current.byLocation[getLocation(e.container.value)]
		return e.isKey() && holder != nil && !holder.keys[e.key]
	})
}

// dropEntries drops the entries for which isDropped is true, including nested ones.
func (l *Log) dropEntries(isDropped func(*entry) bool) {
	l.entries = slices.DeleteFunc(l.entries, isDropped)
	for _, e := range l.entries {
		e.nested = slices.DeleteFunc(e.nested, isDropped)
	}
}

// AddRun adds the insertions of the run between the captures before and after.
func (l *Log) AddRun(before, after *State) {
	var added []*entry
	inserted := map[mapEntry]*entry{}
	hasKeys := map[*Root]bool{}
	for _, current := range after.containers { // a map precedes the containers in its values
		old := before.byLocation[getLocation(current.value)]
		parent := inserted[current.parent]
		if old == nil && current.parent.container == nil && !current.root.IsLibrary {
			continue // the run has created this value of the notebook
		}
		for _, e := range listInsertions(old, current) {
			hasKeys[current.root] = hasKeys[current.root] || e.isKey()
			if parent != nil {
				parent.nested = append(parent.nested, e)
				continue
			}
			inserted[e.mapEntry] = e
			added = append(added, e)
		}
	}
	// In a notebook's value, a slice alone may be part of a larger structure, such as a tree.
	added = slices.DeleteFunc(added, func(e *entry) bool { return !e.container.root.IsLibrary && !hasKeys[e.container.root] })
	l.entries = slices.Concat(l.entries, l.replaced, added)
	l.entries = l.entries[max(len(l.entries)-maxEntryCount, 0):]
	l.replaced = nil
	l.locks = after.locks
}

// listInsertions returns the entries of current that old, which may be nil, lacks.
func listInsertions(old, current *container) (entries []*entry) {
	switch {
	case !current.content.IsValid():
		for key := range maps.Keys(current.keys) {
			if old == nil || !old.keys[key] {
				entries = append(entries, &entry{mapEntry: mapEntry{current, key}})
			}
		}
	case current.value.Kind() == reflect.Slice:
		known := reflect.Zero(current.value.Type())
		if old != nil {
			known = old.content
		}
		for _, element := range subtractElements(current.content, known) {
			entries = append(entries, &entry{mapEntry: mapEntry{container: current}, value: element})
		}
	case old != nil && old.content.IsZero() && !current.content.IsZero():
		entries = append(entries, &entry{mapEntry: mapEntry{container: current}, value: current.content})
	}
	return entries
}

// subtractElements returns the elements of slice that other lacks, by their bytes.
func subtractElements(slice, other reflect.Value) (elements []reflect.Value) {
	counts := map[string]int{}
	for index := range other.Len() {
		counts[getBytes(other.Index(index))]++
	}
	for index := range slice.Len() {
		element := slice.Index(index)
		counts[getBytes(element)]--
		if counts[getBytes(element)] < 0 {
			elements = append(elements, element)
		}
	}
	return elements
}

// Retry repeats call, which has panicked, without the entries of the log. It returns the names of the variables in which that
// replaced one. There are none if every attempt panics, or if the call is no registration, such as a check for duplicates.
// All entries are then in place. partial has what the call inserted before its panic, which is removed too.
func (l *Log) Retry(call func(), partial *Log) (rootNames []string) {
	if !l.waitForLocks() {
		return nil
	}
	// The attempts remove more and more. The first keeps a map of maps, to which other cells have added keys.
	var innermost, outermost []*entry
	for _, e := range l.entries {
		switch {
		case !e.isKey() && !e.isElement():
			continue
		case e.hasChangedInside():
			innermost = append(innermost, e.nested...)
		default:
			innermost = append(innermost, e)
		}
		outermost = append(outermost, e)
	}
	for _, entries := range slices.CompactFunc([][]*entry{nil, innermost, outermost, l.entries}, slices.Equal)[1:] {
		replaced, isDone := callWithout(slices.Concat(entries, partial.entries), call)
		if !isDone {
			continue
		}
		for _, e := range replaced {
			if slices.Contains(partial.entries, e) {
				continue
			}
			rootNames = append(rootNames, e.container.root.Name)
			l.markReplaced(e)
		}
		slices.Sort(rootNames)
		return slices.Compact(rootNames)
	}
	return nil
}

// waitForLocks returns false if a mutex stays locked, as after a panic that skipped its Unlock. The call would then deadlock.
func (l *Log) waitForLocks() bool {
	deadline := time.Now().Add(100 * time.Millisecond)
	for _, lock := range l.locks {
		for !lock.TryLock() {
			if time.Now().After(deadline) {
				return false
			}
			time.Sleep(time.Millisecond)
		}
		lock.Unlock()
	}
	return true
}

func (l *Log) markReplaced(replaced *entry) {
	l.dropEntries(func(e *entry) bool { return e == replaced })
	if replaced.isElement() { // the next capture has its successor as an insertion
		return
	}
	if !replaced.isKey() {
		replaced.value = copyValue(replaced.container.value)
	}
	replaced.nested = nil
	l.replaced = append(l.replaced, replaced)
}

// callWithout calls call while entries are removed. isDone is false if it panics.
func callWithout(entries []*entry, call func()) (replaced []*entry, isDone bool) {
	removed := &removal{syncKeys: map[*entry]any{}, keys: map[*entry]reflect.Value{}}
	for _, e := range entries {
		removed.removeSyncKey(e)
	}
	snapshot.Pause(func() { removed.removeEntries(entries) })
	defer func() {
		if !isDone {
			_ = recover() // the caller has the first panic
		}
		replaced = removed.restoreSyncKeys()
		snapshot.Pause(func() { replaced = append(replaced, removed.restoreEntries()...) })
	}()
	call()
	return nil, true
}
