package goruntime

import (
	"reflect"
	"runtime"
	"unsafe"
)

// ListFuncEntries returns the addresses of the functions of plugin.
func ListFuncEntries(plugin Module) (entries []uintptr) {
	const minAlignment = 16
	m := (*module)(plugin)
	var previous funcInfo
	for pc := uintptr(m.text); pc < m.etext; pc += minAlignment {
		info := findfunc(pc)
		if info.record != nil && info != previous && runtime.FuncForPC(pc).Entry() == pc {
			entries = append(entries, pc)
		}
		previous = info
	}
	return entries
}

// IsLoadedBefore reports whether the module first was loaded before second.
func IsLoadedBefore(first, second Module) bool {
	for m := (*module)(first); m != nil; m = m.next {
		if m.next != nil && m.next == (*module)(second) {
			return true
		}
	}
	return false
}

// NewClosureRebinder returns a function that copies a closure with the code of sample, and gives the copy the code at entry.
// It returns nil unless the closures of both capture values of the same types.
func NewClosureRebinder(sample unsafe.Pointer, entry uintptr) func(closure unsafe.Pointer) unsafe.Pointer {
	from := FindClosureType(sample)
	if from == nil {
		return nil
	}
	to := findClosureTypeOfCode(entry)
	if to == nil || to.NumField() != from.NumField() {
		return nil
	}
	for i := range to.NumField() {
		if to.Field(i).Type != from.Field(i).Type {
			return nil
		}
	}
	return func(closure unsafe.Pointer) unsafe.Pointer {
		// A closure is immutable: it has the address of each variable that is assigned.
		copied := reflect.New(from)
		copied.Elem().Set(reflect.NewAt(from, closure).Elem())
		(*closureHeader)(copied.UnsafePointer()).code = entry
		return copied.UnsafePointer()
	}
}
