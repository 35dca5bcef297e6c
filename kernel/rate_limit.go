package kernel

import (
	"context"
	"time"

	"gotestcell/internal/output"
)

// jupyter_server drops output after 3,000 messages, or 3 MB of stream messages, within 3 s, and resets
// its counters at each idle status. The margins allow for a server that reads late, for the batch that
// crosses a limit, and for output that remains in the pipes of an interrupted cell.
const (
	rateWindow      = 3500 * time.Millisecond
	messageLimit    = 2500
	streamSoftLimit = 2_500_000
	streamHardLimit = 2_850_000 // hard limit for an interrupted cell, which is not throttled
	envelopeSize    = 700       // approximate size of a message without its text
)

type sentMessage struct {
	sentAt      time.Time
	streamBytes int
}

// rateMeter counts the messages and stream bytes of the last rateWindow, as jupyter_server does.
type rateMeter struct {
	recent      []sentMessage
	streamBytes int
	truncated   bool // an interrupted cell has reached streamHardLimit
}

func (m *rateMeter) add(streamBytes int) {
	m.expire()
	m.recent = append(m.recent, sentMessage{time.Now(), streamBytes})
	m.streamBytes += streamBytes
}

func (m *rateMeter) expire() {
	for len(m.recent) > 0 && time.Since(m.recent[0].sentAt) >= rateWindow {
		m.streamBytes -= m.recent[0].streamBytes
		m.recent = m.recent[1:]
	}
}

// isBelowMergeThreshold reports whether the message rate is low enough to send chunks without merging
// them.
func (p *iopub) isBelowMergeThreshold() bool {
	p.meter.expire()
	return len(p.meter.recent)+len(p.buffered) < messageLimit/3
}

func (p *iopub) isOverLimit(isStream bool) bool {
	p.meter.expire()
	return len(p.meter.recent)+len(p.buffered) >= messageLimit ||
		(isStream && p.estimateStreamBytes() >= streamSoftLimit)
}

func (p *iopub) estimateStreamBytes() int {
	return p.meter.streamBytes + p.bufferedBytes + len(p.buffered)*envelopeSize
}

// truncateIfOverLimit reports whether the stream text of an interrupted cell must be dropped, and
// prints a notice the first time. Otherwise the server would drop both the text and the cell's error.
func (p *iopub) truncateIfOverLimit(parent *request) bool {
	if !p.meter.truncated && p.throttleCtx.Err() != nil && p.estimateStreamBytes() >= streamHardLimit && p.isRateLimited() {
		p.meter.truncated = true
		p.flushLocked()
		p.publishAndCount(parent, "stream", object{"name": output.Stderr, "text": "\nThe rest of the interrupted cell's output is not shown.\n"})
	}
	return p.meter.truncated
}

// isRateLimited reports whether output passes through jupyter_server, which subscribes once to monitor
// the kernel and once for each browser. Both conditions are needed: two consoles also make two
// subscribers, and a direct client can inherit the server's environment or send its requests.
func (p *iopub) isRateLimited() bool {
	return p.serverDetected.Load() && p.socket.CountSubscribers() > 1
}

// lockWhenWritable locks p.mu once the subscribers can accept more output. It never waits while it
// holds p.mu, and does not wait between an interrupt and the end of that request.
func (p *iopub) lockWhenWritable(isStream bool) {
	p.mu.Lock()
	throttleCtx := p.throttleCtx
	p.mu.Unlock()
	p.socket.Throttle(throttleCtx)
	p.mu.Lock()
	for p.isOverLimit(isStream) && p.throttleCtx.Err() == nil && p.isRateLimited() {
		p.flushLocked()
		if len(p.meter.recent) == 0 {
			return
		}
		waitCtx, cancel := context.WithDeadline(p.throttleCtx, p.meter.recent[0].sentAt.Add(rateWindow))
		p.mu.Unlock()
		<-waitCtx.Done()
		cancel()
		p.mu.Lock()
	}
}

// cancelThrottling cancels all backpressure waits until the request ends, so that an interrupted cell
// does not block in a print.
func (p *iopub) cancelThrottling() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancelThrottle()
}
