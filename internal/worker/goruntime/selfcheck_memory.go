package goruntime

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"plugin"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"gotestcell/internal/rt"
)

// heapSink makes the values that are assigned to it escape to the heap.
var heapSink any

func checkHeapObjects() error {
	array := AllocateArray(GetType(reflect.TypeFor[uint64]()), 32)
	return errors.Join(
		expectEqual("IsOnHeap of a new array", IsOnHeap(array), true),
		expectEqual("IsOnHeap of a package variable", IsOnHeap(unsafe.Pointer(&heapSink)), false),
		expectEqual("the size of a [32]uint64 after its first element", CountBytesToEnd(unsafe.Add(array, 8)), 248),
		expectEqual("a new array", *(*[32]uint64)(array), [32]uint64{}))
}

func checkUntypedAllocation() error {
	return expectEqual("the size of the allocation", CountBytesToEnd(AllocateUninitialized(4096)), 4096)
}

func checkTypedCopy() error {
	source := append(make([]string, 0, 3), strings.Repeat("a", 2), "b")
	header := *(*Slice)(unsafe.Pointer(&source))
	if err := expectEqual("the slice header", header, Slice{unsafe.Pointer(&source[0]), 2, 3}); err != nil {
		return err
	}
	typ := GetType(reflect.TypeFor[string]())
	destination := AllocateArray(typ, 3)
	CopyArray(typ, destination, header.Data, header.Len)
	runtime.GC()
	return expectEqual("the copy", *(*[3]string)(destination), [3]string{"aa", "b", ""})
}

func checkMapLookup() error {
	m := reflect.ValueOf(map[string]int{"present": 7})
	heapSink = m
	keys := []string{"present", "absent"}
	element, found := LookupMapElement(GetType(m.Type()), m.UnsafePointer(), unsafe.Pointer(&keys[0]))
	if !found {
		return errors.New("an existing key was not found")
	}
	_, found = LookupMapElement(GetType(m.Type()), m.UnsafePointer(), unsafe.Pointer(&keys[1]))
	return errors.Join(expectEqual("the element", *(*int)(element), 7), expectEqual("found for an absent key", found, false))
}

func checkMapLayout() error {
	m := map[int]int{}
	heapSink = m
	for key := range 5000 {
		m[key] = key
	}
	header := (*mapHeader)(reflect.ValueOf(m).UnsafePointer())
	err := errors.Join(
		expectEqual("the header's size", CountBytesToEnd(unsafe.Pointer(header)), unsafe.Sizeof(*header)),
		expectEqual("used", header.used, 5000),
		expectEqual("IsOnHeap(dirPtr)", IsOnHeap(header.dirPtr), true))
	if err != nil {
		return err
	}
	ResetMap(reflect.ValueOf(m), 1)
	m[1] = 2
	return errors.Join(expectEqual("the map after ResetMap", fmt.Sprint(m), "map[1:2]"), expectEqual("dirLen", header.dirLen, 0))
}

func checkChannelLayout() error {
	channel := make(chan int, 3)
	state := GetChannelState(reflect.ValueOf(channel).UnsafePointer())
	initialState := bytes.Clone(state)
	channel <- 1
	<-channel
	used := bytes.Clone(state)
	close(channel)
	return errors.Join(
		expectEqual("state changed by a send and a receive", !bytes.Equal(initialState, used), true),
		expectEqual("state changed by close", !bytes.Equal(used, state), true))
}

type (
	oldVersion struct{ value int }
	newVersion struct{ value int }
)

func (v oldVersion) String() string { return fmt.Sprint("old ", v.value) }
func (v newVersion) String() string { return fmt.Sprint("new ", v.value) }

func checkInterfaceLayout() error {
	heapSink = fmt.Stringer(newVersion{}) // keeps the method in the executable
	var holder fmt.Stringer = oldVersion{7}
	SetDynamicType(reflect.ValueOf(&holder).Elem(), reflect.TypeFor[newVersion]())
	pointer := new(int)
	return errors.Join(
		expectEqual("the value after SetDynamicType", holder.String(), "new 7"),
		expectEqual("the data word of a pointer", GetInterfaceData(pointer), unsafe.Pointer(pointer)))
}

// newCounter has the form of the closures in generated code.
//
//go:noinline
func newCounter() func() int {
	count := 0
	captures := rt.Capture1(&count)
	return func() int {
		_ = captures
		count++
		return count
	}
}

func checkClosureLayout() error {
	counter := newCounter()
	closure := GetInterfaceData(counter)
	if name := GetClosureFunc(closure).Name(); !strings.Contains(name, "newCounter") {
		return fmt.Errorf("the closure's function is %q, expected a literal in newCounter", name)
	}
	list, _ := rt.GetCaptures(GetClosureData(closure))
	if list == nil {
		return errors.New("rt.Captures is not the closure's first captured variable")
	}
	**(**int)(list) = 41
	return expectEqual("the result after a write to the captured variable", counter(), 42)
}

func checkItabLayout() error {
	var value fmt.Stringer = &oldVersion{}
	heapSink = value
	table := getitab(GetType(reflect.TypeFor[fmt.Stringer]()), GetType(reflect.TypeOf(value)), true)
	err := errors.Join(
		expectEqual("getitab's result", unsafe.Pointer(table), (*Interface)(unsafe.Pointer(&value)).Type),
		expectEqual("the concrete type", table.typ, GetType(reflect.TypeOf(value))),
		expectEqual("the method count", len(table.GetMethods()), 1))
	if err != nil {
		return err
	}
	return expectEqual("the method's code address", table.GetMethods()[0], reflect.ValueOf((*oldVersion).String).Pointer())
}

// checkPlugin loads and runs the toolchain's probe unit, which panics if it observes a wrong result.
func checkPlugin(path string) error {
	if CanPatchItabs {
		// Make the runtime create an itab of which the probe has a duplicate.
		heapSink = new(bytes.Reader)
		scanner, _ := heapSink.(io.RuneScanner)
		defer runtime.KeepAlive(scanner)
	}
	unit, err := plugin.Open(path)
	if err != nil {
		return err
	}
	symbol, err := unit.Lookup("Run")
	if err != nil {
		return err
	}
	entry, _ := symbol.(func())
	tables, err := UnifyItabs(path, entry)
	if err != nil {
		return err
	}
	if CanPatchItabs && len(tables) == 0 {
		return errors.New("the plugin has no relocation against a go:itab symbol")
	}
	for _, table := range tables {
		method := &table.GetMethods()[0]
		if err := WriteReadOnly(method, *method); err != nil {
			return err
		}
	}
	entry()
	return nil
}
