package rt

// These are the functions of package fmt, which the worker assigns. A cell's top-level statements call
// them here, where they cannot be inlined: their bodies would make the compiler read most of package os.
var (
	Print, Println func(operands ...any) (int, error)
	Printf         func(format string, operands ...any) (int, error)
)
