package linker

import (
	"fmt"
	"slices"

	"gotestcell/internal/symbol"
)

// The markers are variables of package rt that represent a part of the goroutine's descriptor on linux/amd64. A local
// package refers only to pollMarker.
const (
	pollMarker        = "gotestcell/internal/rt.pollMarker"
	goroutineIDMarker = "gotestcell/internal/rt.goroutineIDMarker"
	panicMarker       = "gotestcell/internal/rt.panicMarker"
	topMarker         = "gotestcell/internal/rt.topMarker"
)

// markerRewriters has a function for each marker. It rewrites the instructions that start with a reference to the
// marker, and reports whether it recognized them.
var markerRewriters = map[string]func(code []byte) bool{
	pollMarker:        rewritePoll,
	goroutineIDMarker: func(code []byte) bool { return rewriteAddress(code, symbol.GoroutineIDOffset) },
	panicMarker:       func(code []byte) bool { return rewriteAddress(code, symbol.PanicOffset) },
	topMarker:         func(code []byte) bool { return rewriteAddress(code, symbol.TopFrameOffset) },
}

// PrepareRuntime returns the archive of package rt with its markers rewritten. A unit calls their functions where the
// compiler does not inline them. It also applies inlineCosts.
func PrepareRuntime(archive []byte) ([]byte, error) {
	members, err := ReadArchive(archive)
	if err != nil {
		return nil, err
	}
	members[0].Data = setInlineCosts(members[0].Data)
	return editSymbols(WriteArchive(members), func([]*definition) {})
}

// rewriteMarkers applies markerRewriters, and removes the relocations of their variables.
func rewriteMarkers(symbols []*definition) error {
	firstNamed := slices.IndexFunc(symbols, func(s *definition) bool { return s.block >= blockNamedDefs })
	for index, marker := range symbols {
		if rewrite := markerRewriters[marker.name]; rewrite != nil {
			if err := rewriteReferences(symbols, uint64(index-firstNamed)<<32|spaceNamed, rewrite); err != nil {
				return fmt.Errorf("%w, at a reference to %s", err, marker.name)
			}
		}
	}
	return nil
}

func rewriteReferences(symbols []*definition, markerRef uint64, rewrite func(code []byte) bool) error {
	for _, s := range symbols {
		if s.name == "" { // the debugging information of the variable
			continue
		}
		var offsets []int
		s.relocs = filterEntries(s.relocs, relocSize, func(reloc []byte) bool {
			isMarker := byteOrder.Uint64(reloc[relocSize-8:]) == markerRef
			if isMarker {
				offsets = append(offsets, int(byteOrder.Uint32(reloc))-3) // the displacement follows the opcode
			}
			return !isMarker
		})
		if len(offsets) > 0 {
			s.data = slices.Clone(s.data)
		}
		for _, offset := range offsets {
			if !rewrite(s.data[offset:]) {
				return fmt.Errorf("%w (unknown instructions in %s)", ErrFormat, s.name)
			}
		}
	}
	return nil
}

// These bits of an instruction's REX prefix and ModRM byte select its register operand.
const rexRegisterBit, modRMRegisterBits = 0x04, 0x38

// rewritePoll replaces MOVQ marker@GOT(IP), R15; MOVL 4(R15), REGISTER by symbol.PollCode, which has the same length.
func rewritePoll(code []byte) bool {
	isMarkerLoad := len(code) >= len(symbol.PollCode) && string(code[:3]) == "\x4c\x8b\x3d" &&
		code[7]&^rexRegisterBit == 0x41 && code[8] == 0x8b && code[9]&^modRMRegisterBits == 0x47 && code[10] == 4
	if isMarkerLoad {
		copy(code, symbol.PollCode)
	}
	return isMarkerLoad
}

// rewriteAddress replaces MOVQ marker@GOT(IP), REGISTER by LEAQ offset(R14), REGISTER.
func rewriteAddress(code []byte, offset uint32) bool {
	isAddressLoad := code[0]&^rexRegisterBit == 0x48 && code[1] == 0x8b && code[2]&^modRMRegisterBits == 0x05
	if isAddressLoad {
		copy(code, byteOrder.AppendUint32([]byte{0x49 | code[0]&rexRegisterBit, 0x8d, 0x86 | code[2]&modRMRegisterBits}, offset))
	}
	return isAddressLoad
}

// filterEntries keeps some of the entries of a table, in place.
func filterEntries(table []byte, size int, keep func(entry []byte) bool) []byte {
	retained := table[:0]
	for entry := range slices.Chunk(table, size) {
		if keep(entry) {
			retained = append(retained, entry...)
		}
	}
	return retained
}
