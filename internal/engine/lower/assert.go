package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"

	"gotestcell/internal/analysis/check"
)

var assertionVar = makeTempName("assertion", 0)

// emitAssertion emits a call of assert that records its operands for the failure message. It returns
// false, and emits nothing, if call cannot be rewritten.
func (e *emitter) emitAssertion(call *ast.CallExpr) bool {
	condition := call.Args[0]
	if _, isTuple := e.Info.TypeOf(condition).(*types.Tuple); isTuple || e.noWrap[call] {
		return false
	}
	for operand, other := range check.AssertOperands(e.Info, condition) {
		e.instrumentOperand(operand, other)
	}
	e.printf("func() { %s := &%s.Assertion{Source: %q}; %[1]s.Check", assertionVar, rt, e.Syntax.GetText(condition))
	e.copyRange(call.Lparen, call.End(), listChildren(call)[1:])
	e.write(" }()")
	return true
}

// instrumentOperand rewrites operand to record its value. If other is a string constant, that is
// also recorded, for a diff.
func (e *emitter) instrumentOperand(operand, other ast.Expr) {
	text := fmt.Sprintf("%s.RecordOperand(%s, %q, %s)", rt, assertionVar, e.Syntax.GetText(operand), e.formatTypedExpr(operand))
	if value := e.Info.Types[other].Value; value != nil && value.Kind() == constant.String {
		text = fmt.Sprintf("%s.RecordConstant(%s, %q, %s, %s)", rt, assertionVar, e.Syntax.GetText(other), value.ExactString(), text)
	}
	e.replacements[operand] = text
}
