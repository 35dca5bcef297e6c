//go:build linkname

package goruntime

import (
	"bytes"
	"encoding/binary"
	"syscall"
	"unsafe"
)

// In a plugin, the load of a global word is two instructions, which have the length of one move of a constant:
//
//	MOVQ word@GOT(IP), R15    4c 8b 3d DISPLACEMENT
//	MOVQ (R15), REGISTER      49|4d 8b 00rrr111
const (
	loadPrefix                        = "\x4c\x8b\x3d"
	gotLoadLength, loadLength         = 7, 10
	rexRegisterBit, modRMRegisterBits = 0x04, 0x38
	rexWide, moveConstantOpcode       = 0x48, 0xb8
)

// If the word is zero, and the load is followed by a branch on that, all four instructions become zeroTestNOP:
//
//	TESTQ REGISTER, REGISTER  48|4d 85 11rrrrrr
//	JNE   TARGET              75 DISPLACEMENT
const zeroTestNOP = "\x66\x66\x66\x66\x66\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00"

// FoldLoads replaces each load of a global word in plugin by its current value, if canFold returns true for the
// load's address and the word. No goroutine may have entered plugin. Its code stays writable, so that
// RestoreLoads cannot fail.
//
//go:nocheckptr
func FoldLoads(plugin Module, canFold func(pc uintptr, word unsafe.Pointer) bool) (folded []FoldedLoad) {
	if !CanPatchItabs {
		return nil
	}
	m := (*module)(plugin)
	for _, load := range listLoads(m) {
		if canFold(uintptr(unsafe.Pointer(&load.code[0])), load.Word) {
			folded = append(folded, load)
		}
	}
	if len(folded) == 0 || !makeTextWritable(m) {
		return nil
	}
	for _, load := range folded {
		value := *(*uint64)(load.Word)
		if value == 0 && len(load.code) == len(zeroTestNOP) {
			copy(load.code, zeroTestNOP)
			continue
		}
		registerBank, register := decodeRegister(load.code)
		load.code[0] = rexWide | registerBank
		load.code[1] = moveConstantOpcode | register
		binary.LittleEndian.PutUint64(load.code[2:], value)
	}
	return folded
}

func makeTextWritable(m *module) bool {
	firstPage := getPageStart(m.text)
	pages := unsafe.Slice((*byte)(firstPage), m.etext-uintptr(firstPage))
	return syscall.Mprotect(pages, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC) == nil
}

// decodeRegister returns the high bit and the low three bits of the destination of the load at the start of code.
func decodeRegister(code []byte) (bank, register byte) {
	return (code[gotLoadLength] & rexRegisterBit) >> 2, (code[gotLoadLength+2] & modRMRegisterBits) >> 3
}

// isZeroTest reports whether the load at the start of code is followed by the rest of what zeroTestNOP replaces.
func isZeroTest(code []byte) bool {
	bank, register := decodeRegister(code)
	test := []byte{rexWide | bank<<2 | bank, 0x85, 0xc0 | register<<3 | register, 0x75}
	return len(code) >= len(zeroTestNOP) && bytes.HasPrefix(code[loadLength:], test)
}

// listLoads does not decode the code of m. It checks six bytes of a load, and that the displacement is within m.
//
//go:nocheckptr
func listLoads(m *module) (loads []FoldedLoad) {
	text := segment{m.text, m.etext}.getBytes()
	for {
		index := bytes.Index(text, []byte(loadPrefix))
		if index < 0 || len(text)-index < loadLength {
			return loads
		}
		code := text[index:]
		text = text[index+len(loadPrefix):]
		if code[7]&^rexRegisterBit != 0x49 || code[8] != 0x8b || code[9]&^modRMRegisterBits != 0x07 {
			continue
		}
		if word := m.readGOTEntry(code[:]); word != nil {
			length := loadLength
			if isZeroTest(code) {
				length = len(zeroTestNOP)
			}
			loads = append(loads, FoldedLoad{Word: word, code: code[:length], original: string(code[:length])})
		}
	}
}

// readGOTEntry returns the word that the IP-relative load at the start of code reads, or nil if that is not in
// the data of m.
//
//go:nocheckptr
func (m *module) readGOTEntry(code []byte) unsafe.Pointer {
	address := uintptr(unsafe.Pointer(&code[0])) + gotLoadLength + uintptr(int32(binary.LittleEndian.Uint32(code[len(loadPrefix):])))
	if address < m.etext || address >= m.noptrbss.end || address%8 != 0 {
		return nil
	}
	return *(*unsafe.Pointer)(unsafe.Add(m.text, address-uintptr(m.text)))
}
