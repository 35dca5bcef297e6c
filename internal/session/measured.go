package session

import (
	"context"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/symbol"
)

// LoadTest loads the test function def of ns, and returns the symbol with which the worker runs it.
func (s *Session) LoadTest(ctx context.Context, ns *check.Namespace, def *check.Def) (string, error) {
	job := lower.Job{Namespace: ns, Defs: []*check.Def{def}}
	if err := s.EnsureLoaded(ctx, ns, job.Defs); err != nil {
		return "", err
	}
	isLoaded, err := s.loadMeasuredCopy(ctx, job)
	if isLoaded {
		return lower.GetMeasuredSymbol(def), nil
	}
	return def.Symbol, err
}

// loadMeasuredCopy loads the result of LowerMeasured, if job is a measurement and has one. job must be loaded.
func (s *Session) loadMeasuredCopy(ctx context.Context, job lower.Job) (isLoaded bool, err error) {
	w := s.worker
	if s.options.Engine == Yaegi || s.isDryRun() || w.lowerer.Debug != nil || w.lowerer.Counters != nil || !s.isMeasurement(job) {
		return false, nil
	}
	unit, err := w.lowerer.LowerMeasured(ctx, job)
	if unit == nil {
		return false, err
	}
	var literals []*lower.LiteralVersion
	for _, version := range unit.Literals {
		loaded := w.literals[version.Slot]
		if loaded == nil || loaded.current.Symbol != version.Symbol {
			return false, nil
		}
		if version.UsesMeasuredFlag() && !loaded.isMeasured && !slices.Contains(literals, loaded.current) {
			literals = append(literals, loaded.current)
		}
	}
	// The copy must not be the first to define a method table or an itab, so the definitions that reuse has omitted precede it.
	omitted := slices.DeleteFunc(slices.Clone(unit.Defs), func(def *check.Def) bool { return def.Kind == check.Const || w.loaded[def.Symbol] })
	preceding := lower.Job{Namespace: job.Namespace}
	if len(omitted) > 0 {
		preceding = job
		preceding.Defs = slices.Concat(job.Defs, omitted)
	}
	preceding.Lifted = slices.Clone(literals)
	if err := s.load(ctx, preceding, nil); err != nil {
		return false, err
	}
	plugin, err := s.build(ctx, unit, s.buildUnlessLoaded)
	if err != nil {
		return false, err
	}
	// The copy registers no definition, so none is recorded as loaded.
	request := w.newLoadRequest(plugin)
	for _, version := range literals {
		w.literals[version.Slot].isMeasured = true
	}
	request.Publish = w.literals.listPublications(literals, nil)
	if err := s.loadUnit(ctx, request, nil); err != nil {
		return false, err
	}
	w.pluginPaths[symbol.Hash(string(unit.Source))] = plugin.Path
	return true, nil
}
