package goruntime

import (
	"runtime"
	"unsafe"
)

// A Mark is the code at the start of a region, once InstallMarks has replaced it. It only loads a constant into a
// scratch register, until Arm changes one byte. It then calls a handler, which reverts that byte unless the
// goroutine has the exempt label. So a mark that is still armed has been passed by no other goroutine.
type Mark struct {
	RegionID uint32
	code     *[markLength]byte
}

// The byte at opcodeIndex selects a move of eight bytes, or a move of one that leaves seven for a call.
const (
	markLength                  = 15
	opcodeIndex                 = 1
	disarmedOpcode, armedOpcode = 0xbf, 0xb7
)

// Arm makes m detect the next goroutine that passes it.
func (m Mark) Arm() { m.code[opcodeIndex] = armedOpcode }

// Disarm has the effect of a goroutine that passes m.
func (m Mark) Disarm() { m.code[opcodeIndex] = disarmedOpcode }

// IsArmed reports whether only exempt goroutines have passed m since Arm.
func (m Mark) IsArmed() bool { return m.code[opcodeIndex] == armedOpcode }

// GetFuncEntry returns the address of the function whose machine code has m.
func (m Mark) GetFuncEntry() uintptr {
	return runtime.FuncForPC(uintptr(unsafe.Pointer(m.code))).Entry()
}

var (
	// exemptLabel is that of the goroutines that do not disarm a mark. It is never nil, the label of none.
	exemptLabel = Label(&noExemptLabel) //nolint:unused // the handler reads it
	// noExemptLabel has an address that is no goroutine's label.
	noExemptLabel byte
	// exemptCounts counts the calls of the handler by exempt goroutines, by a hash of the mark's address. The call
	// that overflows a count disarms its mark, which bounds the cost to a loop.
	exemptCounts [1 << 12]uint16
)

// ExemptFromMarks replaces the exempt label, by none if label is nil.
func ExemptFromMarks(label Label) {
	if label == nil {
		label = Label(&noExemptLabel)
		clear(exemptCounts[:])
	}
	exemptLabel = label
}

// IsInterrupted reports whether a signal has preempted g at an arbitrary instruction. The world must be stopped.
//
//go:norace
func (g Goroutine) IsInterrupted() bool { return g.state.isInterrupted }
