package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/symbol"
)

// The fuzz variant of a function is a copy that counts its control-flow edges, reports the operands of
// its comparisons, and refers to the fuzz variants of other functions. It shares the notebook's types
// and variables, so it runs on live values, and code that is not being fuzzed has no probes.

// GetFuzzSymbol returns the symbol of the fuzz variant of def.
func GetFuzzSymbol(def *check.Def) string {
	return symbol.Name(symbol.Strip(def.Symbol), "fuzz", def.Symbol)
}

// WithProbes returns the fuzz variant of v.
func (v LiteralVersion) WithProbes() *LiteralVersion {
	v.Symbol = symbol.Name(v.ownerName, "fuzz", v.Symbol)
	v.hasProbes = true
	return &v
}

// requireFuzzVariant adds def and its fuzz variant to the unit, and returns the variant's name.
func (u *unitBuilder) requireFuzzVariant(def *check.Def) string {
	u.requireDef(def)
	def = u.defs[def.Symbol]
	name := GetFuzzSymbol(def)
	u.addVariant(def, name, func(e *emitter) {
		e.fuzzProbes = instrument.NewFuzzProbes(def.Info, rt, def.Symbol, def.Syntax.Offset)
	})
	return name
}

// formatFuzzRegistrations returns the statements that register the fuzz variants and probed packages of job.
func (u *unitBuilder) formatFuzzRegistrations(job Job) (registrations string) {
	for _, def := range job.Fuzzed {
		e := u.newEmitter(&def.TypedSyntax, def.Symbol)
		name := u.requireFuzzVariant(def)
		formatVariant := func(typeArgs []string) string {
			return strings.Replace(e.formatFuncValue(def, typeArgs), u.getCodeName(def), name, 1)
		}
		if def.IsGeneric() {
			registrations += e.formatInstances(def, name, formatVariant)
		} else {
			registrations += fmt.Sprintf("host.RegisterFunc(%q, %s)\n", name, formatVariant(nil))
		}
	}
	for _, path := range job.ProbedPackages {
		registrations += u.requireImport(path) + "." + instrument.RegisterProbedCode + "()\n"
	}
	getName := func(method *types.Func) string {
		if !method.Exported() {
			return ""
		}
		return method.Name()
	}
	instances := u.findLocalInstances(job.ProbedPackages)
	for _, name := range slices.Sorted(maps.Keys(instances)) {
		registrations += instrument.FormatProbedMethods(rt, instances[name], name, getName)
	}
	return registrations
}

// findLocalInstances returns the instances of the generic types of packages that the cells of the current definitions use, by
// their source text. A package cannot name those itself.
func (u *unitBuilder) findLocalInstances(packages []string) map[string]types.Type {
	instances := map[string]types.Type{}
	isVisited := map[*types.Info]bool{nil: true}
	for _, def := range u.ns.ListDefs() {
		if len(packages) == 0 || isVisited[def.Info] {
			continue
		}
		isVisited[def.Info] = true
		for _, typed := range def.Info.Types {
			typ := types.Unalias(typed.Type)
			if pointer, ok := typ.(*types.Pointer); ok {
				typ = types.Unalias(pointer.Elem())
			}
			named, isNamed := typ.(*types.Named)
			if isNamed && named.TypeArgs().Len() > 0 && slices.Contains(packages, named.Obj().Pkg().Path()) && u.ns.IsGlobalType(named) {
				instances[u.newEmitter(nil, "").formatType(named)] = named
			}
		}
	}
	return instances
}

// emitFuzzProbe prepares the probes in node, emits the start of the probe around it, and returns the
// text to emit after node. It does nothing outside a fuzz variant.
func (e *emitter) emitFuzzProbe(node ast.Node) (closing string) {
	if e.fuzzProbes == nil {
		return ""
	}
	switch n := node.(type) {
	case *ast.Ident:
		if def := e.Uses[e.Info.Uses[n]]; CanHaveVariants(def) {
			e.replacements[n] = e.requireFuzzVariant(def)
		}
	case *ast.BlockStmt:
		e.isTransient = true // the variant's closures and loops end with the test
	}
	if prologue := e.fuzzProbes.VisitNode(node); prologue != "" {
		e.prologues[node] += prologue
	}
	wrapper := e.fuzzProbes.Wrappers[node]
	e.write(wrapper[0])
	return wrapper[1]
}
