package effects

import (
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

func (s *solver) getUnderlyingOf(expr ast.Expr) types.Type { return getUnderlying(s.info.TypeOf(expr)) }

// evalExpr visits expr, and returns the points-to set of its value. An interface counts as its dynamic value.
func (s *solver) evalExpr(expr ast.Expr) pointsToSet {
	if expr == nil || s.info.Types[expr].IsType() {
		return nil
	}
	if value := s.evalUnfiltered(expr); len(value) > 0 && HasMutablePointers(s.info.TypeOf(expr)) {
		return value
	}
	return nil
}

// evalUnfiltered is evalExpr without the check that the type of expr has pointers.
func (s *solver) evalUnfiltered(expr ast.Expr) pointsToSet {
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return s.evalExpr(e.X)
	case *ast.TypeAssertExpr:
		return s.evalExpr(e.X)
	case *ast.BinaryExpr:
		s.evalExpr(e.X)
		s.evalExpr(e.Y)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return s.evalAddress(e.X)
		}
		channel := s.evalExpr(e.X) // of the other operators, only a receive has a pointer operand
		s.markAccess(channel, written)
		return load(channel)
	case *ast.SliceExpr:
		s.evalExpr(e.Low)
		s.evalExpr(e.High)
		s.evalExpr(e.Max)
		return s.evalElements(e.X)
	case *ast.CompositeLit:
		return s.evalComposite(e)
	case *ast.FuncLit:
		s.recordFuncValue(e)
		return s.evalClosure(e)
	case *ast.CallExpr:
		return s.evalCall(e, false)
	case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.IndexListExpr:
		if name := check.FindCalleeIdent(s.info, e); name != nil {
			if fn, ok := s.info.Uses[name].(*types.Func); ok {
				return s.evalFuncValue(e, name, fn)
			}
		}
		return load(s.evalAddress(e))
	case *ast.StarExpr:
		return load(s.evalAddress(e))
	}
	return nil
}

// evalAddress returns the locations that expr denotes. An expression that is not addressable gets a temporary.
func (s *solver) evalAddress(expr ast.Expr) pointsToSet {
	if root, _ := s.findPointerFreeField(expr); root != nil {
		s.analyzer.observation.fieldRoots[root] = true
	}
	switch e := expr.(type) {
	case *ast.ParenExpr:
		return s.evalAddress(e.X)
	case *ast.StarExpr:
		return s.evalExpr(e.X)
	case *ast.Ident:
		address := s.resolveVariable(e)
		if o := s.analyzer.observation; o != nil && o.fieldRoots[e] {
			return address
		}
		s.markAccess(address, Read)
		// The statement that loaded a local pointer may be skipped.
		if s.isAsync || s.analyzer.observation != nil {
			s.markReachable(address, Read)
		}
		return address
	case *ast.IndexExpr:
		s.evalExpr(e.Index)
		return s.evalElements(e.X)
	case *ast.IndexListExpr:
		return nil
	case *ast.SelectorExpr:
		selection := s.info.Selections[e]
		if selection == nil {
			return s.evalAddress(e.Sel)
		}
		address, _ := s.evalFieldPath(e.X, selection.Index())
		return address
	}
	temporary := s.getLocation([1]ast.Expr{expr}).asSet()
	s.store(temporary, s.evalExpr(expr))
	return temporary
}

// resolveVariable returns the location of the variable that name refers to, or nil if it is no variable.
func (s *solver) resolveVariable(name *ast.Ident) pointsToSet {
	variable, ok := s.info.ObjectOf(name).(*types.Var)
	switch def := s.defs[variable]; {
	case !ok:
		return nil
	case def != nil && def.Storage != nil:
		return s.getVariableLocation(def).asSet()
	case libmodel.IsLibrary(variable) && variable.Parent() == variable.Pkg().Scope():
		model := libmodel.LookupVar(variable)
		if s.analyzer.isThirdParty(variable) {
			s.analyzer.namedPackages[model.State] = true
		}
		return s.getLibraryLocation(origin{state: model.State, isLeaf: model.IsLeaf}).asSet()
	case s.isolatedValue != nil && !isDeclaredIn(variable, s.isolatedValue):
		return s.getUnknownMemory()
	}
	address := s.getLocation(variable).asSet()
	for _, closure := range s.closures {
		if !isDeclaredIn(variable, closure.literal) {
			closure.addAliases(address)
		}
	}
	return address
}

func isDeclaredIn(object types.Object, node ast.Node) bool {
	return node.Pos() <= object.Pos() && object.Pos() < node.End()
}

// evalFieldPath returns the address and type of the field of operand that the indexes in path select.
func (s *solver) evalFieldPath(operand ast.Expr, path []int) (pointsToSet, types.Type) {
	address := s.evalAddress(operand)
	typ := s.info.TypeOf(operand)
	for _, index := range path {
		if pointer, ok := getUnderlying(typ).(*types.Pointer); ok {
			address = load(address)
			typ = pointer.Elem()
		}
		if structType, ok := getUnderlying(typ).(*types.Struct); ok {
			typ = structType.Field(index).Type()
		}
	}
	return address, typ
}

// evalElements returns the locations that hold the elements of an indexed operand.
func (s *solver) evalElements(operand ast.Expr) pointsToSet {
	switch s.getUnderlyingOf(operand).(type) {
	case *types.Array:
		return s.evalAddress(operand)
	case *types.Interface: // a type parameter, which may be an array
		return union(s.evalAddress(operand), s.evalExpr(operand))
	}
	return s.evalExpr(operand)
}

func (s *solver) evalComposite(literal *ast.CompositeLit) pointsToSet {
	typ := s.info.TypeOf(literal)
	pointer, hasElidedAddress := getUnderlying(typ).(*types.Pointer)
	if hasElidedAddress {
		typ = pointer.Elem()
	}
	_, isStruct := getUnderlying(typ).(*types.Struct)
	_, isArray := getUnderlying(typ).(*types.Array)
	allocation := s.getLocation(literal)
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
			if !isStruct {
				s.store(allocation.asSet(), s.evalExpr(pair.Key))
			} else if libmodel.IsLibrary(s.info.Uses[check.FindCalleeIdent(s.info, pair.Key)]) { // it may be promoted from a library's struct
				s.recordEscapedCallbacks(s.info.TypeOf(element))
			}
		}
		if value := s.evalExpr(element); len(value) > 0 {
			s.store(allocation.asSet(), value)
		}
		s.recordEscapeInto(typ, element)
	}
	if (isStruct || isArray) && !hasElidedAddress {
		return union(allocation.targets)
	}
	return allocation.asSet()
}

// recordFuncValue records an expression that creates a func value, which a later cell may call.
func (s *solver) recordFuncValue(value ast.Expr) {
	if !s.seenFuncValues[value] {
		s.seenFuncValues[value] = true
		s.summary.funcValues = append(s.summary.funcValues, value)
	}
}

func (s *solver) evalClosure(literal *ast.FuncLit) pointsToSet {
	closure := s.getLocation(literal)
	closure.literal = literal
	closure.mayHoldClosure = true
	for _, name := range listFieldNames(literal.Type.Params) {
		if name != nil && HasMutablePointers(s.info.TypeOf(name)) {
			// A dynamic call makes its arguments aliases of the closure, so they escape if this placeholder does.
			placeholder := s.getLocation(literal.Type).asSet()
			s.store(placeholder, placeholder)
			closure.addAliases(placeholder)
			s.store(s.getLocation(s.info.Defs[name]).asSet(), union(placeholder, s.getUnknownMemory()))
		}
	}
	defer s.setTiming(s.delayIf(true))
	enclosingResults := s.results
	s.results = closure
	s.closures = append(s.closures, closure)
	s.visitAsyncIf(closure.marks.async != 0, func() { s.visitBody(literal.Type, literal.Body) })
	s.closures = s.closures[:len(s.closures)-1]
	s.results = enclosingResults
	return closure.asSet()
}

// evalFuncValue evaluates expr, which uses fn as a value. That may then be called with any arguments.
func (s *solver) evalFuncValue(expr ast.Expr, name *ast.Ident, fn *types.Func) pointsToSet {
	defer s.setTiming(s.delayIf(true))
	receiver, isBound := s.evalReceiver(expr)
	var args []argument
	if isBound {
		args = []argument{receiver}
	}
	value := s.getLocation(expr).asSet()
	s.store(value, s.callByName(name, fn, args, false))
	s.store(value, receiver.value)
	if s.defs[fn] != nil && fn.Signature().Recv() == nil {
		s.recordFuncValue(name)
	} else {
		s.recordFuncValue(expr)
	}
	return value
}

// evalReceiver evaluates the operand of the method value expr as the method receives it. It returns false for any other expr.
func (s *solver) evalReceiver(expr ast.Expr) (argument, bool) {
	selector := check.FindCalleeSelector(s.info, expr)
	selection := s.info.Selections[selector]
	if selection == nil || selection.Kind() != types.MethodVal {
		return argument{}, false
	}
	path := selection.Index()
	value, typ := s.evalFieldPath(selector.X, path[:len(path)-1])
	if _, ok := typ.Underlying().(*types.Pointer); ok {
		value = load(value)
	}
	method, _ := selection.Obj().(*types.Func)
	receiverType := method.Signature().Recv().Type()
	if _, ok := receiverType.Underlying().(*types.Pointer); !ok {
		value = load(value)
		if !HasMutablePointers(receiverType) {
			value = nil
		}
	}
	return argument{typ: typ, value: value}, true
}
