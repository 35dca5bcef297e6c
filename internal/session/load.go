package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/wire"
)

// syncWorker applies to the worker the changes that produced ns.
func (s *Session) syncWorker(ctx context.Context, ns *check.Namespace, changes []check.Change) error {
	return s.load(ctx, lower.Job{Namespace: ns}, changes)
}

// EnsureLoaded loads defs, which are functions, types and variables of ns, unless the worker has them.
func (s *Session) EnsureLoaded(ctx context.Context, ns *check.Namespace, defs []*check.Def) error {
	s.cancelDraftBuild()
	job := lower.Job{Namespace: ns, Defs: defs}
	if err := s.checkJobPackagesUnchanged(job); err != nil {
		return err
	}
	return s.load(ctx, job, nil)
}

// load compiles and loads the part of job that the worker lacks, and the definitions that changes
// require: new versions of the functions that loaded code calls through slots, of its function
// literals, and of the types that the worker has values of.
func (s *Session) load(ctx context.Context, job lower.Job, changes []check.Change) error {
	if s.options.Engine == Yaegi {
		return s.loadInterpreted(ctx, job, changes)
	}
	outdated, err := s.switchInstrumentation(ctx, job)
	if err != nil {
		return err
	}
	w := s.worker
	job.Replacements = append(job.Replacements, outdated...)
	migrations := map[string]string{} // old type symbol to new type symbol
	for _, change := range changes {
		old := change.Old
		current := change.New
		switch {
		case current == nil || current.Object == nil || (current.Err != nil && current.Kind != check.Method):
		case current.Slot != "" && w.published[current.Slot] != "" && w.published[current.Slot] != current.Symbol && !w.lowerer.IsPublished(current):
			job.Replacements = append(job.Replacements, current)
		case old != nil && w.loaded[old.Symbol] && old.Symbol != current.Symbol && current.Kind == check.Type && old.Layout == current.Layout:
			migrations[old.Symbol] = current.Symbol
			job.Defs = append(job.Defs, current)
		case old != nil && old.Symbol != current.Symbol && current.Kind == check.Var && old.Storage == current.Storage:
			job.Defs = append(job.Defs, current)
		}
	}
	job.Types = w.addCompositeMigrations(job.Namespace, migrations)
	rechecked := w.literals.recheckLiterals(job.Namespace, changes, w.lowerer.Debug != nil)
	for _, version := range rechecked {
		s.Effects().RecordLiteral(version.Literal, version.Symbol, version.Scope)
		if w.literals.needsLifting(version) && (!w.loaded[version.Symbol] || len(version.TypeParams) > 0) {
			job.Lifted = append(job.Lifted, version)
		}
	}
	var added []*lower.LiteralVersion
	var request wire.LoadRequest
	var unit *lower.Unit
	defsToPublish := job.Replacements
	if w.needsBuild(job) {
		var plugin toolchain.Plugin
		if unit, plugin, err = s.lowerAndBuild(ctx, job, s.buildUnlessLoaded); err != nil {
			return err
		}
		added = unit.Literals
		request = w.newLoadRequest(plugin)
		defsToPublish = slices.Concat(defsToPublish, slices.DeleteFunc(slices.Clone(unit.Defs), func(def *check.Def) bool {
			_, isSlotRead := slices.BinarySearch(unit.Slots, def.Slot)
			// Only a replacement registers the instances that older forwarders need, so its publication must stay.
			isPublished := w.published[def.Slot] == def.Symbol || (def.IsGeneric() && w.lowerer.IsPublished(def))
			return !isSlotRead || job.Namespace.Get(def.Key) != def || isPublished
		}))
	}
	for _, def := range defsToPublish {
		request.Publish = append(request.Publish, w.newPublication(def))
	}
	request.Publish = append(request.Publish, w.literals.listPublications(rechecked, added)...)
	if unit != nil || len(request.Publish) > 0 {
		if err := s.loadUnit(ctx, request, unit); err != nil {
			return err
		}
	}
	if unit != nil {
		w.pluginPaths[symbol.Hash(string(unit.Source))] = request.Plugin
	}
	w.hasOutdatedSlots = false
	w.literals.recordVersions(rechecked, added)
	for _, version := range job.Lifted {
		w.loaded[version.Symbol] = true
	}
	return s.migrateValues(ctx, job.Namespace, migrations)
}

// newLoadRequest returns the request that opens plugin, after the preloads that the worker lacks.
func (w *workerState) newLoadRequest(plugin toolchain.Plugin) wire.LoadRequest {
	return wire.LoadRequest{Plugin: plugin.Path, Preload: slices.DeleteFunc(slices.Clone(plugin.Preload), func(path string) bool { return w.loaded[path] })}
}

// newPublication returns the update that stores the function def in its slot.
func (w *workerState) newPublication(def *check.Def) wire.Publication {
	return wire.Publication{Slot: def.Slot, Symbol: def.Symbol, Version: w.lowerer.GetVersion(def)}
}

// needsBuild reports whether job requires code that is not loaded.
func (w *workerState) needsBuild(job lower.Job) bool {
	isMissing := func(def *check.Def) bool { return !w.loaded[def.Symbol] }
	return job.Cell != nil || len(job.Types)+len(job.Lifted) > 0 || slices.ContainsFunc(job.Defs, isMissing) ||
		slices.ContainsFunc(job.Replacements, func(def *check.Def) bool { return isMissing(def) || def.IsGeneric() }) ||
		slices.ContainsFunc(job.Imports, func(path string) bool { return !w.imported[path] })
}

// A pluginBuilder compiles and links a unit.
type pluginBuilder func(context.Context, toolchain.Unit) (toolchain.Plugin, error)

// lowerAndBuild returns the unit of job and its plugin.
func (s *Session) lowerAndBuild(ctx context.Context, job lower.Job, buildPlugin pluginBuilder) (*lower.Unit, toolchain.Plugin, error) {
	unit, err := s.worker.lowerer.LowerContext(ctx, job)
	if err != nil {
		return nil, toolchain.Plugin{}, err
	}
	plugin, err := s.build(ctx, unit, buildPlugin)
	if errors.Is(err, toolchain.ErrCannotReuse) {
		s.worker.lowerer.DisableReuse(unit)
		return s.lowerAndBuild(ctx, job, buildPlugin)
	}
	return unit, plugin, err
}

// build passes unit to buildPlugin, unless this is a dry run.
func (s *Session) build(ctx context.Context, unit *lower.Unit, buildPlugin pluginBuilder) (toolchain.Plugin, error) {
	if p := s.worker.prediction; p != nil {
		p.units = append(p.units, convertUnit(unit))
		return toolchain.Plugin{}, nil
	}
	if err := s.requireCompiler(); err != nil {
		return toolchain.Plugin{}, err
	}
	if err := s.checkPackagesUnchanged(unit.Imports); err != nil {
		return toolchain.Plugin{}, err
	}
	plugin, err := buildPlugin(ctx, convertUnit(unit))
	var compileErr *toolchain.CompileError
	if errors.As(err, &compileErr) {
		return plugin, s.NewError("compile error", strings.Split(strings.TrimSpace(compileErr.Output), "\n")...)
	}
	return plugin, cmp.Or(ctx.Err(), err)
}

// buildUnlessLoaded skips the build cache, which verifies a plugin's file, if the worker has that plugin open.
func (s *Session) buildUnlessLoaded(ctx context.Context, unit toolchain.Unit) (toolchain.Plugin, error) {
	if path := s.worker.pluginPaths[symbol.Hash(string(unit.Source))]; path != "" {
		return toolchain.Plugin{Path: path}, nil
	}
	return s.workspace.Build(ctx, unit)
}

func convertUnit(unit *lower.Unit) toolchain.Unit {
	return toolchain.Unit{Source: unit.Source, Imports: unit.Imports, Entry: unit.Entry, Reuse: unit.Reuse}
}

// loadUnit sends request, and records the contents of unit, which may be nil, as loaded.
func (s *Session) loadUnit(ctx context.Context, request wire.LoadRequest, unit *lower.Unit) error {
	w := s.worker
	switch {
	case s.isDryRun():
	case w.loaded[request.Plugin] && len(request.Preload)+len(request.Publish) == 0:
		s.Worker().Reenter(request.Plugin)
	default:
		outcome, err := s.Worker().Load(ctx, request)
		if err != nil {
			return err
		}
		if outcome.Fault != nil {
			return s.newRunError(outcome)
		}
		w.hasDuplicateTypes = outcome.HasDuplicateTypes
		w.loaded[request.Plugin] = request.Plugin != ""
	}
	for _, publication := range request.Publish {
		w.published[publication.Slot] = publication.Symbol
		w.lowerer.RecordVersion(publication.Slot, publication.Version)
	}
	if unit != nil {
		w.lowerer.RecordUnit(unit)
		for _, path := range slices.Concat(request.Preload, unit.Types) {
			w.loaded[path] = true
		}
		for _, path := range unit.Imports {
			w.imported[path] = true
		}
		for _, def := range unit.Defs {
			w.loaded[def.Symbol] = true
			w.loadedFuncs[def.Symbol] = def.FuncDecl() != nil
		}
	}
	return nil
}

// loadInterpreted implements load for the setting Yaegi.
func (s *Session) loadInterpreted(ctx context.Context, job lower.Job, changes []check.Change) error {
	for _, change := range changes {
		if current := change.New; current != nil && current.Kind == check.Func && current.Err == nil {
			job.Replacements = append(job.Replacements, current)
		}
	}
	file := s.worker.engine.persistent.GenerateFile(job)
	if file == nil {
		return nil
	}
	diagnostic, err := s.Worker().Declare(ctx, file.File)
	if diagnostic != "" {
		return s.NewError("interpreter error", file.FormatError(diagnostic))
	}
	if err == nil {
		file.MarkLoaded()
	}
	return err
}
