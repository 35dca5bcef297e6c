package check

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/graph"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/symbol"
)

// encodeType formats typ as input to a hash. encodeRef encodes each reference to a notebook type.
func (r *checker) encodeType(typ types.Type, encodeRef func(*Def) string) string {
	return r.encodeMethodType(typ, nil, encodeRef)
}

// encodeMethodType is encodeType for a type that may refer to methodParams, the type parameters of a
// generic method. Their indexes overlap the receiver's, so they have a different prefix.
func (r *checker) encodeMethodType(typ types.Type, methodParams *types.TypeParamList, encodeRef func(*Def) string) string {
	text, _ := r.ns.FormatType(typ, func(name *types.TypeName) string {
		if param, ok := name.Type().(*types.TypeParam); ok {
			if slices.Contains(slices.Collect(methodParams.TypeParams()), param) {
				return "$method" + strconv.Itoa(param.Index())
			}
			return "$" + strconv.Itoa(param.Index())
		}
		if def := r.ns.LookupTypeDef(name); def != nil {
			return def.Key + "=" + encodeRef(def)
		}
		return encodeRef(r.ns.describeImportedType(name))
	})
	return text
}

func getLayout(def *Def) string { return def.Layout }
func getSymbol(def *Def) string { return def.Symbol }

// assignTypeSymbols sets Layout, CodeHash and Symbol for each type in defs.
func (r *checker) assignTypeSymbols(defs []*Def) {
	defs = slices.DeleteFunc(slices.Clone(defs), func(def *Def) bool { return def.Kind != Type || def.Object == nil })
	assignHashes := func(encode func(*Def, func(*Def) string) string, encodeRef func(*Def) string, setHash func(*Def, string)) {
		for _, group := range graph.Components(defs, func(def *Def) (deps []*Def) {
			encode(def, func(dep *Def) string {
				deps = append(deps, dep)
				return ""
			})
			return deps
		}) {
			graph.Hash(group, func(def *Def) string { return encode(def, encodeRef) }, setHash)
		}
	}
	assignHashes(r.encodeLayout, getLayout, func(def *Def, hash string) { def.Layout = hash })
	assignHashes(r.encodeLayout, getCodeHash, func(def *Def, hash string) { def.CodeHash = hash })
	assignHashes(r.encodeIdentity, getSymbol, func(def *Def, hash string) { def.Symbol = def.Name + symbol.Mark + hash })
}

func (r *checker) encodeLayout(def *Def, encodeRef func(*Def) string) string {
	switch typ := def.Object.Type().(type) {
	case *types.Named:
		return def.Key + r.encodeTypeParams(typ.TypeParams(), nil, encodeRef) + " " + r.encodeType(typ.Underlying(), encodeRef)
	case *types.Alias:
		return def.Key + r.encodeTypeParams(typ.TypeParams(), nil, encodeRef) + " = " + r.encodeType(typ.Rhs(), encodeRef)
	}
	return def.Key
}

func (r *checker) encodeTypeParams(params, methodParams *types.TypeParamList, encodeRef func(*Def) string) (text string) {
	for param := range params.TypeParams() {
		text += "[" + r.encodeMethodType(param.Constraint(), methodParams, encodeRef) + "]"
	}
	return text
}

func (r *checker) encodeIdentity(def *Def, encodeRef func(*Def) string) string {
	var methods []string
	if named, ok := def.Object.Type().(*types.Named); ok {
		for fn := range named.Methods() {
			text := fn.Name() + r.encodeSignature(fn, encodeRef)
			// A directly called method cannot be replaced through a slot, so its source is part of
			// the type's identity.
			if method := r.defs[fn]; method != nil && hasUintptrEscapes(method.FuncDecl()) {
				text += method.Syntax.GetText(method.Node)
			}
			methods = append(methods, text)
		}
	}
	slices.Sort(methods)
	return r.encodeLayout(def, encodeRef) + strings.Join(methods, ";")
}

func (r *checker) encodeSignature(fn *types.Func, encodeRef func(*Def) string) string {
	sig := fn.Signature()
	var methodParams *types.TypeParamList
	if sig.Recv() != nil {
		methodParams = sig.TypeParams()
	}
	text := r.encodeTypeParams(sig.TypeParams(), methodParams, encodeRef) + r.encodeMethodType(sig, methodParams, encodeRef)
	if HasPointerReceiver(fn) {
		return "*" + text
	}
	return text
}

// hasUintptrEscapes reports whether fn has a go:uintptrescapes directive, which applies only to
// direct calls. Such a function has no slot.
func hasUintptrEscapes(fn *ast.FuncDecl) bool {
	return fn.Doc != nil && slices.ContainsFunc(fn.Doc.List, func(c *ast.Comment) bool { return c.Text == "//go:uintptrescapes" })
}

// assignValueSymbol sets Symbol, CodeHash and Deps for a constant or variable, and Storage for a variable.
func (r *checker) assignValueSymbol(def *Def) {
	def.Deps = nil
	typ := def.Object.Type()
	identity := r.encodeType(typ, func(dep *Def) string {
		if dep.Kind != Import {
			def.Deps = sliceset.Add(def.Deps, dep)
		}
		return dep.Symbol
	})
	if constant, ok := def.Object.(*types.Const); ok {
		def.Symbol = symbol.Name(def.Name, identity, constant.Val().ExactString())
		def.CodeHash = symbol.Hash(r.encodeType(typ, getCodeHash), constant.Val().ExactString())
		return
	}
	def.Storage = r.ns.internStorage(symbol.Name(def.Name, def.Key, r.encodeType(typ, getLayout)))
	def.Symbol = symbol.Name(def.Name, def.Storage.ID, identity)
	def.CodeHash = symbol.Hash(def.Storage.ID, r.encodeType(typ, getCodeHash))
}

// assignFuncSymbols sets each function's Slot, and its Symbol and CodeHash, which are hashes of all code
// reachable from it.
func (r *checker) assignFuncSymbols() {
	functions := slices.DeleteFunc(slices.Clone(r.sourceDefs), func(def *Def) bool { return def.FuncDecl() == nil || def.Object == nil })
	for _, group := range graph.Components(functions, func(def *Def) []*Def { return def.Deps }) {
		r.assignCodeHashes(group)
		graph.Hash(group, func(def *Def) string { return hashFunction(def, getSymbol) }, func(def *Def, hash string) {
			def.CodeHash = cmp.Or(def.CodeHash, hash)
			def.Symbol = def.Name + symbol.Mark + hash
			if def.Kind == Method {
				// The body of a method is a second, unexported method.
				def.Symbol = "_" + def.FuncDecl().Name.Name + symbol.Mark + hash
			}
		})
	}
	for _, def := range functions {
		fn, _ := def.Object.(*types.Func)
		if !hasUintptrEscapes(def.FuncDecl()) {
			receiver := ""
			if def.Receiver != nil {
				receiver = def.Receiver.Layout
			}
			def.Slot = symbol.Name("slot", def.Key, receiver, r.encodeSignature(fn, getLayout))
		}
	}
}

func hashFunction(def *Def, encodeRef func(*Def) string) string {
	parts := []string{def.Key, def.Syntax.Name, strconv.Itoa(def.Syntax.Offset(def.Pos))}
	if def.Err != nil {
		parts = append(parts, def.FormatError())
	}
	for _, i := range def.source.imports {
		parts = append(parts, i.name, i.path)
	}
	for _, dep := range def.Deps {
		parts = append(parts, dep.Key, encodeRef(dep))
	}
	return symbol.Hash(parts...)
}
