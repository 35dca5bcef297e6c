package lower

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

func (u *unitBuilder) emitDef(def *check.Def) fragment {
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	var registration strings.Builder
	var methodEntry, definitionEntry string
	switch def.Kind {
	case check.Var:
		e.declareVar(def)
		definitionEntry = fmt.Sprintf("{%q, %q, &%[2]s},\n", def.Storage.ID, def.Symbol)
	case check.Const:
		e.declareConst(def)
	case check.Type:
		e.declareType(def)
		isRegistered := u.reuse.isLarge && u.loaded.types[def.Symbol]
		if named, ok := def.Object.Type().(*types.Named); ok && named.TypeParams().Len() == 0 && !isConstraint(named) && !isRegistered {
			fmt.Fprintf(&registration, "host.RegisterType(%q, (*%[1]s)(nil))\n", def.Symbol)
		}
	default:
		name := u.getCodeName(def)
		if def.Kind == check.Method {
			name = e.requireMethodName(def)
		}
		e.declareFunc(def, name)
		switch {
		case def.IsGeneric() || u.isMeasuredCopy():
		case def.Kind == check.Method && def.Slot != "":
			methodEntry = fmt.Sprintf("{%q, &%s, %q, %s, (*%s).%s, (*%[5]s).%[7]s},\n",
				def.Slot, u.requireSlot(def), def.Symbol, e.formatFuncValue(def, nil), u.requireDef(def.Receiver), def.Object.Name(), name)
		default:
			definitionEntry = fmt.Sprintf("{\"\", %q, %s},\n", def.Symbol, e.formatFuncValue(def, nil))
		}
	}
	return fragment{def: def, text: e.out.String(), registration: registration.String(), methodEntry: methodEntry, definitionEntry: definitionEntry}
}

func isConstraint(typ types.Type) bool {
	iface, ok := typ.Underlying().(*types.Interface)
	return ok && !iface.IsMethodSet()
}

func (e *emitter) declareVar(def *check.Def) {
	typeSource := def.TypeSource
	if typeSource == nil {
		e.printf("%svar %s *%s", generatedDirective, def.Symbol, e.formatType(def.Object.Type()))
		return
	}
	// A unit's package-level initializers are compiled but never executed.
	names := slices.Repeat([]string{"_"}, typeSource.Count)
	names[typeSource.Index] = symbol.Name("witness", def.Symbol)
	e.TypedSyntax = typeSource.TypedSyntax
	e.isTransient = true
	e.printf("%svar %s = %s\nvar %s = %s.Pointer(%s)",
		generatedDirective, strings.Join(names, ", "), e.formatNode(typeSource.Value), def.Symbol, rt, names[typeSource.Index])
}

func (e *emitter) declareConst(def *check.Def) {
	object, _ := def.Object.(*types.Const)
	typ := ""
	kind := object.Val().Kind()
	formatLiteral := func(value constant.Value) string {
		text := value.ExactString()
		if value.Kind() == constant.Float && !strings.Contains(text, "p") { // an integer or a fraction
			text = strings.Replace(text, "/", ".0/", 1) + ".0"
		}
		return "(" + text + ")"
	}
	var value string
	switch kind {
	case constant.Bool, constant.String:
		value = object.Val().ExactString()
	case constant.Complex:
		value = formatLiteral(constant.Real(object.Val())) + "+1i*" + formatLiteral(constant.Imag(object.Val()))
	default:
		value = formatLiteral(object.Val())
	}
	// Adding a zero of the same kind preserves an untyped constant's default type.
	switch basic, _ := object.Type().(*types.Basic); {
	case basic == nil && !e.ns.IsDenotableInUnit(object.Type()):
		value = e.formatZeroConstant(types.Unalias(object.Type())) + value
	case basic == nil || basic.Info()&types.IsUntyped == 0:
		typ = e.formatType(object.Type())
	case basic.Kind() == types.UntypedRune:
		value += `+'\x00'`
	case basic.Kind() == types.UntypedFloat:
		value += "+0.0"
	case basic.Kind() == types.UntypedComplex:
		value += "+0i"
	}
	e.printf("%sconst %s %s = %s", generatedDirective, def.Symbol, typ, value)
}

func (e *emitter) declareType(def *check.Def) {
	spec, _ := def.Node.(*ast.TypeSpec)
	e.replacements[spec.Name] = def.Symbol
	e.deferOpaqueElements(spec)
	e.startLine(spec.Pos())
	e.write("type ")
	e.emit(spec)
	e.declareMethods(def)
}

// formatFuncValue returns def as a function value or method expression. typeArgs are the receiver's
// type arguments, followed by the function's.
func (e *emitter) formatFuncValue(def *check.Def, typeArgs []string) string {
	if def.Kind == check.Func {
		return e.requireDef(def) + formatTypeArgs(typeArgs)
	}
	fn, _ := def.Object.(*types.Func)
	receiverCount := fn.Signature().RecvTypeParams().Len()
	receiver := e.requireDef(def.Receiver) + formatTypeArgs(typeArgs[:receiverCount])
	if check.HasPointerReceiver(fn) {
		receiver = "*" + receiver
	}
	return "(" + receiver + ")." + e.requireMethodName(def) + formatTypeArgs(typeArgs[receiverCount:])
}

func formatTypeArgs(typeArgs []string) string {
	if len(typeArgs) == 0 {
		return ""
	}
	return "[" + strings.Join(typeArgs, ", ") + "]"
}

// requireMethodName adds the method def to the unit, and returns the name of the method that
// contains its body.
func (e *emitter) requireMethodName(def *check.Def) string {
	name := e.requireDef(def)
	if def.Slot != "" {
		return name
	}
	return def.Object.Name()
}

func (e *emitter) declareFunc(def *check.Def, name string) {
	fn := def.FuncDecl()
	e.replacements[fn.Name] = name
	e.lateBound = def.Kind == check.Method && def.Slot == "" // a method without a slot is compiled once per version of its type
	if def.Err == nil {
		if def.IsGeneric() {
			e.generic = def
			e.nameTypeParams(fn)
		}
		e.hoistTypes(fn.Body)
	}
	if fn.Doc != nil {
		for _, comment := range fn.Doc.List {
			if strings.HasPrefix(comment.Text, "//go:") && !strings.HasPrefix(comment.Text, "//go:build") {
				e.write("\n" + comment.Text)
			}
		}
	}
	e.startLine(fn.Pos())
	var signatureNodes []ast.Node
	if fn.Recv != nil {
		signatureNodes = append(signatureNodes, fn.Recv)
	}
	e.copyRange(fn.Pos(), fn.Body.Pos(), append(append(signatureNodes, fn.Name), listChildren(fn.Type)...))
	if def.Err != nil {
		e.printf("{ for { %s.PanicInvalidMethod(%q) } }", rt, def.FormatError())
		return
	}
	sig, _ := def.Object.Type().(*types.Signature)
	e.results = sig.Results()
	if def.HasTestingParam() { // its closures and loops end with the test
		e.beginTransient(fn, sig, nil)
	}
	if checked, ok := e.Info.Defs[fn.Name].(*types.Func); ok { // the body refers to the parameters of this signature
		e.markYieldParam(checked.Signature())
	}
	e.prepareBody(fn.Body, def.Recursive || (def.Object.Exported() && mayDriveLibraryLoop(sig)))
	e.emit(fn.Body)
}

// mayDriveLibraryLoop reports whether sig is that of a method, such as Read, that a library may call until it
// returns an error. That loop has no other check for cancellation.
func mayDriveLibraryLoop(sig *types.Signature) bool {
	results := sig.Results()
	return sig.Recv() != nil && results.Len() > 0 && results.At(results.Len()-1).Type() == types.Universe.Lookup("error").Type()
}

// prepareBody adds the cancellation check if needsPoll is true or body may recurse, and the other prologues.
func (e *emitter) prepareBody(body *ast.BlockStmt, needsPoll bool) {
	if needsPoll {
		e.insertEntryPoll(body, notebookCall)
	} else if e.mayCallBack(body) {
		e.insertEntryPoll(body, libraryCall)
	}
	e.instrumentFunc(body)
	e.loadVarAddresses(body)
	e.prepareExecutionMarks(body)
}
