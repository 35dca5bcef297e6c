//go:build linkname

#include "go_asm.h"
#include "textflag.h"

// handleMark is called by an armed Mark, between two arbitrary instructions of Go code. So it preserves the
// flags, and every register but R15. R14 is the goroutine.
TEXT handleMark<>(SB), NOSPLIT|NOFRAME, $0-0
	PUSHFQ
	PUSHQ AX
	PUSHQ BX
	MOVQ ·exemptLabel(SB), AX
	CMPQ AX, goroutineState_labels(R14)
	JNE  disarm

	MOVQ 24(SP), AX // the return address
	SHRQ $3, AX
	ANDQ $0xfff, AX
	LEAQ ·exemptCounts(SB), BX
	INCW (BX)(AX*2)
	JNE  done

disarm:
	MOVQ 24(SP), AX
	MOVB $const_disarmedOpcode, (const_opcodeIndex-const_markReturnOffset)(AX)

done:
	POPQ BX
	POPQ AX
	POPFQ
	RET

DATA ·markHandler(SB)/8, $handleMark<>(SB)
GLOBL ·markHandler(SB), NOPTR, $8
