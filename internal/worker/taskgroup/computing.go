package taskgroup

import (
	"strings"
	"unsafe"

	"gotestcell/internal/worker/goruntime/traceback"
)

// maxDumpBytes limits the tracebacks that hasMember reads.
const maxDumpBytes = 64 << 20

// IsComputing reports whether a member is running, as in a sort, rather than blocked, as in a sleep.
// It briefly stops the world.
func (group *Group) IsComputing() bool {
	return group.hasMember(func(member traceback.Goroutine) bool { return !member.IsWaiting() })
}

// IsAccepting reports whether a member waits for a network connection. It briefly stops the world.
func (group *Group) IsAccepting() bool {
	return group.hasMember(func(member traceback.Goroutine) bool { return strings.Contains(member.Stack, "poll.(*FD).Accept(") })
}

func (group *Group) hasMember(matches func(traceback.Goroutine) bool) bool {
	if !group.IsRunning() {
		return false
	}
	goroutines, _ := traceback.DumpGoroutines(maxDumpBytes)
	for _, goroutine := range goroutines {
		if goroutine.HasMethodCall("taskgroup.(*Group).runLabeledMember", uintptr(unsafe.Pointer(group))) && matches(goroutine) {
			return true
		}
	}
	return false
}
