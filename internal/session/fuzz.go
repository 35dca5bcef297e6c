package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/wire"
)

// RunWithFuzzVariants loads the instrumented variant of fn, a loaded function of ns, and calls run with
// its symbol. Meanwhile, the slots of the functions and function literals that fn can reach hold their variants,
// so that calls through interfaces and func values are instrumented too.
func (s *Session) RunWithFuzzVariants(ctx context.Context, ns *check.Namespace, fn *check.Def, run func(symbol string) error) error {
	if s.options.Engine == Yaegi {
		return errors.New("fuzzing requires the compiler, and the engine is set to yaegi")
	}
	w := s.worker
	reached := s.Effects().AnalyzeFuncs(ns, []*check.Def{fn})
	job := lower.Job{Namespace: ns, Fuzzed: []*check.Def{fn}}
	var variants, originals []wire.Publication
	// A goroutine of another cell would run a variant too, and could remain in it after run returns.
	canRedirect := len(w.runningCells) == 0
	for _, def := range reached.Funcs {
		if canRedirect && lower.CanHaveVariants(def) && def.Symbol != fn.Symbol && w.lowerer.IsPublished(def) {
			job.Fuzzed = append(job.Fuzzed, def)
			variant := lower.GetFuzzSymbol(def)
			variants = append(variants, wire.Publication{Slot: def.Slot, Symbol: variant, Version: lower.ParseVersion(variant)})
			originals = append(originals, w.newPublication(def))
		}
	}
	// The analysis does not record which closures a value can hold.
	mayCallClosures := len(reached.Uses) > 0 || reached.AccessesEscaped
	for _, slot := range slices.Sorted(maps.Keys(w.literals)) {
		if current := w.literals[slot].current; canRedirect && mayCallClosures && current.Err == nil && current.CanBeLifted {
			variant := current.WithProbes()
			job.Lifted = append(job.Lifted, variant)
			variants = append(variants, wire.Publication{Slot: slot, Symbol: variant.Symbol, Version: lower.ParseVersion(variant.Symbol)})
			originals = append(originals, w.literals.listPublications([]*lower.LiteralVersion{current}, nil)...)
		}
	}
	paths := libmodel.FormatStates(slices.Concat(reached.StateReads, reached.StateWrites))
	job.ProbedPackages = s.workspace.ListProbedPackages(paths)

	unit, plugin, err := s.lowerAndBuild(ctx, job, s.workspace.BuildProbed)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // the slots must be restored
	request := w.newLoadRequest(plugin)
	request.Publish = variants
	if err := s.loadUnit(ctx, request, unit); err != nil {
		return err
	}
	runErr := run(lower.GetFuzzSymbol(fn))
	if errors.Is(runErr, ErrWorkerExited) {
		return runErr
	}
	return cmp.Or(runErr, s.loadUnit(ctx, wire.LoadRequest{Publish: originals}, nil))
}
