package yaegi

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/libmodel"
)

func (t *translator) translateStatement(stmt ast.Stmt) {
	if stmt == nil {
		return
	}
	t.beginStatement(stmt.Pos())
	switch n := stmt.(type) {
	case *ast.EmptyStmt:
	case *ast.ExprStmt:
		if t.info.Types[n.X].Value == nil {
			t.translateExprList([]ast.Expr{n.X})
		}
	case *ast.AssignStmt:
		if slices.ContainsFunc(n.Lhs, func(target ast.Expr) bool { return libmodel.FindAssignedZone(t.info, target) != nil }) {
			t.rejectf(n.Pos(), "an assignment to a time zone")
		}
		if n.Tok == token.ASSIGN || n.Tok == token.DEFINE {
			t.emitAssignment(n.Lhs, t.translateExprList(n.Rhs))
		} else {
			op := n.Tok - token.ADD_ASSIGN + token.ADD
			byConstant := t.info.Types[n.Rhs[0]].Value != nil
			t.emitCompoundAssignment(n.Lhs[0], n.TokPos, op, t.translateExpr(n.Rhs[0]), byConstant)
		}
	case *ast.IncDecStmt:
		op := map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[n.Tok]
		t.emitCompoundAssignment(n.X, n.TokPos, op, t.bindConstant(constant.MakeInt64(1), t.info.TypeOf(n.X)), true)
	case *ast.DeclStmt:
		t.translateLocalDecl(n)
	case *ast.BlockStmt:
		for _, inner := range n.List {
			t.translateStatement(inner)
		}
	case *ast.IfStmt:
		t.translateStatement(n.Init)
		t.emitBranch("if %s {", t.translateCondition(n.Cond))
		t.translateStatement(n.Body)
		if n.Else != nil {
			t.emitBranch("} else {")
			t.translateStatement(n.Else)
		}
		t.emitBranch("}")
	case *ast.ForStmt:
		t.translateFor(n)
	case *ast.RangeStmt:
		t.translateRange(n)
	case *ast.BranchStmt:
		if n.Label != nil {
			t.rejectf(n.Pos(), "a label")
		}
		t.emit("%s", n.Tok)
	default:
		t.rejectf(n.Pos(), "%s", describeStatement(n))
	}
}

func describeStatement(stmt ast.Stmt) string {
	switch stmt.(type) {
	case *ast.GoStmt:
		return "a go statement"
	case *ast.DeferStmt:
		return "a defer statement"
	case *ast.SwitchStmt, *ast.TypeSwitchStmt:
		return "a switch"
	case *ast.SelectStmt, *ast.SendStmt:
		return "a channel operation"
	case *ast.LabeledStmt:
		return "a label"
	}
	return "a return statement"
}

func (t *translator) translateCondition(expr ast.Expr) value {
	t.beginStatement(expr.Pos())
	v := t.convertExplicitly(t.translateExpr(expr), boolType)
	if v.binding == 0 { // yaegi cannot branch on every kind of operand
		return t.copyValue(v)
	}
	return v
}

func (t *translator) translateLocalDecl(n *ast.DeclStmt) {
	decl, _ := n.Decl.(*ast.GenDecl)
	if decl.Tok == token.TYPE {
		t.rejectf(n.Pos(), "it declares a type")
	}
	for _, spec := range decl.Specs {
		if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR {
			t.beginStatement(spec.Pos())
			t.translateVarSpec(spec.Names, spec.Type, spec.Values)
		}
	}
}

func (t *translator) translateVarSpec(names []*ast.Ident, typ ast.Expr, exprs []ast.Expr) {
	values := t.translateExprList(exprs)
	var targets []ast.Expr
	for _, name := range names {
		targets = append(targets, name)
		if len(exprs) == 0 {
			values = append(values, t.newTemporary(t.info.TypeOf(typ)))
		}
	}
	t.emitAssignment(targets, values)
}

func (t *translator) emitAssignment(targets []ast.Expr, values []value) {
	for i, target := range targets {
		if _, isName := target.(*ast.Ident); len(targets) > 1 && !isName {
			t.rejectf(target.Pos(), "an assignment to several targets that are not all variables")
		}
		if len(targets) > 1 && values[i].text != "" {
			values[i] = t.copyValue(values[i])
		}
	}
	for i, target := range targets {
		if name, ok := ast.Unparen(target).(*ast.Ident); !ok || name.Name != "_" {
			t.emitStore(t.translateTarget(target, false), values[i])
		}
	}
}

func (t *translator) emitCompoundAssignment(target ast.Expr, pos token.Pos, op token.Token, y value, byConstant bool) {
	location := t.translateTarget(target, true)
	x := location
	if t.isMapIndex(target) {
		x = t.copyValue(location)
	}
	t.emitStore(location, t.emitArithmetic(pos, x, op, y, byConstant))
}

func (t *translator) emitStore(location, v value) {
	t.emit("%s = %s", location, t.convertImplicitly(v, location.typ))
	t.recordLength(location, v)
}

// translateTarget translates the left side of an assignment after the right. It rejects the assignment
// if the compiler's order could give a different result.
func (t *translator) translateTarget(expr ast.Expr, read bool) value {
	right := t.orderState
	t.orderState = orderState{}
	var location value
	shared := true
	if t.isMapIndex(expr) {
		index, _ := ast.Unparen(expr).(*ast.IndexExpr)
		m, key := t.translateMapOperands(index)
		typ, _ := m.typ.Underlying().(*types.Map)
		location = value{text: fmt.Sprintf("%s[%s]", m, key), typ: typ.Elem()}
		t.emitPosition(index.Lbrack)
	} else {
		location, shared = t.translateLocation(expr)
	}
	if (right.maxEffect == writes && (t.pending.readShared || (read && shared))) || (right.maxEffect != pure && t.pending.mayPanic && read) ||
		(t.maxEffect != pure && right != (orderState{})) || (t.callCount > 0 && right.maxEffect != pure) {
		t.rejectOrder(expr.Pos())
	}
	t.orderState = right
	return location
}
