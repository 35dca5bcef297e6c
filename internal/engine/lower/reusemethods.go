package lower

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// A type's method table refers to a forwarder for each method, and a forwarder calls through a slot that all
// versions of the type share. So if the slot holds the method's current code, a unit reuses a loaded forwarder.
// It compiles the body only if it calls that directly, and declares the method only if the compiler's type check
// may need it. The linker adds the undeclared methods to the table of a type that is not loaded yet.

// reusedType is a type of the unit that has reusable methods.
type reusedType struct {
	def *check.Def
	// undeclared are the reusable methods that the unit does not declare so far. declared have no body.
	undeclared, declared []*check.Def
	// hasDeclaration is true if the unit declares a reusable method, with or without its body.
	hasDeclaration bool
}

// declareMethods adds the methods of the type def to the unit, except those that it can reuse.
func (e *emitter) declareMethods(def *check.Def) {
	canReuse := e.reuse.isEnabled && !hasGuardedForwarders(def) && !e.loaded.unreusableTypes[def.Name]
	canReuse = canReuse || (e.reuse.isLarge && !isGenericType(def))
	var reusable []*check.Def
	for _, method := range def.Methods {
		if canReuse && e.canReuseMethod(method) {
			reusable = append(reusable, method)
		} else {
			e.write(e.compileMethod(method))
		}
	}
	// The instances of a generic type are recorded for later units.
	if reusable != nil || (canReuse && isGenericType(def)) {
		e.reuse.types = append(e.reuse.types, &reusedType{def: def, undeclared: reusable})
	}
}

// compileMethod adds the body of method to the unit, and returns its forwarder, if it has one.
func (u *unitBuilder) compileMethod(method *check.Def) string {
	u.requireDef(method)
	if method.Slot == "" {
		return ""
	}
	return u.formatForwarder(method, method.Object.Name())
}

func (u *unitBuilder) canReuseMethod(method *check.Def) bool {
	hasOrigin := method.IsGeneric() || u.loaded.origins[method.Slot] != "" // declareUsedMethods tests each instance
	return method.Slot != "" && !method.IsGenericMethod() && !symbol.IsMangled(method.Object.Name()) && hasOrigin && u.IsPublished(method)
}

// declareUsedMethods returns declarations for the undeclared methods of reused that are in uses.
func (u *unitBuilder) declareUsedMethods(reused *reusedType, uses *codeUses) (fragments []fragment) {
	typeName := reused.def.Object
	// An undeclared method would not shadow a promoted one.
	promoted := map[string]bool{}
	for selection := range types.NewMethodSet(types.NewPointer(typeName.Type().Underlying())).Methods() {
		promoted[selection.Obj().Name()] = true
	}
	newTables := slices.DeleteFunc(listMethodTables(reused.def, uses), func(table methodTable) bool { return u.loaded.types[table.getName()] })
	reused.undeclared = slices.DeleteFunc(reused.undeclared, func(method *check.Def) bool {
		name := method.Object.Name()
		isUsed := uses.names[name] || promoted[name] || uses.embeddedTypes[typeName.Name()]
		// A pointer type without any declared method has no table for the linker to extend.
		needsTable := len(newTables) > 0 && !reused.hasDeclaration
		lacksOrigin := slices.ContainsFunc(newTables, func(table methodTable) bool { return u.loaded.origins[table.getOriginKey(method)] == "" })
		_, isBodyReused := u.reuse.funcs[method.Symbol]
		// The compiler requires the body of a generic method, and can inline a guarded forwarder.
		needsBody := method.IsGeneric() || (isUsed && hasGuardedForwarders(reused.def) && !isBodyReused)
		switch {
		case lacksOrigin || (needsBody && (isUsed || needsTable)):
			fragments = append(fragments, fragment{def: method, text: u.compileMethod(method)})
		case isUsed || needsTable:
			reused.declared = append(reused.declared, method)
			fragments = append(fragments, fragment{def: method, text: u.formatForwarderHeader(method, name).text})
		default:
			return false
		}
		reused.hasDeclaration = true
		return true
	})
	return fragments
}

// listAddedSignatures returns the types of the methods that the linker adds to table, in the order of reused.undeclared.
func (u *unitBuilder) listAddedSignatures(reused *reusedType, table methodTable) (signatures []types.Type) {
	if u.loaded.types[table.getName()] {
		return nil
	}
	byName := map[string]types.Type{}
	for fn := range table.typ.Methods() {
		byName[fn.Name()] = fn.Type()
	}
	for _, method := range reused.undeclared {
		signatures = append(signatures, byName[method.Object.Name()])
	}
	return signatures
}

// requireSignatures adds the types of the methods that the linker adds to table to the unit and to uses. The unit
// defines their descriptors, and that of a struct with an embedded field has the promoted methods.
func (u *unitBuilder) requireSignatures(reused *reusedType, table methodTable, uses *codeUses) {
	e := u.newEmitter(nil, "")
	for _, signature := range u.listAddedSignatures(reused, table) {
		e.formatType(signature)
		uses.addType(signature)
	}
}

// describeReusedType adds reused, which has tables, to u.reuse.result. It returns the declarations that the linker reads for it.
func (u *unitBuilder) describeReusedType(reused *reusedType, tables []methodTable) (fragments []fragment) {
	u.reuse.tables = append(u.reuse.tables, tables...)
	if len(reused.declared)+len(reused.undeclared) == 0 {
		return nil
	}
	generic := symbol.PartialGeneric{Name: reused.def.Symbol}
	for _, table := range tables {
		generic.Instances = append(generic.Instances, table.getName())
		fragments = append(fragments, u.describeMethodTable(reused, table)...)
	}
	if isGenericType(reused.def) {
		u.reuse.result.Generics = append(u.reuse.result.Generics, generic)
	}
	return fragments
}

// describeMethodTable is describeReusedType for one table.
func (u *unitBuilder) describeMethodTable(reused *reusedType, table methodTable) []fragment {
	partial := symbol.PartialType{Name: table.getName()}
	signatures := u.listAddedSignatures(reused, table)
	bound := slices.Concat(reused.undeclared[:len(signatures)], reused.declared)
	if len(bound) == 0 {
		u.reuse.result.Types = append(u.reuse.result.Types, partial)
		return nil
	}
	e := u.newEmitter(nil, "")
	var fields strings.Builder
	fieldIndexes := map[string]int{}
	hashParts := []string{partial.Name}
	for i, method := range bound {
		fn, _ := method.Object.(*types.Func)
		origin := u.loaded.origins[table.getOriginKey(method)]
		hashParts = append(hashParts, origin, method.Slot)
		bindForwarder := func(isPointer bool) {
			u.reuse.result.Funcs = append(u.reuse.result.Funcs, symbol.ReusedFunc{
				Name: symbol.FormatMethod(partial.Name, isPointer, fn.Name()), LoadedName: symbol.FormatMethod(origin, isPointer, fn.Name()),
			})
		}
		bindForwarder(true)
		if !check.HasPointerReceiver(fn) {
			bindForwarder(false)
		}
		if i >= len(signatures) {
			continue
		}
		signature := e.formatType(signatures[i])
		if _, exists := fieldIndexes[signature]; !exists {
			fieldIndexes[signature] = len(fieldIndexes)
			fmt.Fprintf(&fields, "_ %s\n", signature)
		}
		added := symbol.AddedMethod{Name: fn.Name(), HasPointerReceiver: check.HasPointerReceiver(fn), SignatureIndex: fieldIndexes[signature]}
		partial.Methods = append(partial.Methods, added)
	}
	// The source is the unit's cache key, so this name has a hash of the description.
	partial.Signatures = symbol.Name("signatures", hashParts...)
	u.reuse.result.Types = append(u.reuse.result.Types, partial)
	return []fragment{{def: reused.def, text: fmt.Sprintf("%stype %s struct {\n%s}", generatedDirective, partial.Signatures, &fields)}}
}
