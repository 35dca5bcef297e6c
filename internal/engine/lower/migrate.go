package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/symbol"
)

// Adding a method creates a new version of a type. The worker migrates the interface values that it
// can reach, but code that outlives its cell still creates and asserts the old version. So that code
// migrates each value that it converts to or from an interface.

// wrapInterfaceConversions wraps the direct children of node that are converted to or from an
// interface type.
func (e *emitter) wrapInterfaceConversions(node ast.Node) {
	check.ForEachConversion(e.Info, node, e.results, func(value ast.Expr, source, target types.Type) {
		e.recordConversion(source, target)
		e.wrapConversion(value, target)
	})
	switch n := node.(type) {
	case *ast.IndexExpr:
		if mapType := check.FindIndexedMap(e.Info, n); mapType != nil {
			e.wrapLocalMapKey(n, mapType.Key())
		}
	case *ast.BinaryExpr:
		if n.Op == token.EQL || n.Op == token.NEQ {
			e.wrapComparison(n.X, n.Y)
			e.wrapComparison(n.Y, n.X)
		}
	case *ast.SwitchStmt:
		for _, value := range listCaseExprs(n.Body) {
			e.wrapComparison(n.Tag, value)
		}
	case *ast.TypeAssertExpr:
		if n.Type != nil {
			e.wrapTypeAssertion(n.X, n.Type)
		}
	case *ast.TypeSwitchStmt:
		for child := range ast.Preorder(n.Assign) {
			if guard, ok := child.(*ast.TypeAssertExpr); ok {
				e.wrapTypeAssertion(guard.X, listCaseExprs(n.Body)...)
				break
			}
		}
	}
}

func listCaseExprs(body *ast.BlockStmt) (cases []ast.Expr) {
	for _, stmt := range body.List {
		clause, _ := stmt.(*ast.CaseClause)
		cases = append(cases, clause.List...)
	}
	return cases
}

func isInterface(typ types.Type) bool {
	_, isParam := types.Unalias(typ).(*types.TypeParam)
	return typ != nil && !isParam && types.IsInterface(typ)
}

func (e *emitter) wrapConversion(value ast.Expr, targetType types.Type) {
	if !isInterface(targetType) || !e.registerMigratableType(e.Info.TypeOf(value)) || !e.lateBound {
		return
	}
	if e.ns.IsGlobalType(targetType) {
		e.wrappers[value] = [2]string{rt + ".MigrateValue[" + e.formatType(targetType) + "](", ")"}
	}
}

// wrapLocalMapKey makes late-bound code find the older versions of an interface key in a local map, which
// migration cannot reach.
func (e *emitter) wrapLocalMapKey(element *ast.IndexExpr, keyType types.Type) {
	variable, isVariable := e.findObject(element.X).(*types.Var)
	if !e.lateBound || !isVariable || e.Uses[variable] != nil || !isInterface(keyType) {
		return
	}
	if e.ns.IsGlobalType(keyType) {
		prefix := fmt.Sprintf("%s.FindMapKey(%s, %s(", rt, e.formatNode(element.X), e.requireAlias(e.formatType(keyType)))
		e.wrappers[element.Index] = [2]string{prefix, "))"}
	}
}

// mayReadOutdatedValues reports whether the current code may read values of old type versions.
// Top-level statements may, from a channel or a library. Their bounded loops are exempt, to avoid
// the overhead.
func (e *emitter) mayReadOutdatedValues() bool {
	return e.lateBound || e.inStoredLiteral || (e.isTopLevel && (e.loopDepth == 0 || e.inUnboundedLoop))
}

// wrapComparison migrates interfaceOperand and the concrete value to the same type version.
func (e *emitter) wrapComparison(interfaceOperand, value ast.Expr) {
	if typ := e.Info.TypeOf(interfaceOperand); isInterface(typ) && e.mayReadOutdatedValues() && e.registerMigratableType(e.Info.TypeOf(value)) {
		e.wrappers[interfaceOperand] = [2]string{rt + ".MigrateValue(", ")"}
		e.wrapConversion(value, typ)
	}
}

func (e *emitter) wrapTypeAssertion(operand ast.Expr, cases ...ast.Expr) {
	var migratable []string
	needsWrapper := false
	mayBeOutdated := e.mayReadOutdatedValues() || e.isLibraryResult(operand)
	for _, expr := range cases {
		typ := e.Info.TypeOf(expr)
		needsWrapper = needsWrapper || isInterface(typ)
		if e.registerMigratableType(typ) && mayBeOutdated {
			needsWrapper = true
			migratable = append(migratable, e.formatType(typ))
		}
	}
	if needsWrapper && mayBeOutdated {
		e.wrappers[operand] = [2]string{rt + ".MigrateForCases(", ", (func(" + strings.Join(migratable, ", ") + "))(nil))"}
	}
}

// isLibraryResult reports whether expr is the result of a library call, whose source migration may not reach.
func (e *emitter) isLibraryResult(expr ast.Expr) bool {
	call, isCall := e.resolveLocal(expr).(*ast.CallExpr)
	return isCall && libmodel.IsLibrary(check.FindCallee(e.Info, call))
}

// emitContextLookup emits a call of rt.LookupContext if call looks up a notebook key in a context. Otherwise it
// emits nothing and returns false.
func (e *emitter) emitContextLookup(call *ast.CallExpr) bool {
	selector, isSelector := call.Fun.(*ast.SelectorExpr)
	if !isSelector || !libmodel.ContextLookups.Contains(check.FindCallee(e.Info, call)) || !isInterface(e.Info.TypeOf(selector.X)) ||
		len(call.Args) != 1 || !e.registerMigratableType(e.Info.TypeOf(call.Args[0])) {
		return false
	}
	e.printf("%s.LookupContext(%s, ", rt, e.formatNode(selector.X))
	e.setPosition(call.Lparen + 1)
	e.copyRange(call.Lparen+1, call.End(), listChildren(call)[1:])
	return true
}

// shareInterner rewrites a call of unique.Make, which has a table for each runtime type, to use one table
// for all versions of a notebook type.
func (e *emitter) shareInterner(call *ast.CallExpr) {
	if !libmodel.Interners.Contains(check.FindCallee(e.Info, call)) {
		return
	}
	typ := check.ListTypeArgs(e.Info, check.FindCalleeIdent(e.Info, call.Fun))[0]
	if _, isParam := types.Unalias(typ).(*types.TypeParam); isParam || e.registerMigratableType(typ) {
		e.replacements[call.Fun] = fmt.Sprintf("%s.ShareInterner(%s.Make[%s])", rt, e.requireImport("unique"), e.formatType(typ))
	}
}

// registerMigratableType reports whether typ is a concrete type that contains a notebook type and is
// denotable in every unit. If so, the unit registers it, so that the worker can migrate its values.
func (u *unitBuilder) registerMigratableType(typ types.Type) bool {
	if _, isTuple := typ.(*types.Tuple); typ == nil || isTuple || types.IsInterface(typ) {
		return false
	}
	if _, isBasic := typ.(*types.Basic); isBasic {
		return false
	}
	// The worker derives pointer types with reflection.
	if pointer, ok := types.Unalias(typ).(*types.Pointer); ok && !types.IsInterface(pointer.Elem()) {
		typ = pointer.Elem()
	}
	key, isGlobal := u.makeInstanceKey([]types.Type{typ})
	if !isGlobal || !strings.Contains(key, symbol.Mark) {
		return false
	}
	if named, ok := types.Unalias(typ).(*types.Named); !ok || named.TypeArgs().Len() > 0 || u.isHoisted(named.Obj()) {
		u.registerCompositeType(key, typ)
	}
	return true
}

func (u *unitBuilder) registerCompositeType(key string, typ types.Type) {
	if !slices.Contains(u.registeredTypes, key) {
		u.registeredTypes = append(u.registeredTypes, key)
		u.compositeTypes[key] = typ
		u.typeRegistrations += fmt.Sprintf("host.RegisterType(%q, (*%s)(nil))\n", key, u.newEmitter(nil, "").formatType(typ))
	}
}

// Migration describes a composite type, such as []T or Stack[int], that has a new version. From and
// To are the names under which the versions are registered with the worker.
type Migration struct {
	From, To string
	Type     types.Type
}

// ListMigrations returns a Migration for each composite type of an earlier unit that has a new
// version in ns.
func (l *Lowerer) ListMigrations(ns *check.Namespace) (migrations []Migration) {
	u := &unitBuilder{Lowerer: l, ns: ns}
	for _, key := range slices.Sorted(maps.Keys(l.compositeTypes)) {
		current := ns.SubstituteTypes(l.compositeTypes[key])
		if next, isGlobal := u.makeInstanceKey([]types.Type{current}); isGlobal && next != key {
			migrations = append(migrations, Migration{From: key, To: next, Type: current})
		}
	}
	return migrations
}
