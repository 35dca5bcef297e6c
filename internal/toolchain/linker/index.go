package linker

import "hash/maphash"

// A definitionIndex finds the named symbols of object files. It is a chained hash table that stores no
// names: heads maps the hash of a name to the first index of a linked list in entries.
type definitionIndex struct {
	seed    maphash.Seed
	heads   map[uint32]int32
	entries []definitionEntry
	files   []*objectFile
}

// A definitionEntry has no pointers, so that the garbage collector skips the table.
type definitionEntry struct{ file, index, next int32 }

func newDefinitionIndex() *definitionIndex {
	return &definitionIndex{seed: maphash.MakeSeed(), heads: map[uint32]int32{}, entries: make([]definitionEntry, 1)}
}

func (x *definitionIndex) add(files []*objectFile) {
	for _, f := range files {
		x.files = append(x.files, f)
		for _, block := range []int{blockDefs, blockNamedDefs} {
			end := f.getFirstIndex(block + 1)
			for n := f.getFirstIndex(block); n < end; n++ {
				r := f.readRecord(n)
				if name := f.readString(r[:]); len(name) > 0 && r.abi() != abiStatic && r[kindOffset] < kindFirstDebug {
					hash := uint32(maphash.Bytes(x.seed, name))
					x.entries = append(x.entries, definitionEntry{int32(len(x.files) - 1), int32(n), x.heads[hash]})
					x.heads[hash] = int32(len(x.entries) - 1)
				}
			}
		}
	}
}

// forEach yields every definition of name.
func (x *definitionIndex) forEach(name symbolName, yield func(location, symbolRecord)) {
	for index := x.heads[uint32(maphash.String(x.seed, name.name))]; index != 0; index = x.entries[index].next {
		loc := location{x.files[x.entries[index].file], int(x.entries[index].index)}
		if r := loc.readRecord(); r.abi() == name.abi && string(loc.file.readString(r[:])) == name.name {
			yield(loc, r)
		}
	}
}
