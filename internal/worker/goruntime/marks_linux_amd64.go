//go:build linkname

package goruntime

import (
	"bytes"
	"encoding/binary"
	"math"
	"unsafe"
)

// The compiler's code for a mark, and the two readings of its replacement:
//
//	MOVQ table@GOT(IP), R15    4c 8b 3d DISPLACEMENT
//	MOVB $1, ID(R15)           41 c6 87 ID 01
//
//	MOVQ $junk, R15            49 bf 00 ff 14 25 ADDRESS
//	NOP                        0f 1f 44 00 00
//
//	MOVB $0, R15               49 b7 00
//	CALL *markHandler          ff 14 25 ADDRESS
//	NOP                        0f 1f 44 00 00
//
// A goroutine that stops between two instructions can resume in either.
const (
	markStorePrefix = "\x41\xc6\x87"
	markCallPrefix  = "\x49\xbf\x00\xff\x14\x25"
	markPadding     = "\x0f\x1f\x44\x00\x00"
	// markReturnOffset is that of the handler's return address.
	markReturnOffset = markLength - len(markPadding) //nolint:unused // the handler reads it
)

// markHandler is the address of the handler in marks_linux_amd64.s.
var markHandler uintptr

// InstallMarks replaces each store to table in plugin by a disarmed mark. isComplete is false if a store may remain.
// No goroutine may have entered plugin.
//
//go:nocheckptr
func InstallMarks(plugin Module, table unsafe.Pointer) (marks []Mark, isComplete bool) {
	handlerAddress := uintptr(unsafe.Pointer(&markHandler))
	if !CanPatchItabs || handlerAddress > math.MaxInt32 {
		return nil, false
	}
	m := (*module)(plugin)
	const loadOpcode, modRMRelative = 0x8b, 0x05
	text := segment{m.text, m.etext}.getBytes()
	for len(text) >= gotLoadLength {
		index := bytes.IndexByte(text[1:], loadOpcode) // it follows a prefix
		if index < 0 || len(text)-index < gotLoadLength {
			break
		}
		code := text[index:]
		text = code[1:]
		if code[0]&^rexRegisterBit != rexWide || code[2]&^modRMRegisterBits != modRMRelative || m.readGOTEntry(code) != table {
			continue
		}
		if len(code) < markLength || string(code[:3]) != loadPrefix || string(code[gotLoadLength:][:3]) != markStorePrefix {
			return nil, false
		}
		regionID := binary.LittleEndian.Uint32(code[gotLoadLength+len(markStorePrefix):])
		marks = append(marks, Mark{regionID, (*[markLength]byte)(code)})
	}
	if len(marks) > 0 && !makeTextWritable(m) {
		return nil, false
	}
	replacement := append(binary.LittleEndian.AppendUint32([]byte(markCallPrefix), uint32(handlerAddress)), markPadding...)
	for _, mark := range marks {
		*mark.code = [markLength]byte(replacement)
	}
	return marks, true
}
