package isolate

import (
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// A promotion is the part of a scope that outlives it.
type promotion struct {
	// namespace is a fork of the notebook's with the promoted definitions, or nil if there are none.
	namespace *check.Namespace
	// variables keep their current values in the rollback.
	variables []wire.Variable
	// implicitMethods are the methods of notebook types that are promoted because an output needs
	// them to implement an interface.
	implicitMethods []string
	escape          session.Escape
}

// planPromotion computes the closure of outputs and the last result under dependency.
func (s *Scope) planPromotion(outputs []*check.Def, succeeded bool) promotion {
	result := promotion{escape: s.classifyEscape(outputs, succeeded)}
	defs := slices.Clone(outputs)
	for _, def := range outputs {
		defs = append(defs, def.Methods...)
	}
	if s.lastResult != nil {
		defs = append(defs, s.lastResult)
	}
	if len(defs) > 0 {
		result.namespace = s.namespace.Parent().PromoteDefs(s.namespace, defs)
		for _, change := range result.namespace.ListChanges() {
			switch def := change.New; {
			case def == nil:
			case def.IsPrivate() && containsKey(s.vars, def.Key):
				defs = append(defs, def)
			case def.Kind == check.Method && !def.IsPrivate() && (change.Old == nil || change.Old.Node != def.Node) && !containsKey(defs, def.Key):
				result.implicitMethods = append(result.implicitMethods, def.Name)
			}
		}
	}
	if result.escape != session.NoEscape && (succeeded || !s.IsPersistent()) {
		defs = append(defs, s.session.FindCapturedVars(s.namespace, s.vars, result.escape)...)
	}
	for _, def := range defs {
		if def.Kind == check.Var {
			result.variables = append(result.variables, session.Variable(def))
		}
	}
	return result
}

// classifyEscape returns how the scope's closures and methods can outlive it.
func (s *Scope) classifyEscape(outputs []*check.Def, succeeded bool) session.Escape {
	mayContainCallable := func(def *check.Def) bool {
		if def.Kind != check.Var {
			return true
		}
		return effects.MayContainCallable(def.Object.Type()) || (s.maySetFinalizers && effects.HasMutablePointers(def.Object.Type()))
	}
	switch {
	case s.options.Shared, succeeded && slices.ContainsFunc(outputs, mayContainCallable):
		return session.EscapesAnywhere
	case s.lastResult != nil && mayContainCallable(s.lastResult):
		return session.EscapesToLastResult
	}
	return session.NoEscape
}

func containsKey(defs []*check.Def, key string) bool {
	return slices.ContainsFunc(defs, func(def *check.Def) bool { return def.Key == key })
}
