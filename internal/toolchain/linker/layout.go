package linker

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A section is a contiguous range of a plugin's symbols. The constants are in address order.
type section int

const (
	sectionNone   section = iota
	sectionTables         // the runtime's tables, which have no relocations
	sectionText
	// sectionReadOnly holds types, itabs, constants and funcdata. It is the base of all their offsets.
	sectionReadOnly
	sectionNoPointerData
	sectionData
	sectionBSS
	sectionNoPointerBSS
	sectionCount
)

type sectionLayout struct {
	symbols              []*linkSymbol
	address, size, align uint64
}

func selectSection(record symbolRecord) section {
	switch record[kindOffset] {
	case kindText, kindTextFIPS:
		return sectionText
	case kindReadOnly, kindReadOnlyFIPS:
		return sectionReadOnly
	case kindNoPointerData, kindNoPointerDataFIPS:
		return sectionNoPointerData
	case kindData, kindDataFIPS:
		return sectionData
	case kindBSS:
		return sectionBSS
	case kindNoPointerBSS:
		return sectionNoPointerBSS
	}
	return sectionNone
}

const (
	minFunctionSize = 16
	// defaultAlignment is that of functions, and the largest that data gets by default.
	defaultAlignment = 32
)

// The groups of sectionReadOnly, in order. The runtime iterates over the first two.
const (
	groupTypelink = iota
	groupItab
	groupOther
)

func (s *linkSymbol) getGroup() int {
	switch {
	case s.file == nil:
		return groupOther
	case s.readRecord().isItab():
		return groupItab
	case s.readRecord().hasFlag(flagTypelink):
		return groupTypelink
	}
	return groupOther
}

func (s *linkSymbol) getAlignment() uint64 {
	switch {
	case s.section == sectionText && !s.isImported:
		return max(s.align, defaultAlignment)
	case s.getGroup() != groupOther:
		return pointerSize
	case s.align != 0:
		return s.align
	}
	return min(uint64(1)<<(bits.Len64(s.size|1)-1), defaultAlignment)
}

func alignUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }

// assignOffsets lays out each section.
func (l *linker) assignOffsets() {
	// Package reflect finds a type by binary search on its string.
	type sortKey struct {
		group      int
		typeString string
	}
	keys := make(map[*linkSymbol]sortKey, len(l.emitted))
	for _, s := range l.emitted {
		key := sortKey{group: s.getGroup()}
		if key.group == groupTypelink {
			key.typeString = l.readTypeString(s)
		}
		keys[s] = key
	}
	slices.SortStableFunc(l.emitted, func(a, b *linkSymbol) int {
		return cmp.Or(cmp.Compare(keys[a].group, keys[b].group), cmp.Compare(keys[a].typeString, keys[b].typeString))
	})
	l.sections[sectionReadOnly].size = pointerSize // offset 0 means nil
	for _, s := range l.emitted {
		l.appendToSection(s)
	}
	// The garbage collector scans whole words.
	for _, kind := range []section{sectionData, sectionBSS} {
		l.sections[kind].size = alignUp(l.sections[kind].size, pointerSize)
	}
}

func (l *linker) appendToSection(s *linkSymbol) {
	layout := &l.sections[s.section]
	align := s.getAlignment()
	s.offset = alignUp(layout.size, align)
	if s.section == sectionText && align == defaultAlignment {
		align = cacheLineSize
		s.offset = alignUp(layout.size, align) + chooseLineOffset(s.data)
	}
	layout.size = s.offset + s.size
	layout.align = max(layout.align, align)
	layout.symbols = append(layout.symbols, s)
}

const cacheLineSize = 64

// chooseLineOffset returns the offset of the function code in a cache line. A small function is fastest at 0, unless that
// splits its loops. The assembler keeps jumps off multiples of defaultAlignment, which some processors need, so an offset
// between those must halve the weight.
func chooseLineOffset(code []byte) (bestOffset uint64) {
	bestWeight := math.MaxInt
	for _, offset := range []uint64{0, defaultAlignment, minFunctionSize, defaultAlignment + minFunctionSize} {
		weight := weighSplitLoops(code, offset)
		if offset%defaultAlignment != 0 {
			weight *= 2
		}
		if weight < bestWeight {
			bestOffset = offset
			bestWeight = weight
		}
	}
	return bestOffset
}

// weighSplitLoops estimates the cost of the cache line boundaries within the short loops of code if it starts at offset.
// One can double the time of such a loop. A shorter loop weighs more, since it is probably an inner one. The code
// is not decoded, so an operand may count as a backward jump.
func weighSplitLoops(code []byte, offset uint64) (weight int) {
	const shortJump, conditionalJump, conditionMask = 0xeb, 0x70, 0x0f
	for end := 2; end <= len(code); end++ {
		opcode := code[end-2]
		length := -int(int8(code[end-1]))
		if (opcode != shortJump && opcode&^conditionMask != conditionalJump) || length <= 2 || length > end {
			continue
		}
		boundaryCount := (int(offset)+end-1)/cacheLineSize - (int(offset)+end-length)/cacheLineSize
		weight += boundaryCount * cacheLineSize * cacheLineSize / length
	}
	return weight
}

// getGroupEnd returns the offset in sectionReadOnly at which group ends.
func (l *linker) getGroupEnd(group int) uint64 {
	end := uint64(pointerSize)
	for _, s := range l.sections[sectionReadOnly].symbols {
		if s.getGroup() > group {
			break
		}
		end = alignUp(s.offset+s.size, pointerSize)
	}
	return end
}

func (l *linker) getAddress(s *linkSymbol) uint64 { return l.sections[s.section].address + s.offset }

// newData returns a generated symbol with the contents data.
func newData(kind section, data []byte) *linkSymbol {
	return &linkSymbol{section: kind, data: data, size: uint64(len(data)), align: pointerSize}
}

// appendWord extends the generated symbol s by value.
func (s *linkSymbol) appendWord(value uint64) {
	s.data = byteOrder.AppendUint64(s.data, value)
	s.size += pointerSize
}

// appendPointer extends the generated symbol s by the address of target.
func (s *linkSymbol) appendPointer(target *linkSymbol) {
	s.relocations = append(s.relocations, relocation{offset: s.size, kind: relocAddress, target: target})
	s.appendWord(0)
}

// appendString extends the generated symbol s by a string header.
func (s *linkSymbol) appendString(text string) {
	s.appendPointer(newData(sectionReadOnly, []byte(text)))
	s.appendWord(uint64(len(text)))
}
