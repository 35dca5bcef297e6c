// Package procstate saves and restores the state of the process that no notebook variable holds: the
// environment, the working directory, and the variables and registries of the standard library.
//
// Each part is a Table of keys and values. A State is a copy of the tables, and restoring it stores
// those that differ. A package is initialized only once, so no restore may revert what an initializer
// registered: KeepChanges logs those writes, and ForEachChange applies them on top of every older State.
package procstate

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate/settings"
)

// Entries and Table are shared with exported modules.
type (
	Entries = settings.Entries
	Table   = settings.Table
)

// A keptChange is a write that no restore reverts.
type keptChange struct {
	table      *Table
	key, value any
	isDeletion bool
}

var (
	// mu guards tables, keptChanges and variables.
	mu sync.Mutex
	// tables are restored in order. memoryTable is first, because it selects the flag set and the mux.
	tables      = slices.Concat([]*Table{memoryTable}, listStandardTables())
	keptChanges []keptChange
)

// AddTable adds table to the process state.
func AddTable(table Table) {
	mu.Lock()
	defer mu.Unlock()
	tables = append(tables, &table)
}

// State is a saved process state.
type State struct {
	// entries may be shared with other states, except for those of the tables in isCopied.
	entries  map[*Table]Entries
	isCopied map[*Table]bool
	// changeCount is the number of keptChanges that entries includes.
	changeCount int
	// writeCount is the number of logged writes that precede it.
	writeCount uint64
}

// Save returns the current state. Unless includesAll is true, writtenPackages selects among the tables
// that are saved on demand.
func Save(writtenPackages []string, includesAll bool) *State {
	return saveTables(func(table *Table) bool {
		return includesAll || !table.IsOnDemand || slices.Contains(writtenPackages, table.Package)
	})
}

// SaveOnly returns the current state of writtenPackages.
func SaveOnly(writtenPackages []string) *State {
	hasVariables := func(state string) bool { return state != Environment && state != WorkingDirectory }
	return saveTables(func(table *Table) bool {
		if table == memoryTable {
			return slices.ContainsFunc(writtenPackages, hasVariables)
		}
		return slices.Contains(writtenPackages, table.Package)
	})
}

func saveTables(isSelected func(*Table) bool) *State {
	mu.Lock()
	defer mu.Unlock()
	state := &State{entries: map[*Table]Entries{}, isCopied: map[*Table]bool{}, changeCount: len(keptChanges), writeCount: countLoggedWrites()}
	for _, table := range tables {
		if isSelected(table) {
			state.entries[table] = table.Load()
		}
	}
	return state
}

// ListStoredValues returns the values that the state of the standard package at importPath holds, such as
// the writer of the default logger. A State has these values, but not the memory that they point to.
func ListStoredValues(importPath string) (values []any) {
	mu.Lock()
	defer mu.Unlock()
	for _, table := range tables {
		if table.Package == importPath {
			values = slices.AppendSeq(values, maps.Values(table.Load()))
		}
	}
	for key, copied := range memoryTable.Load() {
		original := key.(location)
		isReference := original.typ.Kind() == reflect.Interface || original.typ.Kind() == reflect.Func
		if isReference && getPackagePath(copied.(memoryCopy).name) == importPath {
			values = append(values, reflect.NewAt(original.typ, original.address).Elem().Interface())
		}
	}
	return values
}

// KeepChanges returns a function that exempts the changes since this call from every restore.
func KeepChanges() (end func()) { return keepTableChanges(func(*Table) bool { return true }) }

func keepTableChanges(isSelected func(*Table) bool) (end func()) {
	before := saveTables(isSelected)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		for table, oldEntries := range before.entries {
			entries := table.Load()
			if isSameMap(entries, oldEntries) {
				continue // the table has reused its copy
			}
			for key, value := range entries {
				if oldValue, existed := oldEntries[key]; !existed || !isIdentical(oldValue, value) {
					keptChanges = append(keptChanges, keptChange{table: table, key: key, value: value})
				}
			}
			for key := range oldEntries {
				if _, exists := entries[key]; !exists {
					keptChanges = append(keptChanges, keptChange{table: table, key: key, isDeletion: true})
				}
			}
		}
	}
}

// A Change is a table or a memory location that differs from a State.
type Change struct {
	// Name describes it to users.
	Name string
	// Address is nil for a table.
	Address unsafe.Pointer
	Revert  func()
	// owner is a libmodel.State.
	owner string
}

// BelongsTo reports whether c is a change of one of states, which are libmodel.State values.
func (c Change) BelongsTo(states []string) bool {
	return slices.Contains(states, c.owner) || slices.Contains(states, c.Name) // each variable of os is a state
}

// ForEachChange calls visit for each difference from s, in the order in which they must be reverted.
func (s *State) ForEachChange(visit func(Change)) {
	mu.Lock()
	defer mu.Unlock()
	s.applyKeptChanges()
	for _, table := range tables {
		switch saved, isSaved := s.entries[table]; {
		case !isSaved:
		case table == memoryTable:
			forEachChangedLocation(saved, visit)
		case !areEqual(saved, table.Load()):
			visit(Change{Name: table.Name, Revert: func() { table.Store(saved) }, owner: table.Package})
		}
	}
}

// applyKeptChanges adds to s the keptChanges that are newer than it. mu must be held.
func (s *State) applyKeptChanges() {
	for _, keptChange := range keptChanges[s.changeCount:] {
		s.applyChange(keptChange)
	}
	s.changeCount = len(keptChanges)
}

func (s *State) applyChange(change keptChange) {
	if s.entries[change.table] == nil {
		return
	}
	if !s.isCopied[change.table] {
		s.entries[change.table] = maps.Clone(s.entries[change.table])
		s.isCopied[change.table] = true
	}
	if change.isDeletion {
		delete(s.entries[change.table], change.key)
	} else {
		s.entries[change.table][change.key] = change.value
	}
}

func areEqual(a, b Entries) bool { return isSameMap(a, b) || maps.EqualFunc(a, b, isIdentical) }

func isSameMap(a, b Entries) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// isIdentical is ==, extended to values that are not comparable, such as functions. Those are
// identical if they were copied from one interface value.
func isIdentical(a, b any) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	if goruntime.GetInterfaceData(a) == goruntime.GetInterfaceData(b) {
		return true
	}
	if first, isCopy := a.(memoryCopy); isCopy {
		return first.isEqualTo(b.(memoryCopy).address)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}
