package session

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// A NamespaceObserver is notified before the session discards definitions or values.
type NamespaceObserver interface {
	// BeforeRebind receives the changes of a fork, which may be an isolated scope, before it is committed.
	BeforeRebind(changes []check.Change)
	// BeforeRelease returns the request to send in place of request.
	BeforeRelease(request wire.ReleaseRequest) wire.ReleaseRequest
}

// SetNamespaceObserver sets the only observer, until a reset replaces the namespace.
func (s *Session) SetNamespaceObserver(observer NamespaceObserver) {
	s.getAnalysis().observer = observer
}

// ListLiveGroups returns the ids of the task groups that have or can start a goroutine.
func (s *Session) ListLiveGroups() []int { return slices.Collect(maps.Keys(s.getAnalysis().liveCells)) }

// LastGroupID returns the id of the most recent task group. Ids increase by one with each run.
func (s *Session) LastGroupID() int { return s.lastGroupID }
