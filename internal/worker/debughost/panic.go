package debughost

import (
	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
)

// StopOnPanic is called on a goroutine whose panic was not recovered, and stops in the frames that it unwound.
func StopOnPanic(fault *wire.Fault) {
	d := active
	t := d.lookupThread()
	if t == nil || t.goroutine.GetPanicDepth() == 0 {
		return
	}
	defer d.endStep(t)
	settings := d.settings.Load()
	hasStopped := fault.Kind == wire.Assertion && settings.StopsOnAssertion // in StopOnAssertion
	if settings.StopsOnPanic && !hasStopped {
		d.stopOnException(t, string(fault.Kind)+": "+fault.Message)
	}
}

// StopOnAssertion implements rt.Debugger.
func (d *Debugger) StopOnAssertion(assertion *rt.Assertion) {
	if !d.settings.Load().StopsOnAssertion {
		return
	}
	if t := d.lookupThread(); t != nil {
		d.stopOnException(t, string(wire.Assertion)+": "+assertion.Error())
	}
}

func (d *Debugger) stopOnException(t *thread, message string) {
	d.stopAt(t, t.getTop(), message, func() wire.StopReason { return wire.StopException })
}
