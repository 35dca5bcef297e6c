package debughost

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// A thread is the shadow stack of one goroutine. It exists from the outermost call of instrumented code
// that pushes a frame until that returns, or the goroutine has exited.
type thread struct {
	rt.ShadowStack // first, for lookupThread
	debugger       *Debugger
	goroutine      goruntime.Goroutine
	// canceled is closed when the goroutine's task group is stopped. It is nil outside a group.
	canceled <-chan struct{}
	isExempt bool
	// test is the goroutine's test, as long as its first failure would be a stop.
	test Test

	// root is the Caller of the outermost frame. It has no function.
	root       frame
	rootHeader rt.Frame
	// pools[i] has the frames of the calls at depth i+1.
	pools [][]*frame
	// deepCaller is the Caller of the frames at maxDepth.
	deepCaller *frame
}

// noThread is in the empty entries of rt.ShadowStacks.
var noThread = &rt.ShadowStack{}

func getAddress(header *rt.Frame) rt.FrameAddress { return rt.FrameAddress(unsafe.Pointer(header)) }

// getTop returns the innermost frame, or t.root.
func (t *thread) getTop() *frame { return getFrame(*t.Top) }

func (t *thread) isCanceled() bool {
	select {
	case <-t.canceled:
		return true
	default:
		return false
	}
}

func (t *thread) hasExited() bool { return t.goroutine.HasExited(t.GoroutineID) }

func getCacheEntry(goroutineID uint64) **rt.ShadowStack { return &rt.ShadowStacks[uint8(goroutineID)] }

// lookupThread returns the thread of the calling goroutine, or nil.
func (d *Debugger) lookupThread() *thread {
	id := goruntime.GetGoroutineID()
	if stack := *getCacheEntry(id); stack.GoroutineID == id {
		return (*thread)(unsafe.Pointer(stack))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	t := d.threads[id]
	if t != nil {
		*getCacheEntry(id) = &t.ShadowStack
	}
	return t
}

// addThread creates the thread of the calling goroutine.
func (d *Debugger) addThread() *thread {
	t := &thread{debugger: d, goroutine: goruntime.GetCurrentGoroutine()}
	t.GoroutineID = goruntime.GetGoroutineID()
	if rt.IsTopInDescriptor {
		t.Top = (*rt.FrameAddress)(t.goroutine.GetTopFrameWord())
	} else {
		t.Top = new(rt.FrameAddress)
	}
	t.root.initialize(t, &t.rootHeader)
	*t.Top = getAddress(&t.rootHeader)
	if group := taskgroup.Current(); group != nil {
		t.canceled = group.Done()
		t.isExempt = d.host.IsInspecting(group)
	}
	if d.settings.Load().StopsOnAssertion {
		if test := d.host.GetCurrentTest(); test != nil && !test.Failed() {
			t.test = test
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.threads) >= d.sweepThreshold {
		d.removeExitedThreadsLocked()
	}
	d.threads[t.GoroutineID] = t
	*getCacheEntry(t.GoroutineID) = &t.ShadowStack
	return t
}

func (d *Debugger) removeThread(t *thread) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.removeThreadLocked(t)
}

func (d *Debugger) removeThreadLocked(t *thread) {
	if d.threads[t.GoroutineID] != t {
		return
	}
	delete(d.threads, t.GoroutineID)
	if entry := getCacheEntry(t.GoroutineID); *entry == &t.ShadowStack {
		*entry = noThread
	}
	if d.step.thread == t {
		d.setStepLocked(step{})
	}
}

// removeExitedThreadsLocked removes the threads whose goroutine has exited without popping its frames.
func (d *Debugger) removeExitedThreadsLocked() {
	for _, t := range d.threads {
		if t.hasExited() {
			d.removeThreadLocked(t)
		}
	}
	d.sweepThreshold = 2 * len(d.threads)
}

// listStoppableThreadsLocked returns the threads that can stop, by id.
func (d *Debugger) listStoppableThreadsLocked() []*thread {
	d.removeExitedThreadsLocked()
	threads := slices.SortedFunc(maps.Values(d.threads), func(a, b *thread) int { return cmp.Compare(a.GoroutineID, b.GoroutineID) })
	return slices.DeleteFunc(threads, func(t *thread) bool { return t.isExempt || t.isCanceled() })
}
