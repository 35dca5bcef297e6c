package effects

import (
	"go/ast"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// callExternal applies the model of fn, which is a library function or an interface method, and
// returns the points-to set of its results. If isComplete is false, fn is used as a value and
// receives further arguments later.
func (s *solver) callExternal(site ast.Expr, fn *types.Func, args []argument, isComplete bool) pointsToSet {
	model := libmodel.Lookup(fn)
	s.markPackageState(site, model)
	s.analyzer.observation.addCall(fn, s.timing)
	if model.Arguments >= libmodel.WritesFirst && isComplete {
		return s.callReadOnly(site, model, args)
	}
	receiver := fn.Signature().Recv()
	if isComplete && receiver != nil && len(args) == 1 && slices.Contains(libmodel.FormatMethods, fn.Name()) {
		s.passToFormatter(args[0].typ, args[0].value, libmodel.FormatMethods)
		return union(args[0].value, s.getUnknownMemory())
	}
	if receiver != nil && types.IsInterface(receiver.Type()) {
		s.addDynamicCall(dynamicCall{target: calleeSelector{method: fn.Name()}})
		if !libmodel.IsLibrary(fn) {
			// The implementation is unknown, and may pass its arguments to a library.
			markEscaped(unionValues(args[min(1, len(args)):]), anyHolder)
			return s.callUnknown(site, unionValues(args))
		}
	}
	return s.callMutating(site, model, args)
}

// markPackageState records the access of the call at site to package state and files.
func (s *solver) markPackageState(site ast.Expr, model libmodel.Func) {
	s.summary.files |= s.lookupFileAccess(site, model)
	s.summary.external |= model.Traits & (libmodel.ExternalTraits | libmodel.StartsGoroutines | libmodel.OpensFile)
	for _, state := range model.Reads {
		s.markAccess(s.getLibraryLocation(origin{state: state, isLeaf: true}).asSet(), Read)
		if model.UsesStoredValues {
			s.markAccess(s.getLibraryLocation(origin{state: state}).asSet(), dispatched)
		}
	}
	s.markStateWrites(model)
}

func (s *solver) markStateWrites(model libmodel.Func) {
	for _, state := range model.Writes {
		access := written
		if model.ReachesImports {
			access |= Read | importsReached
		}
		s.markAccess(s.getLibraryLocation(origin{state: state, isLeaf: model.Arguments != libmodel.Escaping}).asSet(), access)
	}
}

func (s *solver) lookupFileAccess(site ast.Expr, model libmodel.Func) libmodel.FileAccess {
	call, ok := site.(*ast.CallExpr)
	if !ok || model.Files == 0 {
		return model.Files
	}
	access, _ := libmodel.LookupFileAccess(s.info, call)
	return access
}

// allocateResult returns the location of the memory that the library call at site allocates.
func (s *solver) allocateResult(site ast.Expr, model libmodel.Func) pointsToSet {
	allocated := s.getLocation(site)
	if model.Has(libmodel.OpensFile) {
		allocated.labels.files = s.lookupFileAccess(site, model) & (libmodel.ReadsFiles | libmodel.WritesFiles)
	}
	return allocated.asSet()
}

// callMutating applies a model that may write all that is reachable from args.
func (s *solver) callMutating(site ast.Expr, model libmodel.Func, args []argument) pointsToSet {
	values := unionValues(args)
	hasPointers := func(arg argument) bool { return len(arg.value) > 0 }
	first := slices.IndexFunc(args, hasPointers)
	canLinkArguments := model.RetainsArguments() && slices.ContainsFunc(args[first+1:], hasPointers)
	defer s.setTiming(s.delayIf(model.Arguments == libmodel.Escaping || canLinkArguments))
	for _, arg := range args {
		s.markLibraryUse(arg)
	}
	var result pointsToSet
	s.visitAsyncIf(model.Has(libmodel.StartsGoroutines) && model.RetainsArguments() && s.analyzer.hasAsyncLibraries(), func() {
		for _, arg := range args {
			s.addCallbacks(arg.typ)
			if model.RetainsArguments() {
				s.recordEscapedCallbacks(arg.typ)
			}
		}
		if model.Arguments == libmodel.Escaping {
			s.addDynamicCall(dynamicCall{target: escapedCallees})
		}
		result = s.clobber(values)
	})

	switch {
	case model.IsWrapper:
		s.linkAliases(aliasKey{site: site}, values).labels.isEscaped = true
		s.markAccess(load(s.getLibraryLocation(origin{}).asSet()), dispatched)
	case model.Arguments == libmodel.Escaping:
		markEscaped(values, model.Writes...)
		owner := origin{}
		if len(model.Writes) > 0 {
			owner.state = model.Writes[0]
		}
		memory := s.getLibraryLocation(owner).targets
		s.markAccess(load(s.getLibraryLocation(origin{}).asSet()), dispatched)
		result = union(result, memory)
	case model.Arguments == libmodel.Confined:
		s.linkAliases(aliasKey{site: site}, values)
	}
	if model.FreshResult || libmodel.IsErrorType(s.info.TypeOf(site)) {
		result = s.getUnknownMemory()
	}
	if model.Has(libmodel.OpensFile) {
		result = union(result, s.allocateResult(site, model))
	}
	return result
}

// callReadOnly applies a ReadOnly or WritesFirst model.
func (s *solver) callReadOnly(site ast.Expr, model libmodel.Func, args []argument) pointsToSet {
	reachable := collectReachable(unionValues(args))
	if model.Arguments == libmodel.WritesFirst && len(args) > 0 {
		s.writeDestination(args[0])
		args = args[1:]
	}
	for _, arg := range args {
		signature, isFunc := getUnderlying(arg.typ).(*types.Signature)
		switch {
		case !isFunc:
			s.passToFormatter(arg.typ, arg.value, model.Methods)
		case !s.isReadOnlyCall(arg.syntax):
			callbackArgs := make([]argument, signature.Params().Len())
			for i := range callbackArgs {
				if HasMutablePointers(signature.Params().At(i).Type()) {
					callbackArgs[i].value = reachable
				}
			}
			s.callFuncValue(site, signature, arg.value, callbackArgs)
		}
	}
	allocated := s.allocateResult(site, model)
	if !model.FreshResult || hasPointerElements(s.info.TypeOf(site)) {
		s.store(allocated, reachable)
	}
	if model.FreshResult {
		return allocated
	}
	return union(allocated, reachable)
}

// writeDestination writes to arg, which is a writer, or a slice or map whose elements are assigned.
func (s *solver) writeDestination(arg argument) {
	switch getUnderlying(arg.typ).(type) {
	case *types.Slice, *types.Map:
		s.markAccess(arg.value, written)
	default:
		if !check.IsTestingType(arg.typ) { // no notebook memory is reachable from a test
			s.markLibraryUse(arg)
			s.addCallbacks(arg.typ)
			s.clobber(arg.value)
		}
	}
}

// markLibraryUse records that a library can call the func values and interfaces that arg contains, and
// use its resources.
func (s *solver) markLibraryUse(arg argument) {
	if mayContainFunc(arg.typ) {
		s.markReachable(arg.value, dispatched)
	}
	if MayContainResource(arg.typ) {
		s.markReachable(arg.value, resourcesUsed)
	}
}

// isReadOnlyCall reports whether expr is a call such as maps.Keys(m), whose model already covers the iterator that it returns.
func (s *solver) isReadOnlyCall(expr ast.Expr) bool {
	call, ok := ast.Unparen(expr).(*ast.CallExpr)
	if !ok {
		return false
	}
	fn, _ := check.FindCallee(s.info, call).(*types.Func)
	return libmodel.Lookup(fn).Arguments >= libmodel.WritesFirst
}

// passToFormatter passes value, of type typ, to a library that reads it and calls any of methods that it has.
func (s *solver) passToFormatter(typ types.Type, value pointsToSet, methods []string) {
	if len(methods) == 0 {
		return
	}
	if libmodel.IsErrorType(typ) {
		methods = libmodel.ErrorMethods
	}
	callsMethod := false
	walkType(typ, func(component types.Type) bool {
		named, _ := component.(*types.Named)
		_, isInterface := component.(*types.Interface)
		for _, method := range methods {
			if isInterface || (named != nil && hasMethod(named, method) && (!libmodel.IsLibrary(named.Obj()) || s.analyzer.isLocalType(named))) {
				target := calleeSelector{method: method}
				if named != nil {
					target.receiver = named.Obj().Name()
				}
				s.addDynamicCall(dynamicCall{target: target, isReadOnly: true})
				callsMethod = true
			} else if named != nil {
				s.markMethodState(named, method)
			}
		}
		return true
	})
	if callsMethod {
		s.markReachable(value, formatted)
	}
}

// markMethodState records that the methods of named that match pattern may write their package's state, if that
// is a third-party package.
func (s *solver) markMethodState(named *types.Named, pattern string) {
	if !s.analyzer.isThirdParty(named.Obj()) {
		return
	}
	for method := range named.Methods() {
		if libmodel.MatchesMethod(pattern, method.Name()) {
			s.markStateWrites(libmodel.Lookup(method))
		}
	}
}

// forEachCallback calls visit with the selectors of all that a library can call through a value of type typ.
func (s *solver) forEachCallback(typ types.Type, visit func(calleeSelector)) {
	// The methods of a non-standard package's types need not have escaped, even in the fields of a local package's structs.
	walkType(typ, func(component types.Type) bool {
		named, isNamed := component.(*types.Named)
		if !isNamed || !libmodel.IsLibrary(named.Obj()) {
			return true
		}
		isLocal := s.analyzer.isLocalType(named)
		if (isLocal || s.analyzer.isThirdParty(named.Obj())) && named.NumMethods() > 0 {
			visit(calleeSelector{receiver: named.Obj().Name()})
		}
		return isLocal || named.TypeArgs().Len() > 0
	})
	walkType(typ, func(component types.Type) bool {
		switch component := component.(type) {
		case *types.Named:
			isLibrary := libmodel.IsLibrary(component.Obj())
			if !isLibrary && component.NumMethods() > 0 {
				visit(calleeSelector{receiver: component.Obj().Name()})
			}
			// A library's struct can hold only callbacks that have escaped.
			if _, isStruct := component.Underlying().(*types.Struct); isStruct && isLibrary && component.TypeArgs().Len() == 0 {
				if mayContainFunc(component) {
					visit(escapedCallees)
				}
				return false
			}
		case *types.Signature:
			for _, selector := range listCallSelectors(component) {
				visit(selector)
			}
		case *types.Interface:
			if component.NumMethods() == 0 {
				visit(anyCallee)
			}
			for method := range component.Methods() {
				visit(calleeSelector{method: method.Name()})
			}
		}
		return true
	})
}

// addCallbacks records that a library can call back through a value of type typ.
func (s *solver) addCallbacks(typ types.Type) {
	s.forEachCallback(typ, func(target calleeSelector) { s.addDynamicCall(dynamicCall{target: target}) })
}

// recordEscapedCallbacks records that a library can retain a value of type typ, and call back through it later.
func (s *solver) recordEscapedCallbacks(typ types.Type) {
	s.forEachCallback(typ, func(target calleeSelector) { s.summary.escapedCallees[target] = true })
}

// recordEscapeInto is recordEscapedCallbacks for value, if it becomes part of a value whose type container is a library's.
func (s *solver) recordEscapeInto(container types.Type, value ast.Expr) {
	if named, ok := types.Unalias(container).(*types.Named); ok && libmodel.IsLibrary(named.Obj()) {
		s.recordEscapedCallbacks(s.info.TypeOf(value))
	}
}
