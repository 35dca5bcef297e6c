package linker

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// dynamicSymbols is the table of what a shared library imports and exports.
type dynamicSymbols struct {
	list        []dynamicSymbol // the imports first
	importCount int
	index       map[string]uint32 // counted from 1
	names       []byte
}

type dynamicSymbol struct {
	*linkSymbol
	nameOffset uint32
	hash       uint32
}

// add adds s, unless the table has its name.
func (d *dynamicSymbols) add(s *linkSymbol) {
	if d.index[s.dynamicName] != 0 {
		return
	}
	d.list = append(d.list, dynamicSymbol{s, uint32(len(d.names)), computeGNUHash(s.dynamicName)})
	d.index[s.dynamicName] = uint32(len(d.list))
	d.names = append(append(d.names, s.dynamicName...), 0)
	if s.isImported {
		d.importCount++
	}
}

func (d *dynamicSymbols) countBuckets() uint32 { return uint32(len(d.list)-d.importCount)/2 + 1 }

// sort arranges the exports in the order of the hash table's buckets.
func (d *dynamicSymbols) sort() {
	computeRank := func(s dynamicSymbol) int {
		if s.isImported {
			return -1
		}
		return int(s.hash % d.countBuckets())
	}
	slices.SortStableFunc(d.list, func(a, b dynamicSymbol) int { return cmp.Compare(computeRank(a), computeRank(b)) })
	for i, s := range d.list {
		d.index[s.dynamicName] = uint32(i + 1)
	}
}

// encodeHashTable returns the GNU hash section. Its Bloom filter keeps lookups fast with hundreds of
// plugins.
func (d *dynamicSymbols) encodeHashTable() []byte {
	const shift = 6
	exports := d.list[d.importCount:]
	words := 1
	for words*4 < len(exports) {
		words *= 2
	}
	bloom := make([]uint64, words)
	buckets := make([]uint32, d.countBuckets())
	chain := make([]uint32, len(exports))
	for i, s := range exports {
		bloom[int(s.hash/64)%words] |= 1<<(s.hash%64) | 1<<(s.hash>>shift%64)
		bucket := s.hash % d.countBuckets()
		if buckets[bucket] == 0 {
			buckets[bucket] = uint32(d.importCount + i + 1)
		}
		chain[i] = s.hash &^ 1
		if i == len(exports)-1 || exports[i+1].hash%d.countBuckets() != bucket {
			chain[i] |= 1
		}
	}
	return encodeValues([]uint32{d.countBuckets(), uint32(d.importCount + 1), uint32(words), shift}, bloom, buckets, chain)
}

// encodeValues returns the little-endian encoding of values, which must have a fixed size.
func encodeValues(values ...any) []byte {
	var out []byte
	for _, value := range values {
		out, _ = binary.Append(out, byteOrder, value)
	}
	return out
}
