package lower

import (
	"fmt"
	"go/ast"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// Code that can outlive its cell must call the latest version of each function (late binding). So a
// function value is a forwarder, which calls through the function's slot, as is the method that
// interfaces and reflection use. Calls that end with the cell are bound directly to the body.

// ParseVersion returns the version number under which a slot stores the function whose symbol is
// name.
func ParseVersion(name string) uint64 {
	version, _ := strconv.ParseUint(name[len(name)-symbol.HashLen:], 16, 64)
	return version
}

// requireForwarder adds the forwarder of def to the unit, and returns its name.
func (u *unitBuilder) requireForwarder(def *check.Def) string {
	name := symbol.Name(def.Name, "forwarder", u.getCodeName(def))
	u.measured.storesFuncs = true
	u.measured.hasGenericForwarder = u.measured.hasGenericForwarder || def.IsGeneric()
	if !u.forwarded[def] {
		u.forwarded[def] = true
		u.worklist = append(u.worklist, func() fragment { return fragment{def: def, text: u.formatForwarder(def, name)} })
	}
	return name
}

// forwarderHeader is the declaration of a forwarder without its body.
type forwarderHeader struct {
	text             string
	typeParams, args []string
	// returnKeyword is empty if the function has no results.
	returnKeyword string
}

var forwarderReceiver = makeTempName("receiver", 0)

func (u *unitBuilder) formatForwarderHeader(def *check.Def, name string) (header forwarderHeader) {
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	fn := def.FuncDecl()
	header.typeParams = e.nameTypeParams(fn)
	var params, results []string
	for _, field := range fn.Type.Params.List {
		for range max(1, len(field.Names)) {
			arg := makeTempName("arg", len(header.args))
			params = append(params, arg+" "+e.formatNode(field.Type))
			if _, variadic := field.Type.(*ast.Ellipsis); variadic {
				arg += "..."
			}
			header.args = append(header.args, arg)
		}
	}
	if fn.Type.Results != nil {
		for _, field := range fn.Type.Results.List {
			header.returnKeyword = "return "
			results = append(results, slices.Repeat([]string{e.formatNode(field.Type)}, max(1, len(field.Names)))...)
		}
	}
	if fn.Type.TypeParams != nil {
		name += e.formatNode(fn.Type.TypeParams)
	}
	if fn.Recv != nil {
		name = "(" + forwarderReceiver + " " + e.formatNode(fn.Recv.List[0].Type) + ") " + name
	}
	header.text = fmt.Sprintf("\n//line %s:%d:1\nfunc %s(%s) (%s)",
		GeneratedFile, symbol.WrapperLine, name, strings.Join(params, ", "), strings.Join(results, ", "))
	return header
}

func (u *unitBuilder) formatForwarder(def *check.Def, name string) string {
	header := u.formatForwarderHeader(def, name)
	typeParams := header.typeParams
	args := header.args
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	body := e.formatFuncValue(def, typeParams)
	directCall := body + "(" + strings.Join(args, ", ") + ")"
	if fn := def.FuncDecl(); fn.Recv != nil {
		methodParams := typeParams[len(typeParams)-fn.Type.TypeParams.NumFields():]
		directCall = forwarderReceiver + "." + e.requireMethodName(def) + formatTypeArgs(methodParams) + "(" + strings.Join(args, ", ") + ")"
		args = append([]string{forwarderReceiver}, args...)
	}
	current := fmt.Sprintf("%s.Current(&%s, %s)", rt, e.requireSlot(def), body)
	if len(typeParams) > 0 {
		current = fmt.Sprintf("%s.Instance(&%s, (*func(%s))(nil), %s)", rt, def.Slot, strings.Join(typeParams, ", "), body)
	}
	statement := fmt.Sprintf("%s%s(%s)", header.returnKeyword, current, strings.Join(args, ", "))
	if u.isMeasuredCopy() && def.Receiver != nil {
		statement = header.returnKeyword + directCall
	} else if def.Receiver == nil || hasGuardedForwarders(def.Receiver) {
		statement = fmt.Sprintf("if %s { %s%s } else { %s }", u.formatVersionGuard(def), header.returnKeyword, directCall, statement)
	}
	return header.text + " { " + statement + " }"
}

// maxGuardedMethodCount is the largest number of methods of a type whose forwarders try a direct call. That
// saves an indirect call where no itab is patched, but doubles the time to compile the type's methods.
const maxGuardedMethodCount = 16

func hasGuardedForwarders(typ *check.Def) bool { return len(typ.Methods) <= maxGuardedMethodCount }

// listTypeParamIdents returns the type parameters of fn: the receiver's, then the function's.
func listTypeParamIdents(fn *ast.FuncDecl) (idents []*ast.Ident) {
	if fn.Recv != nil {
		for node := range ast.Preorder(fn.Recv.List[0].Type) {
			if ident, ok := node.(*ast.Ident); ok {
				idents = append(idents, ident)
			}
		}
		idents = idents[1:] // skip the receiver's base type
	}
	if fn.Type.TypeParams != nil {
		for _, field := range fn.Type.TypeParams.List {
			idents = append(idents, field.Names...)
		}
	}
	return idents
}

// nameTypeParams names the blank type parameters of fn, and returns all names.
func (e *emitter) nameTypeParams(fn *ast.FuncDecl) []string {
	idents := listTypeParamIdents(fn)
	names := make([]string, len(idents))
	for i, ident := range idents {
		names[i] = ident.Name
		if ident.Name == "_" {
			names[i] = makeTempName("T", i)
		}
		e.replacements[ident] = names[i]
	}
	return names
}
