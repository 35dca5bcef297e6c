//go:build linkname

package goruntime

import (
	"bytes"
	"encoding/binary"
	"iter"
	"reflect"
	"runtime"
	"syscall"
	"unsafe"
)

const callOpcode, jumpOpcode, branchLength = 0xe8, 0xe9, 5

func getEntry(fn any) unsafe.Pointer { return reflect.ValueOf(fn).UnsafePointer() }

// writeBranch overwrites the code at address with a call or a jump to the function target. It reports
// false if the system forbids writable code.
func writeBranch(address unsafe.Pointer, opcode byte, target any) bool {
	displacement := uintptr(getEntry(target)) - uintptr(address) - branchLength
	return writeCode(address, binary.LittleEndian.AppendUint32([]byte{opcode}, uint32(displacement)))
}

// writeCode is writeBranch for any instructions.
//
//go:nocheckptr
//go:norace
func writeCode(address unsafe.Pointer, instructions []byte) bool {
	offset := int(uintptr(address)) % syscall.Getpagesize()
	code := unsafe.Slice((*byte)(unsafe.Add(address, -offset)), offset+len(instructions))
	if syscall.Mprotect(code, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC) != nil {
		return false
	}
	recordPatch(address)
	copy(code[offset:], instructions)
	_ = syscall.Mprotect(code, syscall.PROT_READ|syscall.PROT_EXEC) // the code also runs if it stays writable
	return true
}

// scanCalls yields the address and the callee of each direct call in the executable's code between the addresses
// from and to. It does not decode other instructions, so the caller must compare the callee with a known function.
//
//go:nocheckptr
func scanCalls(from, to uintptr) iter.Seq2[unsafe.Pointer, uintptr] {
	text := executableModule.getText()
	start := uintptr(executableModule.text)
	return func(yield func(unsafe.Pointer, uintptr) bool) {
		for code := text[max(from, start)-start : min(to, executableModule.etext)-start]; ; code = code[1:] {
			offset := bytes.IndexByte(code, callOpcode)
			if offset < 0 || offset+branchLength > len(code) {
				return
			}
			code = code[offset:]
			address := unsafe.Pointer(&code[0])
			displacement := int32(binary.LittleEndian.Uint32(code[1:]))
			if !yield(address, uintptr(address)+branchLength+uintptr(displacement)) {
				return
			}
		}
	}
}

// redirectCall makes the first call of the function callee in the function caller call target instead.
func redirectCall(caller, callee, target any) (isFound, isWritten bool) {
	entry := uintptr(getEntry(caller))
	for address, called := range scanCalls(entry, executableModule.etext) {
		if runtime.FuncForPC(uintptr(address)).Entry() != entry {
			break
		}
		if called == uintptr(getEntry(callee)) {
			return true, writeBranch(address, callOpcode, target)
		}
	}
	return false, false
}

//go:linkname panicOnSignal runtime.sigpanic
func panicOnSignal()

//go:linkname canPanic runtime.canpanic
func canPanic() bool

// interceptPollFaults redirects the first call in runtime.sigpanic, that of canpanic, to handleFault.
// The runtime then treats the frame of a canceled poll as it treats that of a nil dereference.
func interceptPollFaults() bool {
	isFound, isWritten := redirectCall(panicOnSignal, canPanic, handleFault)
	if !isFound {
		panic("runtime.sigpanic does not call canpanic")
	}
	return isWritten
}

//go:norace
func handleFault() bool {
	isAllowed := canPanic()
	if g := GetCurrentGoroutine(); isAllowed && g.IsCanceled() && g.state.faultAddress == pollFaultAddress {
		cancelHandler()
	}
	return isAllowed
}
