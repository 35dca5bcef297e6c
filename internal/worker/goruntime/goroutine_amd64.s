#include "textflag.h"

TEXT ·getg(SB), NOSPLIT, $0-8
	MOVQ TLS, CX
	MOVQ 0(CX)(TLS*1), AX
	MOVQ AX, ret+0(FP)
	RET

TEXT ·callAddress(SB), NOSPLIT, $0-8
	MOVQ address+0(FP), AX
	CALL AX
	RET
