package lower

import (
	"context"
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
)

// The compiler devirtualizes a call through an interface whose dynamic type it can infer. In a program, the receiver
// and the arguments can then stay on the stack. In a unit they escape, because the callee is a forwarder.
//
// So code that measures allocations runs from a second unit, the measured copy, whose forwarders call only the
// current version. That unit is generated again for each run. The first one is loaded before it, and so provides all
// method tables and itabs: only devirtualized calls reach the copy's forwarders.
//
// A func value or a goroutine of the copy can outlive the measurement, and must then follow redefinitions. So where a
// unit checks the version of a function or a literal, the copy checks one flag, which any redefinition sets. It then
// calls through the slot, and thus leaves the copy. Only a late-bound call of a method has no such check.

// measuredCopy is the state of a unit that is a measured copy.
type measuredCopy struct {
	// suffix is a part of the names of its functions, or "" in another unit. The compiler numbers closures
	// according to what it inlines, so the units must not share those names.
	suffix string
	// mayDevirtualize is true if the unit converts a value with forwarders to an interface that has methods.
	mayDevirtualize               bool
	storesFuncs, startsGoroutines bool
	// lateBoundMethods is the set of the names of the methods that late-bound code may call, or that a func value is
	// bound to. hasGenericForwarder is true if such code calls a generic function, whose slot may lack the instance.
	lateBoundMethods    map[string]bool
	hasGenericForwarder bool
}

// GetMeasuredSymbol returns the symbol under which a measured copy registers the test function def.
func GetMeasuredSymbol(def *check.Def) string {
	return symbol.Name(symbol.Strip(def.Symbol), "measured", def.Symbol)
}

// LowerMeasured returns the measured copy of job, which is loaded and has either a Cell or test functions in Defs.
// It returns nil if the copy would allocate no less, or if its code could miss a redefinition.
func (l *Lowerer) LowerMeasured(ctx context.Context, job Job) (*Unit, error) {
	roots := job.Defs
	var parts []string
	if job.Cell != nil {
		roots = job.Cell.Deps
		parts = append(parts, job.Cell.Syntax.Name)
	}
	hasForwarders := false
	for _, def := range graph.Reach(roots, func(def *check.Def) []*check.Def { return job.Namespace.FindLatestDef(def).Dependencies() }) {
		def = job.Namespace.FindLatestDef(def)
		hasForwarders = hasForwarders || def.Kind == check.Method
		parts = append(parts, def.Symbol)
	}
	if !hasForwarders {
		return nil, nil
	}
	job.measuredSuffix = symbol.Hash(parts...)
	lowerer := l.Clone()
	lowerer.DisablesReuse = true
	unit, err := lowerer.LowerContext(ctx, job)
	if err != nil {
		return nil, err
	}
	state := unit.measured
	outlivesRun := state.storesFuncs || (state.startsGoroutines && job.Cell != nil) // a test's goroutines are stopped
	hasUncheckedCall := state.hasGenericForwarder || slices.ContainsFunc(unit.Defs, func(def *check.Def) bool {
		return def.Kind == check.Method && def.Slot != "" && state.lateBoundMethods[def.FuncDecl().Name.Name]
	})
	if !state.mayDevirtualize || (outlivesRun && hasUncheckedCall) {
		return nil, nil
	}
	return unit, nil
}

// UsesMeasuredFlag reports whether the closures of v in a measured copy check the copy's flag. The slot of v must
// then hold a lifted function.
func (v *LiteralVersion) UsesMeasuredFlag() bool { return v.CanBeLifted && v.generic == nil }

func (u *unitBuilder) isMeasuredCopy() bool { return u.measured.suffix != "" }

func (u *unitBuilder) getMeasuredFlag() string { return symbol.Name("isOutdated", u.measured.suffix) }

// formatVersionGuard returns the condition under which late-bound code can call this unit's code for def.
func (u *unitBuilder) formatVersionGuard(def *check.Def) string {
	if u.isMeasuredCopy() {
		return fmt.Sprintf("%s.LoadUint64(&%s) == 0", u.requireImport("sync/atomic"), u.getMeasuredFlag())
	}
	return fmt.Sprintf("%s.Is(%d)", u.requireSlot(def), u.GetVersion(def))
}

// formatCurrentFunc returns the expression for the current version of def, whose code in this unit is body.
func (u *unitBuilder) formatCurrentFunc(def *check.Def, body string) string {
	if u.isMeasuredCopy() {
		return fmt.Sprintf("%s.CurrentIfOutdated(&%s, &%s, %s)", rt, u.getMeasuredFlag(), u.requireSlot(def), body)
	}
	return fmt.Sprintf("%s.Current(&%s, %s)", rt, u.requireSlot(def), body)
}

// recordConversion notes a conversion of a value of type source to target. Either may be nil.
func (e *emitter) recordConversion(source, target types.Type) {
	if !e.isMeasuredCopy() || !isInterface(target) || source == nil || isInterface(source) {
		return
	}
	if e.lateBound {
		e.recordLateBoundMethods(target)
	}
	iface, _ := target.Underlying().(*types.Interface)
	for method := range iface.Methods() {
		if concrete, _, _ := types.LookupFieldOrMethod(source, true, method.Pkg(), method.Name()); concrete != nil && concrete.Pkg() == e.ns.Package() {
			e.measured.mayDevirtualize = true
		}
	}
}

// recordLateBoundUse notes that late-bound code refers to object, which may be nil.
func (u *unitBuilder) recordLateBoundUse(object types.Object) {
	switch object := object.(type) {
	case *types.Func:
		if u.isMeasuredCopy() && object.Signature().Recv() != nil && object.Pkg() == u.ns.Package() {
			u.measured.lateBoundMethods[object.Name()] = true
		}
	case *types.Var:
		u.recordLateBoundMethods(object.Type())
	}
}

// recordLateBoundMethods notes the methods of typ, if that is an interface or a type parameter.
func (u *unitBuilder) recordLateBoundMethods(typ types.Type) {
	if iface, ok := typ.Underlying().(*types.Interface); ok && u.isMeasuredCopy() {
		for method := range iface.Methods() {
			u.measured.lateBoundMethods[method.Name()] = true
		}
	}
}

// emitMeasuredFlag declares the flag of a measured copy, and registers that and its test functions.
func (u *unitBuilder) emitMeasuredFlag(job Job) (text, registration string) {
	if !u.isMeasuredCopy() {
		return "", ""
	}
	registration = fmt.Sprintf("host.RegisterMeasuredFlag(&%s)\n", u.getMeasuredFlag())
	for _, def := range job.Defs {
		registration += fmt.Sprintf("host.RegisterFunc(%q, %s)\n", GetMeasuredSymbol(def), u.requireDef(def))
	}
	return fmt.Sprintf("%svar %s uint64\n", generatedDirective, u.getMeasuredFlag()), registration
}

// isCallee reports whether name is the function or the method that a call selects.
func (e *emitter) isCallee(name *ast.Ident) bool {
	parents := e.findFlowGraph(name).parents
	parent := parents[name]
	if _, isSelector := parent.(*ast.SelectorExpr); isSelector {
		parent = parents[parent]
	}
	call, isCall := parent.(*ast.CallExpr)
	return isCall && check.FindCalleeIdent(e.Info, call.Fun) == name
}
