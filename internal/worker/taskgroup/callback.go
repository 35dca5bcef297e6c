package taskgroup

import (
	"reflect"
	"sync"

	"gotestcell/internal/worker/goruntime"
)

// getCallbackGroup returns the group of a callback that the calling goroutine passes to a library.
func getCallbackGroup() *Group {
	group := getOrCreateGroup().resolveDelegate()
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	if !group.activity.HasCallbacks.Load() { // a store would contend for the cache line
		group.activity.HasCallbacks.Store(true)
	}
	return group
}

// inheritCleanup returns run, extended to join the cleanup of the calling goroutine if that has one.
func (group *Group) inheritCleanup(run func(func())) func(func()) {
	parent := group.findCleanup()
	if parent == nil {
		return run
	}
	return func(callback func()) {
		group.joinCleanup(parent)
		run(callback)
	}
}

// runCallback is Run, but moves fn to a new goroutine if the caller has no label: it may be a runtime
// goroutine, such as the finalizer goroutine, which must not exit.
func (group *Group) runCallback(fn func()) {
	if successor := group.getSuccessor(); successor != nil && Current() == successor {
		fn()
		return
	}
	if goruntime.GetLabel() != nil {
		group.Run(fn)
		return
	}
	// A killed member runs no deferred call, so also return when the group is stopped.
	returned := make(chan struct{})
	group.Go(func() {
		defer close(returned)
		fn()
	})
	select {
	case <-returned:
	case <-group.done:
	}
}

func (goroutines) Guard(fn any) any {
	value := reflect.ValueOf(fn)
	if value.IsNil() {
		return fn
	}
	group := getCallbackGroup()
	if group.options.Guard != nil {
		if guarded := group.options.Guard(fn); guarded != nil {
			return guarded
		}
	}
	runCallback := group.inheritCleanup(group.runCallback)
	if callback, ok := fn.(func()); ok {
		return func() { runCallback(callback) }
	}
	return reflect.MakeFunc(value.Type(), func(args []reflect.Value) (results []reflect.Value) {
		for result := range value.Type().Outs() {
			results = append(results, reflect.Zero(result))
		}
		runCallback(func() { results = value.Call(args) })
		return results
	}).Interface()
}

func (goroutines) GetRunner() func(func()) {
	group := getCallbackGroup()
	return group.inheritCleanup(group.runner)
}

// Bind caches its result for a function without captured variables. A cached closure would keep those alive.
func (g goroutines) Bind(fn func()) func() {
	group := getCallbackGroup()
	address := goruntime.GetInterfaceData(fn)
	if goruntime.IsRaceEnabled || group.IsStopped() || goruntime.CountBytesToEnd(address) > 0 {
		run := g.GetRunner()
		return func() { run(fn) }
	}
	cached, isCached := group.boundFuncs.Load(address)
	if !isCached {
		cached, _ = group.boundFuncs.LoadOrStore(address, func() { group.Run(fn) })
	}
	bound, _ := cached.(func())
	return bound
}

// A boundCall is a result of bindOnce. It returns to boundCallPool when it is called.
type boundCall struct {
	run func(func())
	fn  func()
	// entry is the method value of call.
	entry func()
}

var boundCallPool sync.Pool

func (g goroutines) BindOnce(fn func()) func() { return bindOnce(g.GetRunner(), fn) }

func (g goroutines) AddFunc(fn func()) func() { return g.AddMember(bindOnce(runReservedMember, fn)) }

func (g goroutines) GoInWaitGroup(waitGroup any, fn func()) {
	counter, _ := waitGroup.(*sync.WaitGroup)
	counter.Add(1)
	go g.AddMember(func() {
		defer counter.Done()
		runReservedMember(fn)
	})()
}

// bindOnce returns a function that passes fn to run, and that must be called at most once.
func bindOnce(run func(func()), fn func()) func() {
	if goruntime.IsRaceEnabled { // the detector would report the reuse, or the pool would order unrelated goroutines
		return func() { run(fn) }
	}
	bound, _ := boundCallPool.Get().(*boundCall)
	if bound == nil {
		bound = &boundCall{}
		bound.entry = bound.call
	}
	bound.run = run
	bound.fn = fn
	return bound.entry
}

func (bound *boundCall) call() {
	run := bound.run
	fn := bound.fn
	bound.run = nil
	bound.fn = nil
	boundCallPool.Put(bound)
	run(fn)
}
