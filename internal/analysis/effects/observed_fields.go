package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"math/bits"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// During FindUnused, a write such as stats.hits++ marks one field of its variable in place of the whole. The
// field must have no pointers and a constant address, so that the write affects neither the data flow nor an alias.

// firstField is the Access of a write to the field with index 0. Each higher bit is that of the next field.
const (
	firstField      Access = 1 << 16
	maxMarkedFields        = 48
)

// markFieldWrite marks the field that contains target, and returns true, if a write of target can be limited to it.
func (s *solver) markFieldWrite(target ast.Expr) bool {
	root, index := s.findPointerFreeField(target)
	if root == nil || index >= maxMarkedFields || s.timing.isSkipped {
		return false
	}
	s.markAccess(s.resolveVariable(root), firstField<<index)
	return true
}

// findPointerFreeField is findField during FindUnused, if expr has no pointers. Otherwise root is nil.
func (s *solver) findPointerFreeField(expr ast.Expr) (root *ast.Ident, index int) {
	if s.analyzer.observation == nil {
		return nil, 0
	}
	root, index = s.findField(expr)
	if root == nil || HasMutablePointers(s.info.TypeOf(expr)) {
		return nil, 0
	}
	return root, index
}

// findField returns the name of a notebook variable and the index of its field, or of its target's, whose memory
// contains expr. root is nil if there is none.
func (s *solver) findField(expr ast.Expr) (root *ast.Ident, index int) {
	switch e := ast.Unparen(expr).(type) {
	case *ast.IndexExpr:
		if _, isArray := s.getUnderlyingOf(e.X).(*types.Array); isArray {
			return s.findField(e.X)
		}
	case *ast.SelectorExpr:
		selection := s.info.Selections[e]
		if selection == nil || len(selection.Index()) > 1 { // an embedded field may be a pointer
			return nil, 0
		}
		_, isPointer := s.getUnderlyingOf(e.X).(*types.Pointer)
		name, isName := ast.Unparen(e.X).(*ast.Ident)
		if !isName && !isPointer {
			return s.findField(e.X)
		}
		def := s.defs[s.info.Uses[name]]
		if def != nil && def.Storage != nil && (!isPointer || s.analyzer.isAssignedOnce(def.Storage)) {
			return name, selection.Index()[0]
		}
	}
	return nil, 0
}

// markAtomicCall visits call, and returns true, if that is an atomic operation that markFieldWrite accepts.
func (s *solver) markAtomicCall(call *ast.CallExpr) bool {
	if s.analyzer.observation == nil || !libmodel.AtomicOperations.Contains(check.FindCallee(s.info, call)) {
		return false
	}
	var target ast.Expr
	if s.isSelection(call.Fun, types.MethodVal) {
		target = check.FindCalleeSelector(s.info, call.Fun).X
	} else if address, isUnary := call.Args[0].(*ast.UnaryExpr); isUnary && address.Op == token.AND {
		target = address.X
	}
	if !s.markFieldWrite(target) {
		return false
	}
	s.evalAddress(target)
	for _, arg := range call.Args {
		s.evalExpr(arg)
	}
	return true
}

// countAssignments adds the variables that the cell with summary sum assigns to a.assignmentCounts.
func (a *Analyzer) countAssignments(sum *summary) {
	for source, access := range sum.marks {
		if source.variable != nil && !source.isIndirect && access.all&written != 0 {
			a.assignmentCounts[source.variable]++
		}
	}
}

// isAssignedOnce reports whether only the cell that declared variable has assigned it.
func (a *Analyzer) isAssignedOnce(variable *check.Storage) bool {
	return a.assignmentCounts[variable] == 1 && !variable.Escapes
}

// addCall records a call of the library function fn by code with timing t. o may be nil.
func (o *observation) addCall(fn *types.Func, t timing) {
	if o != nil && !t.isSkipped && (libmodel.MutexLocks.Contains(fn) || libmodel.LockerUnlocks.Contains(fn)) {
		o.usesMutex = true
	}
}

// addFields records the fields that goroutines write through use, which still has its internal bits. o may be nil.
func (o *observation) addFields(use *Use) {
	if o == nil {
		return
	}
	for fields := uint64(use.Async / firstField); fields != 0; fields &= fields - 1 {
		o.writtenFields[use.Var.Storage] = append(o.writtenFields[use.Var.Storage], bits.TrailingZeros64(fields))
	}
}
