package snapshot

import (
	"context"
	"reflect"
	"time"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// A timer is restored by scheduling it for the same instant again. Its first byte represents it in
// address sets. A timer in a library's struct is a resource, because its callback runs in no task group.

var timeChannelInfo = getTypeInfo(reflect.TypeFor[<-chan time.Time]())

type timerCopy struct {
	goruntime.Timer
	schedule goruntime.Schedule
}

func (t timerCopy) start() uintptr { return uintptr(t.GetAddress()) }

// visitTimer visits the time.Timer or time.Ticker at address. It may do so more than once.
func (w *walker) visitTimer(address unsafe.Pointer) {
	timer, ok := goruntime.GetTimer(address)
	switch {
	case !ok:
	case w.concurrent.contains(uintptr(address)):
		w.skipObject(object{}, ConcurrentlyWritten)
	case w.onTimer != nil:
		w.onTimer(timer)
	}
}

func (s *Snapshot) saveTimer(timer goruntime.Timer) {
	s.timers = append(s.timers, timerCopy{timer, timer.GetSchedule()})
}

// forEachChangedTimer calls visit for the timers that Restore schedules again.
func (s *Snapshot) forEachChangedTimer(visit func(timerCopy)) {
	for _, t := range s.timers {
		if !s.concurrent.contains(t.start()) && t.GetSchedule() != t.schedule {
			visit(t)
		}
	}
}

// findExpired returns the timers whose callbacks may have run since Save, and the contexts that such
// a timer cancels. Restoring them would repeat the callback.
func (s *Snapshot) findExpired() *addressSet {
	var w concurrentWalker
	for _, t := range s.timers {
		if t.MayHaveRunCallback(t.schedule) {
			w.untyped = append(w.untyped, object{t.GetAddress(), byteInfo, 1})
		}
	}
	for _, o := range s.deadlineContexts {
		deadline, _ := reflect.NewAt(o.info.typ, o.address).Interface().(context.Context).Deadline()
		if time.Now().Before(deadline) {
			continue
		}
		w.visited.addUnvisited(o)
		w.isStable = true                                           // to reach its channel and its children
		for _, f := range o.info.fields[0].info.pointerFields[1:] { // those of the embedded cancelCtx, except the parent
			w.scanObject(object{unsafe.Add(o.address, f.offset), f.info, 1})
		}
	}
	w.walkRoots(nil)
	return w.finishWalk()
}
