package goruntime

import (
	"bytes"
	"sync/atomic"

	"gotestcell/internal/symbol"
)

// The two loads of a poll can add a fifth to the time of a short loop, and have no effect unless a goroutine is
// canceled. So FoldPolls turns each into one NOP, and SetCanceled restores them. The second load remains as the
// displacement of that NOP, so a goroutine that was preempted between the two can resume.

// pollNOP replaces the start of symbol.PollCode.
const pollNOP = "\x66\x66\x66\x0f\x1f\x84\x00"

// A polledModule has the polls of a plugin. Its fields change only while the world is stopped.
type polledModule struct {
	module               *module
	polls                []*[len(pollNOP)]byte
	isWritable, isFolded bool
	next                 *polledModule
}

var (
	// polledModules is the head of a list, newest first.
	polledModules atomic.Pointer[polledModule]
	// hasFoldedPolls is true if any module is folded. It changes only while the world is stopped.
	hasFoldedPolls bool
)

// RegisterPolls lets FoldPolls change the code of plugin. Calls must not overlap.
func RegisterPolls(plugin Module) {
	if !interceptsPollFaults || IsRaceEnabled {
		return
	}
	polled := &polledModule{module: (*module)(plugin), next: polledModules.Load()}
	text := segment{polled.module.text, polled.module.etext}.getBytes()
	for {
		index := bytes.Index(text, []byte(symbol.PollCode))
		if index < 0 {
			break
		}
		polled.polls = append(polled.polls, (*[len(pollNOP)]byte)(text[index:]))
		text = text[index+len(symbol.PollCode):]
	}
	if len(polled.polls) > 0 {
		polledModules.Store(polled)
	}
}

// FoldPolls replaces the registered polls by NOPs, unless a goroutine is canceled. It briefly stops the world if
// there are any. Calls must not overlap.
func FoldPolls() {
	// Modules are folded together, so the newest is the last to be folded.
	newest := polledModules.Load()
	if newest == nil || newest.isFolded || hasCanceledGoroutine() {
		return
	}
	for polled := newest; polled != nil && !polled.isFolded; polled = polled.next {
		polled.isWritable = polled.isWritable || makeTextWritable(polled.module)
	}
	RunWithGoroutinesStopped(func() {
		if !hasCanceledGoroutine() {
			writePolls(newest, true)
		}
	})
}

func hasCanceledGoroutine() (found bool) {
	forEachGoroutine(func(state *goroutineState) {
		g := Goroutine{state}
		found = found || (g.IsCanceled() && !g.IsLeaked())
	})
	return found
}

// restorePolls reverts FoldPolls. The world must be stopped.
func restorePolls() {
	if hasFoldedPolls {
		writePolls(polledModules.Load(), false)
	}
}

// writePolls folds or restores the polls of first and of all older modules.
func writePolls(first *polledModule, isFolded bool) {
	code := symbol.PollCode
	if isFolded {
		code = pollNOP
	}
	for polled := first; polled != nil; polled = polled.next {
		if polled.isWritable && polled.isFolded != isFolded {
			for _, poll := range polled.polls {
				copy(poll[:], code)
			}
		}
		polled.isFolded = isFolded
	}
	hasFoldedPolls = isFolded
}
