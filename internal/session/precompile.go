package session

import (
	"context"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/toolchain"
)

// precompiler holds the declarations that no cell has needed yet. They form one unit, which is
// compiled in the background and loaded when an interpreted cell first needs any of them. The unit's
// content is independent of timing, so a second run of the notebook finds it in the build cache.
type precompiler struct {
	pending []*check.Def
	// buildCtx is the context of the latest build. outdated is true if declarations were added after
	// that build started.
	buildCtx context.Context
	cancel   context.CancelFunc
	outdated bool
	// cancelDraft cancels the latest BuildDraft. It may be nil.
	cancelDraft context.CancelFunc
}

func (s *Session) newPrecompileJob(ns *check.Namespace) lower.Job {
	p := &s.worker.engine.precompiler
	p.pending = slices.DeleteFunc(p.pending, func(def *check.Def) bool { return s.worker.loaded[def.Symbol] || ns.Get(def.Key) != def })
	return lower.Job{Namespace: ns, Defs: slices.Clone(p.pending)}
}

// precompile queues the declarations of a cell without statements, and starts a build unless one is in
// progress.
func (s *Session) precompile(cell *check.Cell) {
	p := &s.worker.engine.precompiler
	if !s.worker.needsBuild(lower.Job{Defs: cell.Declared}) {
		return
	}
	p.pending = append(p.pending, cell.Declared...)
	p.outdated = p.buildCtx != nil && p.buildCtx.Err() == nil
	if p.outdated || s.isDryRun() {
		return
	}
	unit := s.worker.lowerer.Lower(s.newPrecompileJob(cell.Namespace))
	ctx, cancel := context.WithCancel(s.backgroundCtx)
	p.buildCtx = ctx
	p.cancel = cancel
	go func() {
		defer cancel()
		_, _ = s.workspace.Build(ctx, convertUnit(unit))
	}()
}

// loadPrecompiled loads the pending declarations, if they include any of defs.
func (s *Session) loadPrecompiled(ctx context.Context, ns *check.Namespace, defs []*check.Def) error {
	p := &s.worker.engine.precompiler
	if !slices.ContainsFunc(defs, func(def *check.Def) bool { return !s.worker.loaded[def.Symbol] && slices.Contains(p.pending, def) }) {
		return nil
	}
	job := s.newPrecompileJob(ns)
	p.pending = nil
	if p.outdated {
		s.cancelPrecompile()
	}
	// The cell may not need the declaration that fails. If it does, its own load reports the error.
	_ = s.load(ctx, job, nil)
	return ctx.Err()
}

// cancelPrecompile cancels the build in progress, so that it cannot slow code that is about to run. The
// declarations stay pending.
func (s *Session) cancelPrecompile() {
	if cancel := s.worker.engine.precompiler.cancel; cancel != nil {
		cancel()
	}
}

// BuildDraft compiles units in the background, and cancels the previous call. The next cell cancels it before
// its code runs.
func (s *Session) BuildDraft(units []toolchain.Unit) {
	s.cancelDraftBuild()
	if len(units) > 0 {
		ctx, cancel := context.WithCancel(s.backgroundCtx)
		s.worker.engine.precompiler.cancelDraft = cancel
		go s.workspace.BuildAhead(ctx, units)
	}
}

func (s *Session) cancelDraftBuild() {
	if cancel := s.worker.engine.precompiler.cancelDraft; cancel != nil {
		cancel()
	}
}
