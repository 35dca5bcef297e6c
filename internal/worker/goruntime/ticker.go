package goruntime

import "time"

// While any timer of the runtime is pending, the scheduler reads the clock at each goroutine switch, which
// slows a channel pipeline by a tenth. So the worker's periodic checks during a cell use a Ticker instead. One
// goroutine serves all of them, and sleeps in a system call.

// tickerResolution is the longest time for which that goroutine sleeps.
const tickerResolution = 5 * time.Millisecond

// A Ticker is a time.Ticker that needs no timer of the runtime. A tick can be late by tickerResolution.
type Ticker struct {
	// C receives the ticks. It holds one, and later ones are dropped.
	C      chan struct{}
	period time.Duration
}

var tickers struct {
	mu UntrackedMutex
	// nextTicks has the nanotime of the next tick of each started Ticker. It is nil unless serveTickers is running.
	nextTicks map[*Ticker]int64
}

// StartTicker returns a Ticker with period. The caller must stop it.
func StartTicker(period time.Duration) *Ticker {
	ticker := &Ticker{C: make(chan struct{}, 1), period: period}
	tickers.mu.Lock()
	defer tickers.mu.Unlock()
	if tickers.nextTicks == nil {
		tickers.nextTicks = map[*Ticker]int64{}
		go serveTickers()
	}
	tickers.nextTicks[ticker] = nanotime() + int64(period)
	return ticker
}

// Stop ends the ticks of t.
func (t *Ticker) Stop() {
	tickers.mu.Lock()
	defer tickers.mu.Unlock()
	delete(tickers.nextTicks, t)
}

func serveTickers() {
	SetLabel(nil)
	for hasTickers := true; hasTickers; hasTickers = sendTicks() {
		sleepWithoutTimer(tickerResolution)
	}
}

// sendTicks sends the ticks that are due, and reports whether any Ticker is started.
func sendTicks() bool {
	tickers.mu.Lock()
	defer tickers.mu.Unlock()
	now := nanotime()
	for ticker, nextTick := range tickers.nextTicks {
		if nextTick > now {
			continue
		}
		tickers.nextTicks[ticker] = now + int64(ticker.period)
		select {
		case ticker.C <- struct{}{}:
		default:
		}
	}
	if len(tickers.nextTicks) == 0 {
		tickers.nextTicks = nil
	}
	return tickers.nextTicks != nil
}
