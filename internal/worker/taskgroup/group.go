// Package taskgroup groups the goroutines of one cell or one test, so that they can be canceled
// together. Membership is a profiler label, which every new goroutine inherits.
//
// Cancellation is cooperative. Stop closes the group's done channel, aborts the channel operations in
// which its notebook code is blocked, and marks its goroutines as canceled. Generated code polls that
// mark in loops, in recursive functions and after library calls. Interpreted code, and compiled code
// outside linux/amd64, polls flags in package rt instead: a goroutine that sees one looks up its group
// by label, and exits if that group is stopped. A watcher goroutine repeats the cancellation until the
// members have exited, and also cancels a goroutine whose stack has overflowed. While an exiting
// goroutine runs its deferred calls, it is exempt for a limited time.
//
// The package's synchronization is untracked, so that it hides no race between members from the race detector.
package taskgroup

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
)

// groupsByLabel maps a label to its group, until the group has been empty for retentionTicks.
var groupsByLabel sync.Map

// latestGroup is nil, or the element of groupsByLabel that was stored last. It is usually the running cell's.
var latestGroup atomic.Pointer[Group]

// Options configures how a group's members fault and exit.
type Options struct {
	// OnFault is called on the faulting goroutine, for a panic, an exit or a stack overflow.
	OnFault func(*Fault)
	// AlwaysUnwind runs deferred calls even on an exit, as package testing requires.
	AlwaysUnwind bool
	// Guard, if not nil, is called with each callback that notebook code passes to a library to run on
	// another goroutine, such as the argument of t.Run. It returns a wrapper of the same type, or nil
	// for the default wrapper.
	Guard func(fn any) any
}

// Group is a cancelable set of goroutines.
type Group struct {
	options    Options
	label      goruntime.Label
	done       chan struct{}
	isStopped  atomic.Bool // it is set before done is closed
	skipDefers atomic.Bool
	activity   *Activity
	// delegate, if not nil, gets the goroutines and resources that this group creates.
	delegate atomic.Pointer[Group]

	// runner is the method value of Run.
	runner func(func())
	// memberCount includes nested memberships, and those about to start. It changes from and to zero only under mu.
	memberCount shardedCounter
	// firstMember is the address of the goroutine whose call of Run made the group nonempty, until it ends a
	// membership. memberCount cannot become zero before then, so it is split. Only writes require mu.
	firstMember atomic.Uintptr
	// boundFuncs maps the address of a func value that is not on the heap to its result of Bind.
	boundFuncs sync.Map

	// mu guards the fields below.
	mu goruntime.UntrackedMutex
	// nestedCounts has the number of memberships of each goroutine that are inside another, of any group. The
	// outermost one is recorded as the goroutine's owner, which needs no lock.
	nestedCounts map[goruntime.Goroutine]int
	idle         chan struct{} // closed while memberCount is zero

	cleanups          map[uint64]*cleanup // by goroutine id
	cleanupEventCount int
	// hasCanceledGoroutines is true if a goroutine may be marked as canceled.
	hasCanceledGoroutines bool
	cancelCallbacks       map[goruntime.Goroutine]func()
	lockGuards            map[goruntime.Goroutine][]*goruntime.LockGuard
	coroutineCalls        map[uint64]*coroutineCall // by the id of the coroutine
	abortsAccepts         bool
}

// New returns a group with no members.
func New(options Options) *Group {
	group := &Group{options: options, done: make(chan struct{}), nestedCounts: map[goruntime.Goroutine]int{}, idle: make(chan struct{})}
	close(group.idle)
	group.activity = &Activity{}
	group.runner = group.Run
	group.cleanups = map[uint64]*cleanup{}
	group.cancelCallbacks = map[goruntime.Goroutine]func(){}
	group.lockGuards = map[goruntime.Goroutine][]*goruntime.LockGuard{}
	group.coroutineCalls = map[uint64]*coroutineCall{}
	group.label = goruntime.NewLabel()
	return group
}

// Current returns the group of the calling goroutine, or nil.
func Current() *Group { return findGroup(goruntime.GetLabel()) }

func findGroup(label goruntime.Label) *Group {
	goruntime.BeginUntracked()
	latest := latestGroup.Load()
	isLatest := latest != nil && latest.label == label
	goruntime.EndUntracked()
	if isLatest {
		return latest
	}
	found, _ := groupsByLabel.Load(label)
	group, _ := found.(*Group)
	return group
}

// Idle returns a channel that is closed once the group has no members.
func (group *Group) Idle() <-chan struct{} {
	group.mu.Lock()
	defer group.mu.Unlock()
	return group.idle
}

// IsRunning reports whether the group has members.
func (group *Group) IsRunning() bool {
	group.mu.Lock()
	defer group.mu.Unlock()
	return group.hasMembers()
}

// Done is closed when the group is stopped.
func (group *Group) Done() <-chan struct{} { return group.done }

// IsStopped reports whether Stop or Kill was called.
func (group *Group) IsStopped() bool {
	goruntime.BeginUntracked()
	isStopped := group.isStopped.Load()
	goruntime.EndUntracked()
	return isStopped
}

// Stop makes each member exit, running its deferred calls, when it next runs notebook code. A member
// inside a library call continues until that call returns, unless abortWait can end it.
func (group *Group) Stop() {
	group.mu.Lock()
	defer group.mu.Unlock()
	if !group.IsStopped() {
		group.isStopped.Store(true)
		close(group.done)
		if group.hasMembers() {
			groupWatcher.signalCancel()
		}
		group.cancelGoroutines()
	}
}

// Kill is Stop without deferred calls, as when a program ends.
func (group *Group) Kill() {
	group.skipDefers.Store(true)
	group.Stop()
	group.mu.Lock()
	defer group.mu.Unlock()
	if group.expireCleanups(time.Now()) {
		group.cancelGoroutines()
	}
}

func (group *Group) exitIfStopped() {
	if group.IsStopped() && group.findCleanup() == nil {
		group.BeginCleanup()
		group.exitGoroutine(group.skipDefers.Load())
	}
}

// exitGoroutine exits the calling goroutine; recover cannot prevent that.
func (group *Group) exitGoroutine(skipDefers bool) {
	if skipDefers && goruntime.CanExitWithoutDefers && !group.options.AlwaysUnwind {
		group.removeGoroutine()
		goruntime.ExitWithoutDefers()
	}
	runtime.Goexit()
}

// Exit replaces os.Exit in notebook code: it kills the caller's group.
func Exit(status int) {
	group := getOrCreateGroup()
	group.options.OnFault(&Fault{Kind: Exited, Status: status, Stack: captureStack()})
	group.Kill()
	group.exitGoroutine(true)
}

// ExitWithFault passes fault to the caller's group, and exits the calling goroutine, which must not be a
// member. It runs no deferred call, and requires goruntime.CanExitWithoutDefers.
func ExitWithFault(fault *Fault) {
	getOrCreateGroup().options.OnFault(fault)
	goruntime.ExitWithoutDefers() // Goexit cannot unwind past a panic that has run all deferred calls
}

// OnUnownedFault handles the faults of goroutines that belong to no group.
var OnUnownedFault = func(*Fault) {}

func getOrCreateGroup() *Group { return findOrCreateGroup(goruntime.GetLabel()) }

func findOrCreateGroup(label goruntime.Label) *Group {
	if group := findGroup(label); group != nil {
		return group
	}
	return New(Options{OnFault: OnUnownedFault, AlwaysUnwind: true})
}

// goroutines implements rt.Goroutines.
type goroutines struct{}

func init() {
	rt.Goroutines = goroutines{}
	goruntime.SetCancelHandler(Halt)
}

func (goroutines) Check() {
	if goruntime.GetStackSize() >= overflowSize {
		group := getOrCreateGroup()
		group.options.OnFault(&Fault{Kind: Overflowed, Stack: captureStack()})
		group.exitGoroutine(true)
	}
	if group := Current(); group != nil {
		group.exitIfStopped()
	}
}

func (goroutines) IsCanceled() bool {
	group := Current()
	return group != nil && group.IsStopped() && group.findCleanup() == nil
}

func (goroutines) AddMember(start func()) func() {
	label := goruntime.GetLabel()
	group := findOrCreateGroup(label).resolveDelegate()
	entry := group.reserveMember(start)
	if label == group.label {
		return entry
	}
	return func() {
		switchGroup(group.label)
		entry()
	}
}

func (goroutines) RunMember(fn func()) { runReservedMember(fn) }

func runReservedMember(fn func()) { Current().runLabeledMember(fn) }
