package yaegi

import (
	"go/ast"
	"go/constant"
	"go/types"
	"maps"

	"gotestcell/internal/analysis/check"
)

func (t *translator) translateAssertion(n *ast.CallExpr) {
	condition := n.Args[0]
	if isTuple(t.info.TypeOf(condition)) {
		t.rejectf(n.Pos(), "assert of a call's results")
	}
	t.emit("Assert(%s)", t.bindString(t.cell.Syntax.GetText(condition)))
	maps.Insert(t.assertOperands, check.AssertOperands(t.info, condition))
	sig, _ := t.info.TypeOf(n.Fun).(*types.Signature)
	args := t.convertArguments(n, sig, t.translateExprList(n.Args), true)
	t.emitPosition(n.Lparen)
	t.emit("Check(%s)", joinValues(args))
}

func (t *translator) emitAssertOperand(operand, other ast.Expr, v value) {
	t.emit("RecordOperand(%s, %s, false)", t.bindString(t.cell.Syntax.GetText(operand)), t.formatAddress(v))
	if c := t.info.Types[other].Value; c != nil && c.Kind() == constant.String {
		t.emit("RecordOperand(%s, %s, true)", t.bindString(t.cell.Syntax.GetText(other)), t.bindString(constant.StringVal(c)).pointer)
	}
}
