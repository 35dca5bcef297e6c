package symbol

// These are offsets in a goroutine's descriptor, which the debugger's hooks access: of its innermost panic, of its id,
// and of the innermost frame of its shadow stack.
const (
	PanicOffset       = 32
	GoroutineIDOffset = 152
	TopFrameOffset    = 312
)
