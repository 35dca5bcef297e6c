package linker

import (
	"cmp"
	"encoding/binary"
	"go/token"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
)

// Offsets and sizes in abi.UncommonType and abi.Method. A type's methods are the end of its descriptor.
const (
	uncommonMethodCount, uncommonExportedCount, uncommonMethodOffset = 4, 6, 8

	methodName, methodType, methodInterfaceCode, methodCode, methodSize = 0, 4, 8, 12, 16
)

// A tableMethod is an entry of a method table. The offsets of its relocations are relative to the entry.
type tableMethod struct {
	name        string
	isExported  bool
	relocations []relocation
}

// bindReusedCode imports the functions of l.Reuse, and records the entries that the method tables of its types lack.
func (l *linker) bindReusedCode() {
	for _, reused := range l.Reuse.Funcs {
		s := l.resolveName(symbolName{reused.Name, 1})
		s.dynamicName = reused.LoadedName
		s.isImported = true
		s.section = sectionText
	}
	l.addedMethods = map[*linkSymbol][]tableMethod{}
	for _, partial := range l.Reuse.Types {
		if len(partial.Methods) == 0 {
			continue
		}
		valueType := l.resolveName(symbolName{"type:main." + partial.Name, 0})
		pointerType := l.resolveName(symbolName{"type:*main." + partial.Name, 0})
		signatures := l.listFieldTypes(partial.Signatures)
		for _, method := range partial.Methods {
			name := newNameRecord(method.Name)
			addEntry := func(typ *linkSymbol, hasPointerInterfaceCode, hasPointerCode bool) {
				interfaceCode := l.resolveName(symbolName{symbol.FormatMethod(partial.Name, hasPointerInterfaceCode, method.Name), 1})
				code := l.resolveName(symbolName{symbol.FormatMethod(partial.Name, hasPointerCode, method.Name), 1})
				l.addedMethods[typ] = append(l.addedMethods[typ], newTableMethod(method, name, signatures[method.SignatureIndex], interfaceCode, code))
			}
			addEntry(pointerType, true, true)
			if !method.HasPointerReceiver { // an interface holds a pointer to the value, unless that is pointer-shaped
				addEntry(valueType, valueType.data[typeFlags]&typeFlagDirectInterface == 0, false)
			}
		}
	}
}

// MatchesInstances reports whether the unit in archive has the descriptors of exactly the listed instances of generics.
func MatchesInstances(archive []byte, generics []symbol.PartialGeneric) bool {
	if len(generics) == 0 {
		return true
	}
	files, err := parseObjects(archive)
	if err != nil {
		return false
	}
	f := files[0]
	defined := map[string]bool{}
	for n := range f.getFirstIndex(blockNamedRefs) {
		record := f.readRecord(n)
		name, isType := strings.CutPrefix(string(f.readString(record[:])), "type:main.")
		if isType && !strings.Contains(name, "go.shape.") { // a shape type has no method table
			defined[name] = true
		}
	}
	return !slices.ContainsFunc(generics, func(generic symbol.PartialGeneric) bool {
		var instances []string
		for name := range defined {
			if strings.HasPrefix(name, generic.Name+"[") {
				instances = append(instances, name)
			}
		}
		return !slices.Equal(slices.Sorted(slices.Values(instances)), slices.Sorted(slices.Values(generic.Instances)))
	})
}

// listFieldTypes returns the descriptors of the fields of the unit's struct type typeName.
func (l *linker) listFieldTypes(typeName string) (fieldTypes []*linkSymbol) {
	typ := l.resolveName(symbolName{"type:main." + typeName, 0})
	records := map[uint64]relocRecord{}
	for _, record := range typ.listRelocRecords() {
		if record.size() > 0 {
			records[uint64(byteOrder.Uint32(record))] = record
		}
	}
	for _, field := range l.listFields(typ) {
		fieldTypes = append(fieldTypes, l.decodeRelocation(typ, records[field+fieldType]).target)
	}
	return fieldTypes
}

// newNameRecord returns the abi.Name of a method of package main.
func newNameRecord(name string) *linkSymbol {
	var flags byte
	if token.IsExported(name) {
		flags = nameFlagExported
	}
	record := newData(sectionReadOnly, append(binary.AppendUvarint([]byte{flags}, uint64(len(name))), name...))
	record.align = 1
	return record
}

func newTableMethod(method symbol.AddedMethod, name, signature, interfaceCode, code *linkSymbol) tableMethod {
	return tableMethod{name: method.Name, isExported: token.IsExported(method.Name), relocations: []relocation{
		{offset: methodName, kind: relocOffset, target: name},
		{offset: methodType, kind: relocMethodOffset, target: signature},
		{offset: methodInterfaceCode, kind: relocMethodOffset, target: interfaceCode},
		{offset: methodCode, kind: relocMethodOffset, target: code},
	}}
}

// extendMethodTable merges added into the method table of the descriptor typ, whose relocations have been read.
func (l *linker) extendMethodTable(typ *linkSymbol, added []tableMethod) {
	// The abi.UncommonType starts with the descriptor's only offset of a package path.
	index := slices.IndexFunc(typ.relocations, func(r relocation) bool {
		return r.kind == relocOffset && strings.HasPrefix(r.target.name, "type:.importpath.")
	})
	if index < 0 {
		l.reject(typ, "it has no method table")
		return
	}
	uncommon := typ.relocations[index].offset
	data := make([]byte, typ.size)
	copy(data, typ.data)
	start := uncommon + uint64(byteOrder.Uint32(data[uncommon+uncommonMethodOffset:]))
	compiled := make([]tableMethod, byteOrder.Uint16(data[uncommon+uncommonMethodCount:]))
	if start+uint64(len(compiled))*methodSize != typ.size {
		l.reject(typ, "its methods are not at its end")
		return
	}

	var relocations []relocation
	for _, r := range typ.relocations {
		if r.offset < start {
			relocations = append(relocations, r)
			continue
		}
		method := &compiled[(r.offset-start)/methodSize]
		r.offset = (r.offset - start) % methodSize
		if r.offset == methodName {
			method.name = decodeName(r.target.data)
			method.isExported = r.target.data[0]&nameFlagExported != 0
		}
		method.relocations = append(method.relocations, r)
	}

	// The compiler's order is the exported methods first, and then by name.
	exportedCount := 0
	methods := slices.Concat(compiled, added)
	rank := func(method tableMethod) int {
		if method.isExported {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(methods, func(a, b tableMethod) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.name, b.name)) })
	for i, method := range methods {
		if method.isExported {
			exportedCount++
		}
		for _, r := range method.relocations {
			r.offset += start + uint64(i)*methodSize
			relocations = append(relocations, r)
		}
	}
	byteOrder.PutUint16(data[uncommon+uncommonMethodCount:], uint16(len(methods)))
	byteOrder.PutUint16(data[uncommon+uncommonExportedCount:], uint16(exportedCount))
	typ.data = data[:start]
	typ.size = start + uint64(len(methods))*methodSize
	typ.relocations = relocations
}
