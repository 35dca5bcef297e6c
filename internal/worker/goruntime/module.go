package goruntime

import (
	"reflect"
	"runtime"
	"unsafe"
)

// module mirrors runtime.moduledata, which describes the executable or a plugin.
type module struct {
	_     [22]uintptr
	text  unsafe.Pointer
	etext uintptr
	// The next four fields are the segments of the variables.
	noptrdata, data, bss, noptrbss segment
	_                              [2]uintptr
	end                            uintptr
	_                              [2]uintptr
	types                          unsafe.Pointer
	_                              uintptr
	etypes                         uintptr
	_                              [3]uintptr
	gofunc                         unsafe.Pointer
	_                              [21]uintptr
	// gcdatamask and gcbssmask mark the words of data and bss that hold pointers.
	gcdatamask, gcbssmask bitVector
	// typemap maps each type of a plugin to the equal type of the earliest module.
	typemap map[*typeHeader]*typeHeader
	next    *module
}

// typeHeader mirrors the fields of internal/abi.Type up to its hash.
type typeHeader struct {
	typeSizes
	hash uint32
}

// funcInfo mirrors runtime.funcInfo.
type funcInfo struct {
	record unsafe.Pointer
	module *module
}

//go:linkname findfunc runtime.findfunc
func findfunc(pc uintptr) funcInfo

// executableModule is the head of the list of modules.
var executableModule = findfunc(reflect.ValueOf(runtime.GC).Pointer()).module

// segment mirrors a pair of fields of runtime.moduledata, such as data and edata.
type segment struct {
	start unsafe.Pointer
	end   uintptr
}

func (s segment) getBytes() []byte { return unsafe.Slice((*byte)(s.start), s.end-uintptr(s.start)) }

// bitVector mirrors runtime.bitvector.
type bitVector struct {
	length int32
	bytes  *byte
}

// ListPlugins returns the plugins in the order of loading.
func ListPlugins() (plugins []Module) {
	for m := executableModule.next; m != nil; m = m.next {
		plugins = append(plugins, Module(m))
	}
	return plugins
}

// IsInModule reports whether address is in the code or the static data of the executable or of a plugin.
func IsInModule(address unsafe.Pointer) bool {
	for m := executableModule; m != nil; m = m.next {
		if uintptr(m.text) <= uintptr(address) && uintptr(address) < m.end {
			return true
		}
	}
	return false
}

// Module is the address of the runtime's record of the executable or of one plugin.
type Module unsafe.Pointer

// IsFromBuiltInLinker reports whether the kernel's own linker wrote plugin. That linker has one read-only
// section, so the offsets of types and of function data have the same base.
func IsFromBuiltInLinker(plugin Module) bool {
	return (*module)(plugin).gofunc == (*module)(plugin).types
}

// FindModule returns the module that has the code at pc.
func FindModule(pc uintptr) Module { return Module(findfunc(pc).module) }
