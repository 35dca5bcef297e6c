package instrument

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// maxTracedArrayLength limits the byte arrays that are traced, since a probe copies its operand.
const maxTracedArrayLength = 64

// FuzzProbes selects the probes that guide the fuzzer, for a notebook's function or a file of a local
// package. They count control-flow edges, and report the operands of comparisons.
type FuzzProbes struct {
	// Wrappers maps an expression to the prefix and suffix of its probe.
	Wrappers map[ast.Node][2]string

	info *types.Info
	// runtimeName is the import name of RuntimePath.
	runtimeName string
	// ownerName identifies the source, and getOffset returns a position's offset in it.
	ownerName string
	getOffset func(token.Pos) int
}

// NewFuzzProbes returns the probes of the source ownerName, which imports RuntimePath as runtimeName.
func NewFuzzProbes(info *types.Info, runtimeName, ownerName string, getOffset func(token.Pos) int) *FuzzProbes {
	return &FuzzProbes{Wrappers: map[ast.Node][2]string{}, info: info, runtimeName: runtimeName, ownerName: ownerName, getOffset: getOffset}
}

// VisitNode adds the wrappers of the operands of node, and so must precede their traversal. For a block or
// a case clause, it returns the statement to insert at its start.
func (p *FuzzProbes) VisitNode(node ast.Node) (prologue string) {
	switch n := node.(type) {
	case *ast.BlockStmt:
		if len(n.List) > 0 && !isClause(n.List[0]) {
			return p.formatEdgeProbe(n) + "; "
		}
	case *ast.CaseClause:
		return p.formatEdgeProbe(n) + "; "
	case *ast.IfStmt:
		// The code after a guard clause may start no block, so passing the guard is an edge of its own.
		if n.Else == nil && endsWithJump(n.Body) && p.isPlainBool(n.Cond) {
			p.Wrappers[n.Cond] = [2]string{"(", ") || !" + p.formatEdgeProbe(n)}
		}
	case *ast.SwitchStmt:
		p.traceSwitch(n)
	case *ast.BinaryExpr:
		p.probeBinaryExpr(n)
	case *ast.CallExpr:
		p.probeCall(n)
	case *ast.IndexExpr:
		if typed := p.info.Types[n.X]; typed.IsValue() && check.HasCoreType[*types.Map](typed.Type) {
			p.traceLookup(n.Lbrack, n.X, n.Index)
		}
	}
	return ""
}

func (p *FuzzProbes) probeCall(call *ast.CallExpr) {
	fn, isDeclared := check.FindCallee(p.info, call).(*types.Func)
	switch {
	case !isDeclared && p.isFuncValue(call.Fun):
		p.Wrappers[call.Fun] = [2]string{p.runtimeName + ".RedirectFunc(", ")"}
	case !isDeclared || len(call.Args) < 2:
	case libmodel.StringComparisons.Contains(fn) || libmodel.ValueComparisons.Contains(fn):
		p.traceOperands(call.Lparen, call.Args)
	case libmodel.SliceLookups.Contains(fn) && !p.info.Types[call.Args[0]].IsNil():
		p.traceLookup(call.Lparen, call.Args[0], call.Args[1])
	}
}

// traceLookup wraps both operands of the lookup at pos, of key in the map or slice collection.
func (p *FuzzProbes) traceLookup(pos token.Pos, collection, key ast.Expr) {
	if p.isTraceable(key) {
		wrapper := [2]string{fmt.Sprintf("%s.TraceOperand(%d, ", p.runtimeName, p.computeProbeID(pos)), ")"}
		p.Wrappers[collection] = wrapper
		p.Wrappers[key] = wrapper
	}
}

// endsWithJump reports whether the last statement of block is a return, a break, a continue or a goto.
func endsWithJump(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	switch block.List[len(block.List)-1].(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	}
	return false
}

// isPlainBool reports whether the condition expr can be combined with a probe, which is not of a named type.
func (p *FuzzProbes) isPlainBool(expr ast.Expr) bool {
	typ := p.info.TypeOf(expr)
	return typ != nil && types.Identical(types.Default(typ), types.Typ[types.Bool])
}

// isFuncValue reports whether callee, which is not a declared function, may have been created without probes. It
// excludes the parameter of an iterator, whose inlining a wrapper would prevent.
func (p *FuzzProbes) isFuncValue(callee ast.Expr) bool {
	_, isLiteral := ast.Unparen(callee).(*ast.FuncLit)
	name, isName := callee.(*ast.Ident)
	return p.info.Types[callee].IsValue() && !isLiteral && (!isName || name.Name != "yield")
}

func isClause(stmt ast.Stmt) bool {
	switch stmt.(type) {
	case *ast.CaseClause, *ast.CommClause:
		return true
	}
	return false
}

// computeProbeID returns a 16-bit hash of pos and the owner, so that equal symbols have equal code.
func (p *FuzzProbes) computeProbeID(pos token.Pos) uint16 {
	hash := sha256.Sum256(fmt.Appendln(nil, p.ownerName, p.getOffset(pos)))
	return binary.LittleEndian.Uint16(hash[:])
}

func (p *FuzzProbes) formatEdgeProbe(node ast.Node) string {
	return fmt.Sprintf("%s.CountEdge(%d)", p.runtimeName, p.computeProbeID(node.Pos()))
}

func (p *FuzzProbes) probeBinaryExpr(n *ast.BinaryExpr) {
	typed := p.info.Types[n]
	if typed.Value != nil || typed.Type == nil {
		return
	}
	switch n.Op {
	case token.LAND, token.LOR:
		if p.isPlainBool(n) {
			p.Wrappers[n.Y] = [2]string{"(" + p.formatEdgeProbe(n.Y) + " && ", ")"}
		}
	case token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ:
		p.traceOperands(n.OpPos, []ast.Expr{n.X, n.Y})
	}
}

func (p *FuzzProbes) traceSwitch(n *ast.SwitchStmt) {
	if n.Tag == nil {
		return
	}
	operands := []ast.Expr{n.Tag}
	for _, stmt := range n.Body.List {
		clause, _ := stmt.(*ast.CaseClause)
		operands = append(operands, clause.List...)
	}
	p.traceOperands(n.Pos(), operands)
}

// traceOperands wraps the variable operands of the comparison at pos in rt.TraceOperand. A wrapper would
// change the type of a constant, so the first wrapper receives the constants as extra arguments.
func (p *FuzzProbes) traceOperands(pos token.Pos, operands []ast.Expr) {
	var constants strings.Builder
	for _, operand := range operands {
		if literal := p.formatConstantOperand(p.info.Types[operand]); literal != "" {
			constants.WriteString(", " + literal)
		}
	}
	for _, operand := range operands {
		if p.isTraceable(operand) {
			p.Wrappers[operand] = [2]string{fmt.Sprintf("%s.TraceOperand(%d, ", p.runtimeName, p.computeProbeID(pos)), constants.String() + ")"}
			constants.Reset()
		}
	}
}

// formatConstantOperand returns a constant of a predeclared type, or "" if operand is not a constant
// string or real number.
func (p *FuzzProbes) formatConstantOperand(operand types.TypeAndValue) string {
	if operand.Value == nil {
		return ""
	}
	kind := operand.Value.Kind()
	if basic, isBasic := operand.Type.Underlying().(*types.Basic); isBasic && basic.Info()&types.IsFloat != 0 {
		kind = constant.Float
	} else if isBasic && basic.Info()&types.IsInteger != 0 {
		kind = constant.Int
	}
	switch kind {
	case constant.String:
		return strconv.Quote(constant.StringVal(operand.Value))
	case constant.Int:
		integer := constant.ToInt(operand.Value)
		if _, isExact := constant.Uint64Val(integer); isExact {
			return p.runtimeName + ".Uint64(" + integer.ExactString() + ")"
		}
		if _, isExact := constant.Int64Val(integer); isExact {
			return p.runtimeName + ".Int64(" + integer.ExactString() + ")"
		}
	case constant.Float:
		if value, _ := constant.Float64Val(operand.Value); !math.IsInf(value, 0) {
			return strconv.FormatFloat(value, 'e', -1, 64)
		}
	}
	return ""
}

// isTraceable reports whether operand is a variable that may be a real number, a string, a byte slice or a short
// byte array, and whose type does not depend on its context, as that of 1<<n does.
func (p *FuzzProbes) isTraceable(operand ast.Expr) bool {
	typed := p.info.Types[operand]
	if typed.Value != nil || typed.Type == nil || typed.IsNil() {
		return false
	}
	for node := range ast.Preorder(operand) {
		if shift, ok := node.(*ast.BinaryExpr); ok && (shift.Op == token.SHL || shift.Op == token.SHR) && p.info.Types[shift.X].Value != nil {
			return false
		}
	}
	if basic, ok := typed.Type.Underlying().(*types.Basic); ok {
		return basic.Info()&types.IsOrdered != 0
	}
	if array, ok := typed.Type.Underlying().(*types.Array); ok {
		return array.Len() <= maxTracedArrayLength && types.Identical(array.Elem(), types.Typ[types.Byte])
	}
	_, isTypeParam := types.Unalias(typed.Type).(*types.TypeParam)
	return isTypeParam || types.Identical(typed.Type.Underlying(), types.NewSlice(types.Typ[types.Byte]))
}
