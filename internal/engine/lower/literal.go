package lower

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/symbol"
)

// A function literal that can outlive its cell has versions, as a function has. Its body calls
// directly, after one check at entry:
//
//	func(x int) int {
//		if isOutdated == 0 {} else { return rt.GetLifted[signature](&slot)(&total, x) }
//		total += square(x)
//		return total
//	}
//
// When a dependency is redefined, the literal is checked again and lambda-lifted: it becomes a
// top-level function whose first parameters are the captured variables, and is stored in the slot.

// LiteralVersion is one version of a function literal.
type LiteralVersion struct {
	*check.Literal
	// Slot is shared by the versions that one closure can run.
	Slot string
	// Symbol is the name of the lifted function. It includes a hash of the dependencies.
	Symbol string
	// Err, if not nil, is the reason why the literal no longer compiles. Literal is then the last valid
	// version, and the lifted function panics.
	Err error
	// Scope is the isolated scope of the cell whose statements contain the literal, or nil.
	Scope *check.IsolatedScope
	// IsInstrumented is true if the code of this version has the hooks of the debugger.
	IsInstrumented bool

	// missedChange, if not nil, is a redefinition since the first version that a closure's own code does not follow.
	missedChange error
	// hasProbes is true in a fuzz variant.
	hasProbes bool
	// generic is the enclosing function if that has type parameters, or nil.
	generic *check.Def
	// ownerName is the name of the enclosing function in tracebacks.
	ownerName string
	// byReference[i] is true if the lifted function takes the address of Captures[i].
	byReference []bool
	// isUntyped[i] is true if the type of Captures[i] is not denotable. The lifted function then takes an untyped pointer, to
	// the variable or to a copy.
	isUntyped []bool
}

// Recheck returns the version of the literal that uses the definitions of ns.
func (v LiteralVersion) Recheck(ns *check.Namespace) *LiteralVersion {
	literal, err := ns.RecheckLiteral(v.Literal)
	v.Err = err
	if err == nil {
		v.missedChange = cmp.Or(v.missedChange, ns.CheckDepsUnchanged(v.Literal))
		v.Literal = literal
	}
	v.assignSymbol()
	return &v
}

// getFlagName returns the name of the variable that the closures of v check; see rt.UnitHost.RegisterOutdatedFlag.
func (v *LiteralVersion) getFlagName() string { return symbol.Name("isOutdated", v.Symbol) }

func (v *LiteralVersion) assignSymbol() {
	parts := []string{v.Slot, fmt.Sprint(v.Err)}
	if v.IsInstrumented && v.CanBeLifted {
		parts = append(parts, "debug")
	}
	parts = append(parts, slices.DeleteFunc(v.ListPackagePaths(), func(path string) bool { return !symbol.IsMangled(path) })...)
	for _, dep := range v.Deps {
		if dep.Key != "" { // Slot includes the local constants
			parts = append(parts, dep.Symbol)
		}
	}
	v.Symbol = symbol.Name(v.ownerName, parts...)
}

func (e *emitter) emitFuncLit(n *ast.FuncLit) {
	defer e.beginCaptures(n)()
	outer := e.emitContext
	sig, _ := e.Info.TypeOf(n).Underlying().(*types.Signature)
	e.emitContext = emitContext{results: sig.Results(), inStoredLiteral: outer.inStoredLiteral}
	wasTransient := e.isTransient
	e.isTransient = e.endsWithTransientCode(n)
	switch {
	case e.isTransient:
	case e.noWrap[n] || e.goOperands[n] == goCallee: // invoked immediately
		e.lateBound = outer.lateBound
	case outer.lateBound || e.goOperands[n] != 0 || e.getFlow(n) != flowLocal:
		e.inStoredLiteral = true
		e.measured.storesFuncs = e.measured.storesFuncs || e.goOperands[n] == 0
		e.measured.startsGoroutines = e.measured.startsGoroutines || e.goOperands[n] != 0
		e.exposeTypeArgs(n)
		// The replacement of a generic literal has only the instances that recordInstance has seen.
		e.lateBound = !e.addVersionCheck(n) || e.generic != nil
	}
	if e.goOperands[n] != 0 && !e.isTransient && !e.lateBound {
		e.lateBound = true
		e.isGoroutineBody = true
	}
	e.markYieldParam(sig)
	e.prepareBody(n.Body, false)
	e.copyNode(n)
	e.emitContext = outer
	e.isTransient = wasTransient
}

// goOperand is the role of a function literal in the start of a goroutine.
type goOperand int

const (
	goCallee goOperand = iota + 1
	// goArgument is an argument of a go statement, or of a library function that starts a goroutine.
	goArgument
)

// isEditablePackage reports whether the package at path may be reloaded.
func isEditablePackage(path string) bool { return !libmodel.IsStandard(path) }

// addVersionCheck adds the entry check to the prologue of node, if it has dependencies. It returns
// false if node cannot be lifted; its check then reports the redefinitions that late binding does not follow.
func (e *emitter) addVersionCheck(node *ast.FuncLit) bool {
	literal := e.ns.NewLiteral(e.TypedSyntax, node, e.listTypeParams(), e.isHoisted, e.hasWitness)
	if !literal.DependsOnDefs() && !slices.ContainsFunc(literal.ListPackagePaths(), isEditablePackage) && !e.mayNeedBreakpoint(node) {
		for _, variable := range literal.Captures {
			e.recordLateBoundUse(variable)
		}
		return literal.CanBeLifted
	}
	version := &LiteralVersion{Literal: literal, Scope: e.scope, IsInstrumented: e.Debug != nil, generic: e.generic, ownerName: symbol.Strip(e.ownerSymbol)}
	if version.ownerName != symbol.BodyName {
		version.ownerName = strings.TrimPrefix(version.ownerName, "_") // the prefix of a method's body
	}
	var signature, args string
	if literal.CanBeLifted {
		signature, args = e.formatLiftedOperands(version)
	}
	var keys []string
	for _, dep := range literal.Deps {
		if dep.Kind != check.Method {
			keys = append(keys, dep.Key)
		}
	}
	version.Slot = symbol.Name("slot", e.Syntax.Name, strconv.Itoa(e.Syntax.Offset(node.Pos())),
		e.ns.EncodeInterface(literal), fmt.Sprint(version.byReference, version.isUntyped, keys))
	if !literal.CanBeLifted { // each version has its own slot, which can hold only an error
		version.assignSymbol()
		version.Slot = symbol.Name("slot", version.Symbol)
	}
	version.assignSymbol()
	e.slots[version.Slot] = true
	e.literals = append(e.literals, version)

	call := fmt.Sprintf("%s.GetLifted[func()](&%s)()", rt, version.Slot)
	if literal.CanBeLifted {
		call = e.formatLiftedCall(version, signature, args, node.Type.Results.NumFields() > 0)
	}
	flag := version.getFlagName()
	if e.isMeasuredCopy() && version.UsesMeasuredFlag() {
		flag = e.getMeasuredFlag()
	}
	position := e.Syntax.Position(node.Body.Lbrace + 1)
	// When the compiler inlines a function, it copies its literals, and inlines no call in the copies. So the check
	// uses only an intrinsic. The compiler lays out the first branch first, so the usual path takes no jump.
	e.prologues[node.Body] += fmt.Sprintf("if %s.LoadUint64(&%s) == 0 {} else { /*line %s:1:1*/%s }; /*line %s:%d:%d*/",
		e.requireImport("sync/atomic"), flag, GeneratedFile, call, position.Filename, position.Line, max(position.Column, 1))
	return literal.CanBeLifted
}

// formatLiftedOperands returns the type of the lifted function of version, and the arguments of its call. It
// sets version.byReference and version.isUntyped.
func (e *emitter) formatLiftedOperands(version *LiteralVersion) (signature, argumentList string) {
	node := version.Node
	mutable := e.findMutableVars(e.findEnclosingItem(node))
	var paramTypes, args []string
	for index, variable := range version.Captures {
		byReference := mutable[variable] || variable.Kind() == types.ResultVar
		version.byReference = append(version.byReference, byReference)
		isDenotable := e.ns.IsDenotableInUnit(variable.Type())
		version.isUntyped = append(version.isUntyped, !isDenotable)
		arg := e.formatLocal(variable)
		if byReference {
			arg = "&" + arg
		} else if !isDenotable {
			arg = rt + ".NewCopy(" + arg + ")"
		}
		switch {
		case (isDenotable && !byReference) || !e.canHideAddress(variable, node):
		case isNumeric(variable.Type()):
			arg = rt + ".HideFromEscapeAnalysis(" + arg + ")"
		default:
			arg = rt + ".HideAddress(" + arg + ")"
		}
		if !isDenotable {
			arg = e.requireImport("unsafe") + ".Pointer(" + arg + ")"
		}
		paramTypes = append(paramTypes, e.formatCaptureType(version, index))
		args = append(args, arg)
	}
	sig, _ := e.Info.TypeOf(node).Underlying().(*types.Signature)
	for i, arg := range e.nameParams(node.Type) {
		param := sig.Params().At(i)
		if _, isFunc := param.Type().Underlying().(*types.Signature); isFunc && isOnlyCalled(e.Info, param, node.Body, nil) {
			arg = rt + ".HideFromEscapeAnalysis(" + arg + ")"
		}
		paramTypes = append(paramTypes, e.formatType(param.Type()))
		args = append(args, arg)
	}
	var resultTypes []string
	for result := range sig.Results().Variables() {
		resultTypes = append(resultTypes, e.formatType(result.Type()))
	}
	signature = fmt.Sprintf("func(%s) (%s)", strings.Join(paramTypes, ", "), strings.Join(resultTypes, ", "))
	if e.generic == nil {
		signature = e.requireAlias(signature)
	}
	return signature, strings.Join(args, ", ")
}

// formatCaptureType returns the type of the parameter of the lifted function of version for Captures[index].
func (e *emitter) formatCaptureType(version *LiteralVersion, index int) string {
	switch {
	case version.isUntyped[index]:
		return e.requireImport("unsafe") + ".Pointer"
	case version.byReference[index]:
		return "*" + e.formatType(version.Captures[index].Type())
	}
	return e.formatType(version.Captures[index].Type())
}

// formatLiftedCall returns the statements that call the function in the slot of version, and return.
func (e *emitter) formatLiftedCall(version *LiteralVersion, signature, args string, hasResults bool) string {
	format := "%s(%s); return"
	if hasResults {
		format = "return %s(%s)"
	}
	lifted := fmt.Sprintf("%s.GetLifted[%s](&%s)", rt, signature, version.Slot)
	if version.generic == nil {
		return fmt.Sprintf(format, lifted, args)
	}
	var typeArgs []string
	for _, name := range version.TypeParams {
		typeArgs = append(typeArgs, e.formatTypeName(name))
	}
	instance := makeTempName("instance", 0)
	return fmt.Sprintf("if %s := %s.Instance(&%s, (*func(%s))(nil), %s); %[1]s != nil { %[6]s }",
		instance, rt, version.Slot, strings.Join(typeArgs, ", "), lifted, fmt.Sprintf(format, instance, args))
}

func isNumeric(typ types.Type) bool {
	basic, ok := typ.Underlying().(*types.Basic)
	return ok && basic.Info()&(types.IsNumeric|types.IsBoolean) != 0
}

// canHideAddress reports whether the lifted function of literal does not retain the address of the captured variable.
func (e *emitter) canHideAddress(variable *types.Var, literal *ast.FuncLit) bool {
	return isCheapToCopy(variable.Type()) && !e.mayLeakAddress(variable, literal)
}

// mayLeakAddress reports whether literal takes the address of variable, which is not an aggregate: explicitly, as a
// receiver, or by capturing it in a nested closure.
func (e *emitter) mayLeakAddress(variable *types.Var, literal *ast.FuncLit) bool {
	for node := range ast.Preorder(literal.Body) {
		switch n := node.(type) {
		case *ast.FuncLit, *ast.GoStmt, *ast.DeferStmt:
			return true
		case *ast.RangeStmt:
			if e.isFuncRange(n) {
				return true
			}
		case *ast.UnaryExpr:
			if n.Op == token.AND && e.findObject(ast.Unparen(n.X)) == variable {
				return true
			}
		case *ast.SelectorExpr:
			if e.findObject(ast.Unparen(n.X)) == variable {
				return true
			}
		}
	}
	return false
}

// nameParams names the blank and unnamed parameters of signature, and returns all names.
func (e *emitter) nameParams(signature *ast.FuncType) (names []string) {
	for _, field := range signature.Params.List {
		if len(field.Names) == 0 {
			name := makeTempName("arg", len(names))
			e.wrappers[field] = [2]string{name + " ", ""}
			names = append(names, name)
		}
		for _, ident := range field.Names {
			name := ident.Name
			if name == "_" {
				name = makeTempName("arg", len(names))
				e.replacements[ident] = name
			}
			names = append(names, name)
		}
	}
	return names
}

// formatLocal returns the expression for a local variable, which a lifted function may have received
// as a parameter.
func (e *emitter) formatLocal(variable types.Object) string {
	if lifted, ok := e.liftedVars[variable]; ok {
		return lifted.expr
	}
	return variable.Name()
}

// liftedVar is a captured variable in a lifted function, or one that a closure reads from its capture list.
type liftedVar struct {
	expr        string
	byReference bool
}

// emitLifted emits version as a top-level function.
func (u *unitBuilder) emitLifted(version *LiteralVersion) fragment {
	e := u.newEmitter(&version.TypedSyntax, version.Symbol)
	node := version.Node
	result := fragment{
		def:          &check.Def{TypedSyntax: version.TypedSyntax, Pos: node.Pos()},
		registration: fmt.Sprintf("host.RegisterFunc(%q, %[1]s)\n", version.Symbol),
	}
	if version.Err != nil {
		result.text = version.formatFailure(version.Symbol, version.Err)
		return result
	}
	if slices.ContainsFunc(version.Captures, func(variable *types.Var) bool { return !e.hasWitness(variable.Type()) }) {
		result.text = version.formatFailure(version.Symbol, errors.New("captures a variable whose type its package no longer exposes"))
		return result
	}
	e.liftedNode = node
	if version.hasProbes {
		e.fuzzProbes = instrument.NewFuzzProbes(version.Info, rt, version.Symbol, version.Syntax.Offset)
	}
	e.scope = version.Scope
	e.generic = version.generic
	e.hoistTypes(node.Body)
	if check.CallsRecover(node.Body) {
		// recover ignores wrapper frames, so it treats this function and the closure as one.
		u.slots[version.Slot] = true
		e.printf("\n//line %s:%d:1\n", e.Syntax.Position(node.Pos()).Filename, symbol.WrapperLine)
	} else {
		e.startLine(node.Pos())
	}
	if e.generic != nil {
		result.registration = e.formatInstances(e.generic, version.Symbol, func(typeArgs []string) string {
			return version.Symbol + formatTypeArgs(typeArgs)
		})
	}
	e.printf("func %s%s(", version.Symbol, e.formatTypeParams(version.TypeParams))
	for i, variable := range version.Captures {
		name := makeTempName("captured", i)
		lifted := liftedVar{name, version.byReference[i]}
		if version.isUntyped[i] {
			lifted.expr = fmt.Sprintf("(*%s.ConvertPointer(%s, %s))", rt, e.findWitness(variable.Type())(), name)
		} else if lifted.byReference {
			lifted.expr = "(*" + name + ")"
		}
		e.liftedVars[variable] = lifted
		e.printf("%s %s, ", name, e.formatCaptureType(version, i))
	}
	e.nameParams(node.Type)
	// The closure passes its variadic parameter as a slice, which has the same calling convention.
	params := node.Type.Params
	e.copyRange(params.Opening+1, node.Body.Pos(), append(listChildren(params), listChildren(node.Type)[1:]...))
	sig, _ := e.Info.TypeOf(node).Underlying().(*types.Signature)
	e.emitContext = emitContext{results: sig.Results(), inStoredLiteral: true}
	e.markYieldParam(sig)
	e.prepareBody(node.Body, false)
	e.setPosition(node.Body.Pos())
	e.emit(node.Body)
	if e.generic != nil && version.missedChange != nil { // a closure whose type arguments have no instance calls this
		name := symbol.Name(version.ownerName, "failure", version.Symbol, version.missedChange.Error())
		e.write(version.formatFailure(name, version.missedChange))
		result.registration += fmt.Sprintf("host.RegisterFunc(%q, %s)\n", version.Symbol, name)
	}
	result.text = e.out.String()
	return result
}

// formatFailure declares a function name that panics with err. It never returns, so it can be called with any signature.
func (v *LiteralVersion) formatFailure(name string, err error) string {
	message := fmt.Sprintf("the function literal at %s %v\nRun its cell again to replace the closure.", v.Syntax.Position(v.Node.Pos()), err)
	return fmt.Sprintf("%sfunc %s() { %s.PanicInvalidMethod(%q) }", generatedDirective, name, rt, message)
}
