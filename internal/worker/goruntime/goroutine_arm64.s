#include "textflag.h"

TEXT ·getg(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET

TEXT ·callAddress(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	CALL (R0)
	RET
