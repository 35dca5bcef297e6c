package session

import (
	"context"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// privateDefs tracks the definitions that outlive their isolated scope without a name in the notebook.
// They are garbage-collected: each is freed once no kept name and no stored closure or method refers
// to it.
type privateDefs struct {
	// promotedKeys are the keys of the private definitions that kept names depend on.
	promotedKeys []string
	// capturedVars are the variables that no longer have a key, but that stored code may use.
	capturedVars map[*check.Storage]bool
	// resultScope is the isolated scope whose code is reachable only from the last result, as long as
	// that is still resultDef.
	resultScope *check.IsolatedScope
	resultDef   *check.Def
	// usedScopeIDs are the ids of the scopes whose code has escaped through a last result.
	usedScopeIDs map[string]bool
	// needsSweep is true if an element of capturedVars may have become unreachable.
	needsSweep bool
}

// Escape classifies how the closures and methods of an isolated scope can outlive it.
type Escape int

// The kinds of escape.
const (
	NoEscape Escape = iota
	EscapesToLastResult
	EscapesAnywhere
)

// FindCapturedVars returns the private variables among vars that stored code can use after the scope
// fork is closed.
func (s *Session) FindCapturedVars(fork *check.Namespace, vars []*check.Def, escape Escape) []*check.Def {
	p := &s.getAnalysis().private
	vars = slices.DeleteFunc(slices.Clone(vars), func(def *check.Def) bool { return !def.IsPrivate() })
	used := p.capturedVars
	if escape == NoEscape {
		s.removeScope(fork.IsolatedScope())
	} else if len(vars) > 0 {
		used = s.findStoredUses(fork)
	}
	return slices.DeleteFunc(vars, func(def *check.Def) bool { return !def.Storage.Captured || !used[def.Storage] })
}

func (s *Session) findStoredUses(ns *check.Namespace) map[*check.Storage]bool {
	used := map[*check.Storage]bool{}
	for _, use := range s.Effects().AnalyzeStoredCode(ns).Uses {
		used[use.Var.Storage] = true
	}
	return used
}

// CloseScope is Discard for an isolated scope whose cells declared vars. Afterwards, a private
// variable lives as long as a kept name or stored code needs it.
func (s *Session) CloseScope(ctx context.Context, fork, retainedNamespace *check.Namespace, vars []*check.Def, escape Escape) error {
	p := &s.getAnalysis().private
	captured := s.FindCapturedVars(fork, vars, escape)
	if retainedNamespace != nil {
		for _, change := range retainedNamespace.ListChanges() {
			if def := change.New; def != nil && def.IsPrivate() && !slices.Contains(p.promotedKeys, def.Key) {
				p.promotedKeys = append(p.promotedKeys, def.Key)
			}
		}
	}
	err := s.Discard(ctx, fork, retainedNamespace, len(captured) > 0)
	if len(captured) > 0 {
		p.trackCapturedVars(vars)
	}
	if escape == EscapesToLastResult {
		s.releaseReplacedResult()
		p.resultScope = fork.IsolatedScope()
		p.resultDef = s.root.Get(check.LastResult)
		p.usedScopeIDs[p.resultScope.ID] = true
	}
	return err
}

// FindUnusedScopeID returns the lowest scope id without live definitions. A stable id lets a repeated
// testcell reuse its compiled code.
func (s *Session) FindUnusedScopeID() string {
	for n := 0; ; n++ {
		if id := "testcell" + strconv.Itoa(n); !s.getAnalysis().private.usedScopeIDs[id] {
			return id
		}
	}
}

// trackCapturedVars adds the private captured variables among defs, which releaseVariables did not
// free.
func (p *privateDefs) trackCapturedVars(defs []*check.Def) {
	for _, def := range defs {
		if def.Kind == check.Var && def.IsPrivate() && def.Storage.Captured {
			p.capturedVars[def.Storage] = true
			p.needsSweep = true
		}
	}
}

// pinResultIfUsed keeps the code of the last result alive permanently if cell may copy that result.
func (p *privateDefs) pinResultIfUsed(cell *check.Cell) {
	if p.resultScope != nil && slices.ContainsFunc(cell.Deps, func(def *check.Def) bool { return def.Key == check.LastResult }) {
		p.resultScope = nil
	}
}

// releaseReplacedResult removes the code of a last result from the analysis, if it has been replaced.
func (s *Session) releaseReplacedResult() {
	p := &s.getAnalysis().private
	if current := s.root.Get(check.LastResult); p.resultScope != nil && (current == nil || current.Pos != p.resultDef.Pos) {
		s.removeScope(p.resultScope)
		delete(p.usedScopeIDs, p.resultScope.ID)
		p.resultScope = nil
		p.needsSweep = true
	}
}

// releaseUnusedDefs frees the private definitions that have become unreachable. No fork may be in use.
func (s *Session) releaseUnusedDefs() {
	p := &s.getAnalysis().private
	unneeded := map[string]*check.Def{}
	s.releaseReplacedResult()
	p.promotedKeys = slices.DeleteFunc(p.promotedKeys, func(key string) bool {
		def := s.root.Get(key)
		if def != nil && !s.root.IsReferenced(key) {
			unneeded[key] = nil
			p.trackCapturedVars([]*check.Def{def})
			return true
		}
		return def == nil
	})
	// If the worker has exited, the next call reports it.
	if len(unneeded) > 0 {
		_ = s.Apply(s.backgroundCtx, s.root.Rebind(unneeded))
	}
	if drop := s.sweepCapturedVars(); len(drop) > 0 {
		s.Worker().ReleaseVariables(wire.ReleaseRequest{Drop: drop})
	}
}

// sweepCapturedVars removes the unreachable elements of capturedVars, and returns their storage ids.
func (s *Session) sweepCapturedVars() (ids []string) {
	p := &s.getAnalysis().private
	if !p.needsSweep || len(p.capturedVars) == 0 {
		return nil
	}
	p.needsSweep = false
	used := s.findStoredUses(s.root)
	for _, key := range p.promotedKeys {
		used[s.root.Get(key).Storage] = true
	}
	for storage := range p.capturedVars {
		if !used[storage] {
			delete(p.capturedVars, storage)
			ids = append(ids, storage.ID)
		}
	}
	return ids
}
