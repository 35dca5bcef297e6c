package linker

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"regexp"
	"strings"

	"gotestcell/internal/symbol"
)

// PrepareUnit edits a compiled package main so that it can be loaded beside others of that name.
// Reflection sees its names without their suffixes, the symbols that the compiler numbered are
// private to it, and its plugin exports only the last name that it declares.
func PrepareUnit(archive []byte) ([]byte, error) { return editSymbols(archive, prepareUnitSymbols) }

// PreparePackage edits a compiled package so that reflection sees package paths without their suffixes.
func PreparePackage(archive []byte) ([]byte, error) {
	if !symbol.IsMangled(string(archive)) && !bytes.Contains(archive, []byte(pollMarker)) {
		return archive, nil
	}
	return editSymbols(archive, restoreNames)
}

// editSymbols applies rewriteMarkers and edit to the object file of archive.
func editSymbols(archive []byte, edit func([]*definition)) ([]byte, error) {
	return editObject(archive, func(symbols []*definition) error {
		if err := rewriteMarkers(symbols); err != nil {
			return err
		}
		edit(symbols)
		return nil
	})
}

// editObject applies edit to the symbols of the last member of archive.
func editObject(archive []byte, edit func([]*definition) error) ([]byte, error) {
	members, err := ReadArchive(archive)
	if err != nil {
		return nil, err
	}
	last := &members[len(members)-1]
	f, err := parseObject(last.Data)
	if err != nil {
		return nil, err
	}
	var symbols []*definition
	for n := range f.getFirstIndex(blockRefFlags) {
		symbols = append(symbols, f.readSymbol(n))
	}
	if err := edit(symbols); err != nil {
		return nil, err
	}
	last.Data = f.encodeWith(symbols)
	return WriteArchive(members), nil
}

func restoreNames(symbols []*definition) {
	for _, s := range symbols {
		isNameRecord := strings.HasPrefix(s.name, "type:.namedata.") || strings.HasPrefix(s.name, "type:.importpath.")
		if isNameRecord && s.block != blockNamedRefs && symbol.IsMangled(s.name) {
			restoreName(s)
		}
	}
}

func prepareUnitSymbols(symbols []*definition) {
	restoreNames(symbols)
	for _, s := range symbols {
		suffixed := strings.Contains(s.name, symbol.Mark)
		switch {
		case s.block == blockNamedRefs:
		case s.name == "go:plugin.tabs": // two offsets for each export
			s.relocs = s.relocs[len(s.relocs)-2*relocSize:]
			byteOrder.PutUint32(s.relocs, 0)
			byteOrder.PutUint32(s.relocs[relocSize:], 4)
			s.setData(s.data[:8])
		case s.name == "go:plugin.exports":
			s.relocs = s.relocs[len(s.relocs)-relocSize:]
			byteOrder.PutUint32(s.relocs, 0)
		case !suffixed && strings.HasPrefix(s.name, "main."), isGenericCode(s.name):
			s.symbolRecord[flagsOffset] |= flagLocal
		}
	}
	markWrappers(symbols)
}

// restoreName strips the suffixes from one of reflect's name records: a byte of flags, the name
// with its length, then a tag and a reference to a package if the flags indicate them. The symbol keeps
// its own name and hash, so two versions of a type stay distinct.
func restoreName(s *definition) {
	length, width := binary.Uvarint(s.data[1:])
	end := 1 + width + int(length)
	name := string(s.data[1+width : end])
	const embedded = 1 << 3
	if strings.HasPrefix(name, "_") && s.data[0]&embedded == 0 {
		return // a generated method: method tables are sorted and matched by these names
	}
	name = symbol.Strip(name)
	data := binary.AppendUvarint([]byte{s.data[0]}, uint64(len(name)))
	data = append(append(data, name...), s.data[end:]...)
	for reloc := s.relocs; len(reloc) > 0; reloc = reloc[relocSize:] {
		byteOrder.PutUint32(reloc, byteOrder.Uint32(reloc)-uint32(len(s.data)-len(data)))
	}
	s.setData(data)
}

// methodBody matches the underscore that distinguishes a method's body from its forwarder.
var methodBody = regexp.MustCompile(`^(main\.[^.]*` + symbol.Mark + `.*?)\._([^.]*` + symbol.Mark + `)`)

// demangleFunctionName returns the name that tracebacks and runtime.FuncForPC give to a function.
func demangleFunctionName(name string) string {
	if strings.Contains(name, "._") {
		name = methodBody.ReplaceAllString(name, "$1.$2")
	}
	return symbol.Strip(name)
}

// RestoreFunctionNames strips the suffixes from the names that tracebacks and runtime.FuncForPC
// give, in place. linked is an ELF plugin from the system linker.
func RestoreFunctionNames(linked []byte) error {
	file, err := elf.NewFile(bytes.NewReader(linked))
	if err != nil {
		return err
	}
	for _, section := range file.Sections {
		if section.Type != elf.SHT_PROGBITS || !strings.HasSuffix(section.Name, ".gopclntab") {
			continue
		}
		const namesOffset, namesEndOffset = 32, 40 // in runtime.pcHeader, with 64-bit pointers
		table := linked[section.Offset:]
		for name := range bytes.SplitSeq(table[byteOrder.Uint64(table[namesOffset:]):byteOrder.Uint64(table[namesEndOffset:])], []byte{0}) {
			if symbol.IsMangled(string(name)) {
				clear(name[copy(name, demangleFunctionName(string(name))):])
			}
		}
	}
	return nil
}
