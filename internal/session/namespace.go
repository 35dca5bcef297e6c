package session

import (
	"cmp"
	"context"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// Apply commits a fork that no cell produced, such as one from Rebind, and applies its changes to the
// worker. It ignores the cancellation of ctx.
func (s *Session) Apply(ctx context.Context, fork *check.Namespace) error {
	ctx = context.WithoutCancel(ctx)
	changes := fork.ListChanges()
	s.scheduleRelease(changes)
	err := s.syncWorker(ctx, fork, changes)
	fork.Commit()
	if fork.Parent() == s.root {
		s.releaseVariables(false)
	}
	return err
}

// Discard reverts in the worker the definitions of fork, a fork of the notebook's namespace: it
// republishes the notebook's functions, and frees the fork's variables. If escaped is true, it keeps
// the variables that a function or closure captures. It does not change the values of the notebook's
// variables. If retainedNamespace is not nil, it is a second fork, which is committed instead.
func (s *Session) Discard(ctx context.Context, fork, retainedNamespace *check.Namespace, escaped bool) error {
	ctx = context.WithoutCancel(ctx)
	err := s.revertDefs(ctx, fork)
	if retainedNamespace != nil {
		changes := retainedNamespace.ListChanges()
		s.scheduleRelease(changes)
		err = cmp.Or(err, s.syncWorker(ctx, retainedNamespace, changes))
		retainedNamespace.Commit()
	}
	s.releaseVariables(!escaped)
	return err
}

// revertDefs applies the inverse of the changes of fork to the worker.
func (s *Session) revertDefs(ctx context.Context, fork *check.Namespace) error {
	changes := fork.ListChanges()
	// The values of a composite type, such as an instance, migrate back only if the reverted types are known.
	var revertedTypes []*check.Def
	for i, change := range changes {
		if change.Old != nil && change.New != nil && change.New.Kind == check.Type {
			revertedTypes = append(revertedTypes, change.New)
		}
		changes[i] = check.Change{Old: change.New, New: change.Old}
	}
	return s.syncWorker(context.WithoutCancel(ctx), fork.Parent().ForkWithTypes(revertedTypes), changes)
}

// scheduleRelease adds the variables that changes replace or remove to s.pendingRelease.
func (s *Session) scheduleRelease(changes []check.Change) {
	if observer := s.getAnalysis().observer; observer != nil {
		observer.BeforeRebind(changes)
	}
	for _, change := range changes {
		if change.Old != nil && change.Old.Kind == check.Var {
			s.pendingRelease = append(s.pendingRelease, change.Old)
		}
	}
}

// releaseVariables frees each variable in s.pendingRelease that s.root no longer binds. A captured
// variable stays allocated, because a closure may still refer to it, unless scopeClosed is true and
// the variable is private to that scope.
func (s *Session) releaseVariables(scopeClosed bool) {
	var request wire.ReleaseRequest
	for _, def := range s.pendingRelease {
		switch current := s.root.Get(def.Key); {
		case current != nil && current.Storage == def.Storage:
		case !def.Storage.Captured || (scopeClosed && def.IsPrivate()):
			request.Drop = append(request.Drop, def.Storage.ID)
		case current == nil && !def.IsPrivate():
			request.Zero = append(request.Zero, def.Storage.ID)
		}
	}
	s.pendingRelease = nil
	if observer := s.getAnalysis().observer; observer != nil {
		request = observer.BeforeRelease(request)
	}
	if len(request.Drop)+len(request.Zero) > 0 {
		s.Worker().ReleaseVariables(request)
	}
}
