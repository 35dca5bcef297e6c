package effects

import (
	"go/ast"
	"go/types"
	"maps"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// argument is an evaluated argument. syntax is nil for a receiver and for an element of a tuple.
type argument struct {
	syntax ast.Expr
	typ    types.Type
	value  pointsToSet
}

func unionValues(args []argument) pointsToSet {
	values := pointsToSet{}
	for _, arg := range args {
		maps.Copy(values, arg.value)
	}
	return values
}

// evalCall visits call, which is that of a go statement if isAsync is true, and returns the points-to set of its results.
func (s *solver) evalCall(call *ast.CallExpr, isAsync bool) pointsToSet {
	if !isAsync && s.markAtomicCall(call) {
		return nil
	}
	object := check.FindCallee(s.info, call)
	fn, _ := object.(*types.Func)
	builtin, _ := object.(*types.Builtin)
	var args []argument
	if receiver, ok := s.evalReceiver(call.Fun); ok {
		args = append(args, receiver)
	}
	isReadOnly := libmodel.Lookup(fn).Arguments >= libmodel.WritesFirst
	for _, arg := range call.Args {
		args = append(args, s.evalArgument(arg, isReadOnly)...)
	}
	if s.info.Types[call.Fun].IsType() {
		return s.evalConversion(call, args[0])
	}
	var funcValue pointsToSet
	if literal, ok := ast.Unparen(call.Fun).(*ast.FuncLit); ok {
		funcValue = s.evalClosure(literal)
	} else if fn == nil && builtin == nil {
		funcValue = s.evalExpr(call.Fun)
	}

	if !s.isAsync {
		s.syncCalleeSite = call
	}

	var result pointsToSet
	s.visitAsyncIf(isAsync, func() {
		if s.isAsync {
			s.markReachable(union(funcValue, unionValues(args)), Read)
		}
		signature, _ := s.getUnderlyingOf(call.Fun).(*types.Signature)
		isMethodExpr := s.isSelection(call.Fun, types.MethodExpr)
		switch {
		case builtin != nil:
			result = s.callBuiltin(call, builtin.Name(), args)
		case fn != nil && s.defs[fn] != nil && !isMethodExpr:
			result = s.applySummary(call, s.defs[fn], s.packVariadic(call, signature, args))
		case fn != nil:
			result = s.callByName(call, fn, args, !isMethodExpr)
		default:
			result = s.callFuncValue(call, signature, funcValue, s.packVariadic(call, signature, args))
		}
	})
	return result
}

// isSelection reports whether fun is a selector expression of the given kind.
func (s *solver) isSelection(fun ast.Expr, kind types.SelectionKind) bool {
	selection := s.info.Selections[check.FindCalleeSelector(s.info, fun)]
	return selection != nil && selection.Kind() == kind
}

// evalArgument evaluates expr, which may have several values. If isReadOnly is true, the callee does not retain a func literal.
func (s *solver) evalArgument(expr ast.Expr, isReadOnly bool) []argument {
	typ := s.info.TypeOf(expr)
	if literal, ok := expr.(*ast.FuncLit); ok && isReadOnly {
		return []argument{{expr, typ, s.evalClosure(literal)}}
	}
	value := s.evalExpr(expr)
	tuple, ok := typ.(*types.Tuple)
	if !ok {
		return []argument{{expr, typ, value}}
	}
	var args []argument
	for element := range tuple.Variables() {
		args = append(args, argument{typ: element.Type(), value: value})
	}
	return args
}

// packVariadic replaces the trailing arguments of a variadic call by their slice.
func (s *solver) packVariadic(call *ast.CallExpr, signature *types.Signature, args []argument) []argument {
	if signature == nil || !signature.Variadic() || call.Ellipsis.IsValid() {
		return args
	}
	fixedCount := signature.Params().Len() - 1
	if s.isSelection(call.Fun, types.MethodVal) {
		fixedCount++
	}
	slice := s.getLocation(&call.Rparen).asSet()
	s.store(slice, unionValues(args[fixedCount:]))
	return append(args[:fixedCount:fixedCount], argument{value: slice})
}

func (s *solver) evalConversion(call *ast.CallExpr, operand argument) pointsToSet {
	targetType := s.info.TypeOf(call)
	s.recordEscapeInto(targetType, operand.syntax)
	sourceType, _ := getUnderlying(operand.typ).(*types.Basic)
	_, isToArray := getUnderlying(targetType).(*types.Array)
	switch {
	case sourceType != nil && sourceType.Kind() == types.UnsafePointer && !HasMutablePointers(targetType):
		defer s.setTiming(s.delayIf(true))
		s.markReachable(operand.value, written)
	case isToArray:
		return union(operand.value, load(operand.value))
	}
	return union(operand.value, s.getLocation(call).asSet())
}

func (s *solver) callBuiltin(call *ast.CallExpr, name string, args []argument) pointsToSet {
	allocated := s.getLocation(call).asSet()
	switch name {
	case "len", "cap", "min", "max", "print", "println", "real", "imag", "complex", "Sizeof", "Alignof", "Offsetof":
	case "make", "new":
		s.store(allocated, unionValues(args))
		return allocated
	case "delete", "clear", "close":
		if !s.omittedWrites[call] {
			s.markAccess(args[0].value, written)
		}
	case "append", "copy":
		destination := union(args[0].value, allocated)
		elements := unionValues(args[1:])
		if name == "copy" || call.Ellipsis.IsValid() {
			elements = load(elements)
		}
		s.markAccess(destination, written)
		if hasPointerElements(args[0].typ) {
			s.store(allocated, load(args[0].value))
			s.store(destination, elements)
		}
		return destination
	default: // panic, recover, and the functions of package unsafe
		defer s.setTiming(s.delayIf(true))
		s.markReachable(unionValues(args), written)
		return union(unionValues(args), s.getUnknownMemory())
	}
	return nil
}

// applySummary instantiates the summary of the notebook function def with args. site is the key of the memory that the call allocates.
func (s *solver) applySummary(site any, def *check.Def, args []argument) pointsToSet {
	if !hasBody(def) {
		return nil
	}
	sum := s.analyzer.summarizeFunc(def)
	if !s.isSkippedAccessor(def) {
		s.summary.funcs[def.Symbol] = def
	}
	s.summary.startsGoroutines = s.summary.startsGoroutines || sum.startsGoroutines
	s.summary.files |= sum.files
	s.summary.external |= sum.external
	for call := range sum.dynamicCalls {
		s.addDynamicCall(call)
	}

	allocation := s.getLocation(site)
	allocation.mayHoldClosure = allocation.mayHoldClosure || sum.returnsCallable
	allocated := allocation.asSet()
	s.store(allocated, allocated)
	s.addMarks(allocated, marks{sum.resultAsync, sum.resultAsync})

	// bindOrigin returns the caller's locations for an origin of the callee.
	bindOrigin := func(source origin) pointsToSet {
		var bound pointsToSet
		switch {
		case source.variable != nil:
			bound = s.getVariableLocation(sum.vars[source.variable]).asSet()
		case source.isLibrary:
			bound = s.getLibraryLocation(source).asSet()
		case source.param == resultParam:
			bound = allocated
		case source.param == 0:
			bound = s.getUnknownMemory()
		case source.param <= len(args):
			bound = args[source.param-1].value
		}
		if source.isIndirect {
			return collectReachable(load(bound))
		}
		return bound
	}

	result := union(allocated)
	isAsync := allocation.mayHoldClosure && allocation.marks.async&everWritten != 0
	if isAsync || s.isAsync {
		s.summary.asyncFuncs[def.Symbol] = true
	}
	for source, access := range sum.marks {
		if source.variable != nil && !sum.resultTargets[source] && !sum.resultContents[source] {
			continue // see applyCalleeMarks
		}
		if source == (origin{}) {
			access = marks{}
		}
		if isAsync {
			access.async = access.all
		}
		bound := bindOrigin(source)
		if access.all&everWritten != 0 {
			s.storeUnknown(bound)
		}
		s.addMarks(bound, access)
		if sum.resultTargets[source] {
			maps.Copy(result, bound)
		}
		if sum.resultContents[source] {
			s.store(allocated, bound)
		}
	}
	for index, group := range sum.aliasGroups {
		members := pointsToSet{}
		for _, source := range group.origins {
			maps.Copy(members, bindOrigin(source))
		}
		s.linkAliases(aliasKey{site, index}, members).labels.merge(group.labels)
	}
	return result
}

// callFuncValue calls funcValue. Unless that can only be a literal of the analyzed code, the call is dynamic.
func (s *solver) callFuncValue(site ast.Node, signature *types.Signature, funcValue pointsToSet, args []argument) pointsToSet {
	// A goroutine also sees what later cells store, except in the callee of its go statement.
	seesLaterStores := s.isAsync && site != s.syncCalleeSite
	isResolved := len(funcValue) > 0
	for loc := range funcValue {
		if loc.literal == nil {
			// The indirect location of an unaliased variable holds only what the analyzed code stores there.
			isResolved = isResolved && loc.origin.isIndirect && !loc.isExternal && !seesLaterStores
			continue
		}
		for i, name := range listFieldNames(loc.literal.Type.Params) {
			if name != nil && i < len(args) && HasMutablePointers(s.info.TypeOf(name)) {
				s.store(s.getLocation(s.info.Defs[name]).asSet(), args[i].value)
			}
		}
	}
	if isResolved {
		return load(funcValue)
	}
	for _, target := range listCallSelectors(signature) {
		s.addDynamicCall(dynamicCall{target: target})
	}
	return s.callUnknown(site, union(funcValue, unionValues(args)))
}

// callUnknown passes values to a callee that is resolved only by a query, and returns the points-to set of its results.
func (s *solver) callUnknown(site ast.Node, values pointsToSet) pointsToSet {
	defer s.setTiming(s.delayIf(true))
	s.linkAliases(aliasKey{site: site}, values)
	s.markReachable(values, dispatched|resourcesUsed)
	return s.clobber(values)
}

// clobber records that a callee may write all that is reachable from values, and returns what it may return.
func (s *solver) clobber(values pointsToSet) pointsToSet {
	reachable := collectReachable(values)
	s.markAccess(reachable, written)
	s.storeUnknown(reachable)
	return union(reachable, s.getUnknownMemory())
}

// callByName calls a function or method whose arguments cannot be bound to a summary's parameters.
// If isComplete is false, fn receives further arguments later.
func (s *solver) callByName(site ast.Expr, fn *types.Func, args []argument, isComplete bool) pointsToSet {
	def := s.defs[fn]
	if def == nil {
		return s.callExternal(site, fn, args, isComplete)
	}
	defer s.setTiming(s.delayIf(true))
	s.markReachable(unionValues(args), resourcesUsed)
	result := union(s.clobber(unionValues(args)), s.applySummary(site, def, nil))
	if hasBody(def) && s.analyzer.summarizeFunc(def).hasEscapingParam() {
		markEscaped(union(unionValues(args), s.getLocation(site).asSet()), anyHolder)
	}
	return result
}
