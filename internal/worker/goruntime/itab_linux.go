package goruntime

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"slices"
	"syscall"
	"unsafe"
)

// Compiled code compares interfaces, and asserts their types, by the address of the itab: the
// runtime's record for one interface and one concrete type. If the runtime has created that record
// before a unit that defines it is loaded, there are two, and x.(T) is false for a T. So the unit's
// references are redirected to the older one.

// CanPatchItabs reports whether UnifyItabs and WriteReadOnly are in effect. GOTESTCELL_PORTABLE
// selects the behavior of the other platforms.
var CanPatchItabs = os.Getenv("GOTESTCELL_PORTABLE") == ""

// superseded maps each duplicate itab of a unit to the original. Later units bind to those too.
var superseded = map[*Itab]*Itab{}

// noType is given to a superseded itab, which the runtime's table then never finds again.
type noType struct{}

// UnifyItabs patches the unit at path, which has been opened and has not run. It returns the itabs that the unit uses.
func UnifyItabs(path string, entry func()) (used []*Itab, err error) {
	if !CanPatchItabs {
		return nil, nil
	}
	image, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	references, err := readItabReferences(image)
	if err != nil {
		return nil, err
	}
	// The library is mapped from its header on.
	base := getPageStart(reflect.ValueOf(entry).UnsafePointer())
	header := image[:binary.Size(elf.Header64{})]
	for !bytes.Equal(unsafe.Slice((*byte)(base), len(header)), header) {
		base = unsafe.Add(base, -os.Getpagesize())
	}
	for _, reference := range references {
		location := (**Itab)(unsafe.Add(base, reference.location))
		unitItab := *location
		if superseded[unitItab] == nil {
			first := getitab(unitItab.inter, unitItab.typ, true)
			if first == nil { // a generic function may request a type that lacks the methods
				continue
			}
			if first == unitItab || unsafe.Pointer(unitItab) != unsafe.Add(base, reference.definition) {
				used = append(used, unitItab)
				continue
			}
			superseded[unitItab] = first
			err = errors.Join(err, WriteReadOnly(&unitItab.typ, GetType(reflect.TypeFor[noType]())))
		}
		used = append(used, superseded[unitItab])
		err = errors.Join(err, WriteReadOnly(location, superseded[unitItab]))
	}
	return used, err
}

// WriteReadOnly stores into data that the dynamic linker has made read-only.
func WriteReadOnly[T any](location *T, value T) error {
	err := syscall.Mprotect(unsafe.Slice((*byte)(getPageStart(unsafe.Pointer(location))), os.Getpagesize()), syscall.PROT_READ|syscall.PROT_WRITE)
	if err == nil {
		*location = value
	}
	return err
}

func getPageStart(address unsafe.Pointer) unsafe.Pointer {
	return unsafe.Add(address, -(int(uintptr(address) % uintptr(os.Getpagesize()))))
}

// itabReference is a word that holds the address of an itab. location is its offset from the library's
// header, and definition is that of the library's own copy of that itab, or 0.
type itabReference struct{ location, definition uint64 }

// readItabReferences reads a shared library's dynamic segment, since units have no section headers.
func readItabReferences(image []byte) (references []itabReference, err error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil || file.Class != elf.ELFCLASS64 {
		return nil, err
	}
	readWord := binary.NativeEndian.Uint64
	tags := map[elf.DynTag]uint64{}
	var base uint64 // the address that the library is linked for
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Off == 0 {
			base = p.Vaddr
		}
		if p.Type == elf.PT_DYNAMIC {
			for tag := range slices.Chunk(image[p.Off:][:p.Filesz], 16) {
				tags[elf.DynTag(readWord(tag))] = readWord(tag[8:])
			}
		}
	}
	symbols := getSegmentBytes(file, image, tags[elf.DT_SYMTAB])
	names := getSegmentBytes(file, image, tags[elf.DT_STRTAB])
	for relocation := range slices.Chunk(getSegmentBytes(file, image, tags[elf.DT_RELA])[:tags[elf.DT_RELASZ]], 24) {
		symbol := symbols[elf.R_SYM64(readWord(relocation[8:]))*elf.Sym64Size:]
		name, _, _ := bytes.Cut(names[binary.NativeEndian.Uint32(symbol):], []byte{0})
		if bytes.HasPrefix(name, []byte("go:itab.")) && readWord(relocation[16:]) == 0 {
			references = append(references, itabReference{location: readWord(relocation) - base, definition: max(readWord(symbol[8:]), base) - base})
		}
	}
	return references, nil
}
