package taskgroup

import (
	"sync/atomic"

	"gotestcell/internal/worker/goruntime"
)

// Activity records the goroutines of a group that may start and exit between two observations. It
// does not keep the group alive.
type Activity struct {
	// epoch changes when the first member starts after a call of ObserveEpoch, which sets isObserved. Other members
	// write neither field, since they would contend for the cache line.
	epoch      atomic.Uint64
	isObserved atomic.Bool
	// HasCallbacks is true if a library, such as a timer, can add a member later.
	HasCallbacks atomic.Bool
}

// ObserveEpoch returns a value for HasStartedSince. The world must be stopped.
func (a *Activity) ObserveEpoch() uint64 {
	a.isObserved.Store(true)
	return a.epoch.Load()
}

// HasStartedSince reports whether a member has started since ObserveEpoch returned epoch.
func (a *Activity) HasStartedSince(epoch uint64) bool { return a.epoch.Load() != epoch }

func (a *Activity) recordStart() {
	goruntime.BeginUntracked()
	if a.isObserved.Load() {
		a.isObserved.Store(false)
		a.epoch.Add(1)
	}
	goruntime.EndUntracked()
}

// GetActivity returns the group's activity record.
func (group *Group) GetActivity() *Activity { return group.activity }

// GetLabel returns the label that the group's goroutines inherit, also through library code.
func (group *Group) GetLabel() goruntime.Label { return group.label }
