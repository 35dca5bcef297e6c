package goruntime

import (
	"reflect"
	"slices"
	"unsafe"
)

// A LibraryVariable is a package-level variable, exported or not. The built-in linker writes a table of them for each plugin.
type LibraryVariable struct {
	ImportPath, Name string
	address, typ     unsafe.Pointer
}

// GetPointer returns the address of v.
func (v LibraryVariable) GetPointer() reflect.Value {
	return reflect.NewAt(ToReflectType(v.typ), v.address)
}

// builtInModule is the record of a plugin from the built-in linker.
type builtInModule struct {
	module
	variables []LibraryVariable
}

// ListLibraryVariables returns the variables of the packages at importPaths, except those that the system linker has linked.
//
//go:nocheckptr
func ListLibraryVariables(importPaths []string) (variables []LibraryVariable) {
	for _, plugin := range ListPlugins() {
		if !IsFromBuiltInLinker(plugin) {
			continue
		}
		for _, variable := range (*builtInModule)(plugin).variables {
			if slices.Contains(importPaths, variable.ImportPath) {
				variables = append(variables, variable)
			}
		}
	}
	return variables
}

// reflectFlagsReadOnly are set in a reflect.Value that is obtained through an unexported field.
const reflectFlagsReadOnly = 3 << 5

// MakeAccessible returns value as if no unexported field led to it.
func MakeAccessible(value reflect.Value) reflect.Value {
	(*reflectValue)(unsafe.Pointer(&value)).flags &^= reflectFlagsReadOnly
	return value
}
