package linker

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"
)

// exportTable looks up names in an executable or a shared library as the dynamic linker does.
type exportTable struct{ hashes, symbols, names []byte }

func (p *ArchiveCache) loadExports(path string) (*exportTable, error) {
	if cached := p.exports[path]; cached != nil {
		return cached, nil
	}
	data, err := p.mapFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	getDataAt := func(address uint64) []byte {
		for _, segment := range file.Progs {
			if offset := address - segment.Vaddr; segment.Type == elf.PT_LOAD && offset < segment.Filesz {
				return data[segment.Off+offset:]
			}
		}
		return nil
	}
	tables := map[elf.DynTag][]byte{}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_DYNAMIC {
			for tag := range slices.Chunk(data[segment.Off:][:segment.Filesz], 16) {
				tables[elf.DynTag(byteOrder.Uint64(tag))] = getDataAt(byteOrder.Uint64(tag[8:]))
			}
		}
	}
	if tables[elf.DT_GNU_HASH] == nil {
		return nil, fmt.Errorf("%s has no GNU hash table", path)
	}
	p.exports[path] = &exportTable{tables[elf.DT_GNU_HASH], tables[elf.DT_SYMTAB], tables[elf.DT_STRTAB]}
	return p.exports[path], nil
}

func computeGNUHash(name string) uint32 {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	return hash
}

func (e *exportTable) hasSymbol(name string) bool {
	readWord := func(n uint32) uint32 { return byteOrder.Uint32(e.hashes[4*n:]) }
	buckets := readWord(0)
	firstHashed := readWord(1)
	bucketsOffset := 4 + 2*readWord(2)
	hash := computeGNUHash(name)
	for n := readWord(bucketsOffset + hash%buckets); n != 0; n++ {
		chained := readWord(bucketsOffset + buckets + n - firstHashed)
		if symbol := e.symbols[n*elf.Sym64Size:]; chained|1 == hash|1 && byteOrder.Uint16(symbol[6:]) != uint16(elf.SHN_UNDEF) {
			if text := e.names[byteOrder.Uint32(symbol):]; string(text[:bytes.IndexByte(text, 0)]) == name {
				return true
			}
		}
		if chained&1 != 0 {
			break
		}
	}
	return false
}
