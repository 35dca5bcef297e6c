package session

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/toolchain"
)

// A Prediction computes the units that future cells will need, so that they can be compiled in advance. It
// is a dry run of engine selection and loading, on a fork of the namespace and a copy of the worker's state.
// The build cache is content-addressed, so a wrong prediction costs time and cannot change a result.
type Prediction struct {
	dryRun *Session
	units  []toolchain.Unit
}

// Predict returns the units of the cells that addCells adds. It runs and fetches nothing, and does not change s.
func (s *Session) Predict(addCells func(*Prediction)) []toolchain.Unit {
	if !s.canCompile() || s.options.Cover || s.options.CheckOnly || s.isInstrumented() {
		return nil
	}
	defer s.root.SaveStorages()()
	// With a canceled context, an implicit import fails instead of running the go command.
	canceledCtx, cancel := context.WithCancel(s.backgroundCtx)
	cancel()
	s.checkCtx = canceledCtx
	defer func() { s.checkCtx = s.backgroundCtx }()

	p := &Prediction{}
	p.dryRun = &Session{
		options: s.options, workspace: s.workspace, root: s.root.Fork(), router: newOutputRouter(),
		backgroundCtx: s.backgroundCtx, worker: s.worker.cloneLoadedState(),
	}
	p.dryRun.worker.prediction = p
	addCells(p)
	return p.units
}

// isDryRun reports whether s belongs to a Prediction, and so must not call the worker or the compiler.
func (s *Session) isDryRun() bool { return s.worker.prediction != nil }

// cloneLoadedState returns a copy of what load reads and writes. It has no client.
func (w *workerState) cloneLoadedState() *workerState {
	clone := newWorkerState()
	clone.lowerer = w.lowerer.Clone()
	clone.loaded = maps.Clone(w.loaded)
	clone.imported = maps.Clone(w.imported)
	clone.published = maps.Clone(w.published)
	for slot, literal := range w.literals {
		clone.literals[slot] = &loadedLiteral{current: literal.current, inlineSymbols: maps.Clone(literal.inlineSymbols)}
	}
	clone.engine.inspectsCallStack = w.engine.inspectsCallStack
	clone.engine.precompiler.pending = slices.Clone(w.engine.precompiler.pending)
	return clone
}

// Namespace returns the notebook's namespace after the cells that have been added.
func (p *Prediction) Namespace() *check.Namespace { return p.dryRun.root }

// AddCell checks source against ns, which is Namespace or a fork of it, and commits it as if it had run.
// listExtraDefs returns its RunOptions.ExtraDefs. AddCell reports false if the cell has an error, or an
// import that is not available yet.
func (p *Prediction) AddCell(ns *check.Namespace, source parse.Source, options check.Options, listExtraDefs func(*check.Cell) []*check.Def) bool {
	s := p.dryRun
	syntax, err := parse.Parse(s.workspace.FileSet(), source)
	if err != nil {
		return false
	}
	for _, spec := range syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // the parser has validated it
		if _, err := s.workspace.Import(path); err != nil {
			return false
		}
	}
	cell, err := ns.Check(syntax, options)
	if err != nil {
		return false
	}
	if _, err := s.selectEngineAndLoad(s.backgroundCtx, cell, listExtraDefs(cell), cell.Namespace.ListChanges()); err != nil {
		return false
	}
	cell.Namespace.Commit()
	return true
}
