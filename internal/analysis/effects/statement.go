package effects

import (
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

func (s *solver) visitBody(funcType *ast.FuncType, body *ast.BlockStmt) {
	s.analyzer.observation.addFunc(s.summary.syntax, funcType, body)
	for _, name := range listFieldNames(funcType.Results) {
		if name != nil {
			s.store(s.results.asSet(), s.getLocation(s.info.Defs[name]).targets)
		}
	}
	s.visitStmt(body)
}

func (s *solver) visitStmt(stmt ast.Stmt) {
	ast.Inspect(stmt, func(node ast.Node) bool {
		if s.visitIfSkipped(node) {
			return false
		}
		switch n := node.(type) {
		case *ast.AssignStmt:
			s.visitAssignStmt(n)
		case *ast.ValueSpec:
			s.visitDeclaration(n.Names, n.Values)
		case *ast.IncDecStmt:
			if address := s.evalAddress(n.X); !s.omittedWrites[n.X] && !s.markFieldWrite(n.X) {
				s.markAccess(address, written)
			}
		case *ast.ReturnStmt:
			for _, result := range n.Results {
				s.store(s.results.asSet(), s.evalExpr(result))
			}
		case *ast.SendStmt:
			s.visitSendStmt(n)
		case *ast.GoStmt:
			s.evalCall(n.Call, s.isAsyncGoStmt(n))
		case *ast.RangeStmt:
			s.visitRangeStmt(n)
		case *ast.TypeSwitchStmt:
			s.visitTypeSwitch(n)
			return true
		case ast.Expr:
			s.evalExpr(n)
		default:
			return true
		}
		return false
	})
}

func (s *solver) visitAssignStmt(stmt *ast.AssignStmt) {
	if stmt.Tok != token.ASSIGN && stmt.Tok != token.DEFINE {
		s.evalExpr(stmt.Lhs[0])
	}
	for i, target := range stmt.Lhs {
		s.assignExpr(target, stmt.Rhs[min(i, len(stmt.Rhs)-1)])
	}
}

func (s *solver) visitDeclaration(names []*ast.Ident, values []ast.Expr) {
	if len(values) == 0 {
		return
	}
	for i, name := range names {
		s.assignExpr(name, values[min(i, len(values)-1)])
	}
}

// assignExpr assigns source, or one of its results, to target.
func (s *solver) assignExpr(target, source ast.Expr) {
	value := s.evalExpr(source)
	// The results of a call share one points-to set, but the error of a library function is no alias of its other results.
	if call, ok := ast.Unparen(source).(*ast.CallExpr); ok && libmodel.IsErrorType(s.info.TypeOf(target)) {
		if _, isTuple := s.info.TypeOf(call).(*types.Tuple); isTuple && libmodel.IsLibrary(check.FindCallee(s.info, call)) {
			value = s.getUnknownMemory()
		}
	}
	s.isSelfAssigning = s.isSelfAssignment(target, source)
	s.assignValue(target, value)
	s.isSelfAssigning = false
}

func (s *solver) assignValue(target ast.Expr, value pointsToSet) {
	if s.omittedWrites[target] || s.markFieldWrite(target) {
		s.evalAddress(target)
		return
	}
	var address pointsToSet
	switch target := ast.Unparen(target).(type) {
	case nil:
		return
	case *ast.Ident:
		address = s.resolveVariable(target)
	case *ast.SelectorExpr:
		if s.info.Selections[target] == nil {
			address = s.resolveVariable(target.Sel)
		} else {
			address = s.evalAddress(target)
		}
		if libmodel.IsLibrary(s.info.Uses[target.Sel]) {
			s.recordEscapedCallbacks(s.info.TypeOf(target))
		}
	case *ast.IndexExpr:
		address = s.evalAddress(target)
		if _, isSlice := s.getUnderlyingOf(target.X).(*types.Slice); !isSlice {
			s.store(address, s.evalExpr(target.Index))
		}
	default:
		address = s.evalAddress(target)
	}
	s.markAccess(address, written)
	if libmodel.FindAssignedZone(s.info, target) != nil {
		s.markAccess(s.getLibraryLocation(origin{state: "time", isLeaf: true}).asSet(), written)
	}
	if !HasMutablePointers(s.info.TypeOf(target)) {
		return
	}
	switch typ := s.info.TypeOf(target); getUnderlying(typ).(type) {
	case *types.Struct, *types.Array: // the assignment may overwrite the unexported fields of a resource's owner
		if MayContainResource(typ) {
			s.markAccess(address, resourcesUsed)
		}
	}
	s.store(address, value)
	for loc := range address {
		if loc.origin.isLibrary {
			s.recordEscapedCallbacks(s.info.TypeOf(target))
			break
		}
	}
}

// visitSendStmt lets the sent value escape, because a library may receive it. A goroutine of the
// notebook reaches it as an alias of the channel.
func (s *solver) visitSendStmt(stmt *ast.SendStmt) {
	channel := s.evalExpr(stmt.Chan)
	value := s.evalExpr(stmt.Value)
	s.markAccess(channel, written)
	s.store(channel, value)
	markEscaped(value)
	s.recordEscapedCallbacks(s.info.TypeOf(stmt.Value))
}

func (s *solver) visitRangeStmt(stmt *ast.RangeStmt) {
	operand := s.evalExpr(stmt.X)
	elements := load(operand)
	switch typ := s.getUnderlyingOf(stmt.X).(type) {
	case *types.Array:
		elements = operand
	case *types.Chan:
		s.markAccess(operand, written)
	case *types.Signature:
		if s.isReadOnlyCall(stmt.X) {
			elements = collectReachable(operand)
		} else {
			elements = s.callFuncValue(stmt, typ, operand, nil)
		}
	case *types.Interface: // a type parameter
		elements = union(operand, elements)
	}
	s.assignValue(stmt.Key, elements)
	s.assignValue(stmt.Value, elements)
	s.visitStmt(stmt.Body)
}

func (s *solver) visitTypeSwitch(stmt *ast.TypeSwitchStmt) {
	assignment, ok := stmt.Assign.(*ast.AssignStmt)
	if !ok {
		return
	}
	value := s.evalExpr(assignment.Rhs[0])
	for _, clause := range stmt.Body.List {
		if variable := s.info.Implicits[clause]; variable != nil && HasMutablePointers(variable.Type()) {
			s.store(s.getLocation(variable).asSet(), value)
		}
	}
}
