package rt

// Assertion is one call of the predeclared assert. A failed one is the value of a panic.
type Assertion struct {
	Source  string
	Message []any
	// Operands lists the evaluated operands, in evaluation order.
	Operands []Operand
}

// Operand is an operand of an assertion.
type Operand struct {
	Source string
	Value  any
	// Constant is true if Source is a constant, whose value need not be printed.
	Constant bool
}

// RecordOperand records an operand and returns its value, so that the condition evaluates it only once.
// The functions of an assertion are not inlined, since that would triple the compile time of a small test.
//
//go:noinline
func RecordOperand[T any](a *Assertion, source string, value T) T {
	a.Operands = append(a.Operands, Operand{Source: source, Value: value})
	return value
}

// RecordConstant records the constant that the last operand is compared with.
//
//go:noinline
func RecordConstant[T any](a *Assertion, source string, constant any, operand T) T {
	a.Operands = append(a.Operands, Operand{Source: source, Value: constant, Constant: true})
	return operand
}

// Check panics with a unless ok.
//
//go:noinline
func (a *Assertion) Check(ok bool, message ...any) {
	if !ok {
		a.Message = message
		Host.ReportAssertion(a)
		Debugger.StopOnAssertion(a)
		panic(a)
	}
}

// Assert implements assert where its operands are unavailable: as a function value, or after go or
// defer.
func Assert(ok bool, message ...any) { new(Assertion).Check(ok, message...) }

func (a *Assertion) Error() string { return Host.FormatAssertion(a) }
