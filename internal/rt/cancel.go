package rt

import "sync/atomic"

// Goroutines tracks the task group of each goroutine. Package taskgroup sets it.
var Goroutines interface {
	// Check exits the calling goroutine if its group is stopped.
	Check()
	// IsCanceled reports whether Check would exit the calling goroutine.
	IsCanceled() bool
	// AddMember reserves a membership in the calling goroutine's group. It returns the function that the caller must
	// pass to a go statement. That calls start, which must call RunMember, and is usually start itself.
	AddMember(start func()) func()
	// AddFunc is AddMember for a function that does not call RunMember. It reuses its results.
	AddFunc(fn func()) func()
	// GoInWaitGroup is the method Go of waitGroup, a *sync.WaitGroup, with a member of the caller's group.
	GoInWaitGroup(waitGroup any, fn func())
	// RunMember calls fn as the member that the creator of the calling goroutine reserved. It does not retain fn.
	RunMember(fn func())
	// Guard returns a wrapper of fn, of the same type, that a library can safely run on its own
	// goroutine.
	Guard(fn any) any
	// GetRunner returns a function that calls its argument as a member of the caller's group, and does not retain
	// it. A goroutine that has no other work must call it.
	GetRunner() func(func())
	// Bind returns a function that passes fn to the result of GetRunner.
	Bind(fn func()) func()
	// BindOnce is Bind for a result that is called at most once. It reuses those results.
	BindOnce(fn func()) func()
}

// RunMember is Goroutines.RunMember for a closure on the stack. A go statement thus allocates what it does in a program.
func RunMember(fn func()) { Goroutines.RunMember(HideFromEscapeAnalysis(fn)) }

// Go calls fn on a new goroutine of the caller's group.
func Go(fn func()) { go Goroutines.AddMember(func() { RunMember(fn) })() }

// A WaitGroup is a sync.WaitGroup whose goroutines are members of the caller's group.
type WaitGroup struct{ wrapped any }

// WrapWaitGroup takes a *sync.WaitGroup.
func WrapWaitGroup(waitGroup any) WaitGroup { return WaitGroup{waitGroup} }

// Go is sync.WaitGroup.Go.
func (w WaitGroup) Go(fn func()) { Goroutines.GoInWaitGroup(w.wrapped, fn) }

// CancelRequested is true while a canceled goroutine may be running.
var CancelRequested atomic.Bool

// CancelPending is true while a canceled goroutine may still return from a library call. Unlike CancelRequested
// it can stay true indefinitely, so hot loops do not poll it.
var CancelPending atomic.Bool

// PollRequested implements Poll for interpreted code, and for the platforms where it reads a flag.
func PollRequested() { callIfSet(&CancelRequested, checkCancel) }

// PollPending implements CheckCancelAfterCall in the same cases.
func PollPending() { callIfSet(&CancelPending, checkCancel) }

// IsCanceled reports whether the calling goroutine must exit. Generated code calls it after a Lock, so
// that it can unlock first.
func IsCanceled() bool {
	isCanceled := false
	callIfSet(&CancelPending, func() { isCanceled = Goroutines.IsCanceled() })
	return isCanceled
}

// callIfSet calls callback if flag is true. The inliner gives a call of a parameter a low cost, so
// small functions stay inlinable.
func callIfSet(flag *atomic.Bool, callback func()) {
	if flag.Load() {
		callback()
	}
}

//go:noinline
func checkCancel() { Goroutines.Check() }

// Int is for generated code, in which a local name can shadow int.
type Int = int

// MaxInt is math.MaxInt.
const MaxInt = int(^uint(0) >> 1)

// chunkLength is the number of iterations of a strip-mined loop between two polls.
const chunkLength = 1024

// BeginChunk checks for cancellation, and returns the limit of the chunk of a loop that begins at start.
func BeginChunk(start, limit int) int {
	Poll()
	return start + min(limit-start, chunkLength)
}

// checkCancelInWrapper is a separate function because it has another inlining cost; see linker.PrepareRuntime.
func checkCancelInWrapper() { CheckCancelAfterCall() }

// After is CheckCancelAfterCall around a call, so that its result is never used by a stopped cell.
func After[A any](a A) A {
	checkCancelInWrapper()
	return a
}

// After2 is After for two results.
func After2[A, B any](a A, b B) (A, B) {
	checkCancelInWrapper()
	return a, b
}

// After3 is After for three results.
func After3[A, B, C any](a A, b B, c C) (A, B, C) {
	checkCancelInWrapper()
	return a, b, c
}

// After4 is After for four results.
func After4[A, B, C, D any](a A, b B, c C, d D) (A, B, C, D) {
	checkCancelInWrapper()
	return a, b, c, d
}

// Guard wraps a function that a library will call on another goroutine.
func Guard[F any](fn F) F {
	guarded, _ := Goroutines.Guard(fn).(F)
	return guarded
}
