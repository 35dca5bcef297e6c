package goruntime

import "unsafe"

// timerHeader mirrors runtime.timeTimer, which a *time.Timer or *time.Ticker points to.
type timerHeader struct {
	channel       unsafe.Pointer
	isInitialized bool
	timer         timerState
}

// timerState mirrors the first fields of runtime.timer.
type timerState struct {
	mu      uintptr
	astate  uint8
	state   uint8
	isChan  bool
	isFake  bool
	blocked uint32
	rand    uint32
	when    int64
	period  int64
}

//go:linkname stopTimer time.stopTimer
func stopTimer(timer *timerHeader) bool

//go:linkname resetTimer time.resetTimer
func resetTimer(timer *timerHeader, when, period int64) bool

// A Timer is the runtime's part of a time.Timer or a time.Ticker.
type Timer struct{ header *timerHeader }

// A Schedule is the state of a Timer. The zero value is that of a stopped one.
type Schedule struct{ when, period int64 }

// GetTimer returns the timer of the time.Timer or time.Ticker at address. ok is false if package time
// did not create it, or if it belongs to a synctest bubble.
func GetTimer(address unsafe.Pointer) (timer Timer, ok bool) {
	header := (*timerHeader)(address)
	return Timer{header}, CountBytesToEnd(address) >= unsafe.Sizeof(*header) && header.isInitialized && !header.timer.isFake
}

// GetAddress returns the address of the time.Timer or time.Ticker.
func (t Timer) GetAddress() unsafe.Pointer { return unsafe.Pointer(t.header) }

// GetSchedule counts a value that waits in the timer's channel as an expired schedule.
//
//go:norace
func (t Timer) GetSchedule() Schedule {
	state := &t.header.timer
	switch {
	case state.when > 0:
		return Schedule{state.when, state.period}
	case state.isChan && t.header.channel != nil && (*channelHeader)(t.header.channel).qcount > 0:
		return Schedule{when: 1}
	}
	return Schedule{}
}

// SetSchedule also empties the timer's channel. It can be called while the world is stopped.
func (t Timer) SetSchedule(schedule Schedule) {
	if schedule.when == 0 {
		stopTimer(t.header)
	} else {
		resetTimer(t.header, schedule.when, schedule.period)
	}
}

// MayHaveRunCallback reports whether t is the timer of a time.AfterFunc, and schedule has expired.
func (t Timer) MayHaveRunCallback(schedule Schedule) bool {
	return !t.header.timer.isChan && schedule.when > 0 && schedule.when <= nanotime()
}
