package taskgroup_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/taskgroup"
)

func newGroup() (*taskgroup.Group, chan *taskgroup.Fault) {
	faults := make(chan *taskgroup.Fault, 8)
	return taskgroup.New(taskgroup.Options{OnFault: func(f *taskgroup.Fault) { faults <- f }}), faults
}

func TestStopCancelsOnlyItsGroup(t *testing.T) {
	stopped, _ := newGroup()
	other, _ := newGroup()
	jobs := make(chan int)
	results := make(chan int)
	started := make(chan bool)
	var deferred atomic.Int32
	other.Go(func() {
		job := <-jobs
		rt.PollPending()
		results <- 2 * job
	})
	stopped.Go(func() {
		defer func() { _ = recover(); deferred.Add(1) }()
		rt.Go(func() {
			defer deferred.Add(1)
			started <- true
			<-taskgroup.GetDoneChannel()
			taskgroup.Halt()
		})
		for {
			rt.PollRequested()
		}
	})
	<-started
	stopped.Stop()
	<-stopped.Idle()
	assert.EqualValues(t, 2, deferred.Load())
	jobs <- 4
	assert.Equal(t, 8, <-results)
}

func TestExitRunsNoDeferredCall(t *testing.T) {
	group, faults := newGroup()
	var hasRun atomic.Bool
	group.Go(func() {
		defer hasRun.Store(true)
		taskgroup.Exit(3)
	})
	<-group.Idle()
	fault := <-faults
	assert.Equal(t, taskgroup.Exited, fault.Kind)
	assert.Equal(t, 3, fault.Status)
	assert.False(t, hasRun.Load())
}

func TestGuardedFunctionReportsItsPanic(t *testing.T) {
	group, faults := newGroup()
	var guarded func() error
	group.Run(func() { guarded = rt.Guard(func() error { panic("boom") }) })
	require.NoError(t, guarded())
	assert.Equal(t, "boom", (<-faults).Value)
}
