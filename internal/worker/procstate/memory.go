package procstate

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate/settings"
)

// variables holds pointers to the standard library's variables that are saved, by qualified name.
// Notebook code can assign a variable only after some cell has named it, which adds it here. The
// initial ones are those that the worker or other packages commonly assign.
var variables = map[string]any{
	"os.Args": &os.Args, "os.Stdin": &os.Stdin, "os.Stdout": &os.Stdout, "os.Stderr": &os.Stderr, "time.Local": &time.Local,
	"flag.CommandLine": &flag.CommandLine, "flag.Usage": &flag.Usage,
	"net/http.DefaultServeMux": &http.DefaultServeMux, "net/http.DefaultClient": &http.DefaultClient,
}

// AddVariable adds the standard library's variable at pointer to the process state, with all that
// its exported fields point to. An older State restores the value that it has now.
func AddVariable(name string, pointer any) {
	mu.Lock()
	_, isKnown := variables[name]
	mu.Unlock()
	if isKnown {
		return
	}
	if value := reflect.ValueOf(pointer).Elem(); value.Kind() == reflect.Map {
		AddTable(*settings.SaveOnDemand(getPackagePath(name), newMapTable(name, &sync.Mutex{}, func() reflect.Value { return value }))[0])
	}
	defer keepTableChanges(func(table *Table) bool { return table == memoryTable })()
	mu.Lock()
	defer mu.Unlock()
	variables[name] = pointer
}

// HasAddress reports whether the process state includes the memory at address.
func HasAddress(address unsafe.Pointer) bool {
	mu.Lock()
	defer mu.Unlock()
	for key := range memoryTable.Load() {
		if key.(location).address == address {
			return true
		}
	}
	return false
}

func getPackagePath(qualifiedName string) string {
	return strings.TrimSuffix(qualifiedName, path.Ext(qualifiedName))
}

// A location is an array of count values of type typ.
type location struct {
	address unsafe.Pointer
	typ     reflect.Type
	count   int
}

// A memoryCopy is the location of a copy, and the name of the variable that the original belongs to.
type memoryCopy struct {
	location
	name string
}

func (l location) isEqualTo(address unsafe.Pointer) bool {
	size := l.count * int(l.typ.Size())
	return bytes.Equal(unsafe.Slice((*byte)(l.address), size), unsafe.Slice((*byte)(address), size))
}

func (l location) copyFrom(address unsafe.Pointer) {
	goruntime.CopyArray(goruntime.GetType(l.typ), l.address, address, l.count)
}

// memoryTable maps each location to a memoryCopy. It has no Store; see forEachChangedLocation.
var memoryTable = &Table{Load: loadMemory}

// lastMemory caches the result of loadMemory. A traversal of unchanged memory from the same roots finds the
// same locations. mu guards it.
var lastMemory struct {
	entries       Entries
	variableCount int
	flags         []*flag.Flag
}

func loadMemory() Entries {
	var flags []*flag.Flag
	if flag.CommandLine != nil {
		flag.VisitAll(func(f *flag.Flag) { flags = append(flags, f) })
	}
	isCurrent := lastMemory.variableCount == len(variables) && slices.Equal(lastMemory.flags, flags)
	forEachChangedLocation(lastMemory.entries, func(Change) { isCurrent = false })
	if isCurrent {
		return lastMemory.entries
	}
	entries := Entries{}
	for name, pointer := range variables {
		memorySaver{entries, name}.saveValue(reflect.ValueOf(pointer).Elem())
	}
	saveFlagMemory(entries, flags)
	lastMemory.entries = entries
	lastMemory.variableCount = len(variables)
	lastMemory.flags = flags
	return entries
}

func forEachChangedLocation(saved Entries, visit func(Change)) {
	for key, value := range saved {
		original := key.(location)
		copied := value.(memoryCopy)
		if !original.isEqualTo(copied.address) {
			owner := "flag"
			if copied.name != flagsName {
				owner = getPackagePath(copied.name)
			}
			visit(Change{copied.name, original.address, func() { original.copyFrom(copied.address) }, owner})
		}
	}
}

// memorySaver adds the locations of one variable to entries.
type memorySaver struct {
	entries Entries
	name    string
}

// saveLocation copies original, and reports whether it was not saved before.
func (s memorySaver) saveLocation(original location) bool {
	if s.entries[original] != nil {
		return false
	}
	copied := location{goruntime.AllocateArray(goruntime.GetType(original.typ), original.count), original.typ, original.count}
	copied.copyFrom(original.address)
	s.entries[original] = memoryCopy{copied, s.name}
	return true
}

// saveShallow copies the addressable value, and reports whether it was not saved before.
func (s memorySaver) saveShallow(value reflect.Value) bool {
	return s.saveLocation(location{value.Addr().UnsafePointer(), value.Type(), 1})
}

// saveValue copies what code outside the declaring package can assign through the addressable value.
// Unexported fields hold locks and caches, which the library's goroutines may be using, unless all are numbers.
func (s memorySaver) saveValue(value reflect.Value) {
	if value.Kind() == reflect.Struct && !hasOnlyNumbers(value.Type()) {
		for index := range value.NumField() {
			if field := value.Field(index); field.CanSet() {
				s.saveValue(field)
			}
		}
		return
	}
	if !s.saveShallow(value) {
		return
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	switch {
	case value.Kind() == reflect.Slice && value.Len() > 0:
		s.saveLocation(location{value.UnsafePointer(), value.Type().Elem(), value.Len()})
	case value.Kind() == reflect.Pointer && !value.IsNil() && value.Type().Elem().PkgPath() != "main": // snapshots cover the notebook's types
		s.saveValue(value.Elem())
	}
}

// hasOnlyNumbers reports whether each field of the struct typ is a number, a bool, or an array of those.
func hasOnlyNumbers(typ reflect.Type) bool {
	for field := range typ.Fields() {
		element := field.Type
		if element.Kind() == reflect.Array {
			element = element.Elem()
		}
		if element.Kind() > reflect.Complex128 {
			return false
		}
	}
	return typ.Size() > 0 && !strings.HasPrefix(typ.PkgPath(), "sync")
}

// saveFlagMemory adds the scalar fields of flag.CommandLine, and the standard values of flags, which are its flags.
func saveFlagMemory(entries Entries, flags []*flag.Flag) {
	if flag.CommandLine == nil {
		return
	}
	saver := memorySaver{entries, flagsName}
	flagSet := reflect.ValueOf(flag.CommandLine).Elem()
	for index := range flagSet.NumField() {
		if field := flagSet.Field(index); field.Kind() != reflect.Map {
			saver.saveShallow(field)
		}
	}
	for _, f := range flags {
		saver.saveValue(reflect.ValueOf(f).Elem())
	}
}
