package transport

import (
	"bufio"
	"context"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
)

// queuedMessage is a message, or a command whose body is the only frame.
type queuedMessage struct {
	command string
	frames  [][]byte
}

func (p queuedMessage) size() int {
	const overhead = 32 // per frame, so that empty frames count toward the limits
	size := 0
	for _, frame := range p.frames {
		size += overhead + len(frame)
	}
	return size
}

// sendQueue is one peer's bounded queue and its only writer.
type sendQueue struct {
	zmtp   *zmq4.Conn
	buffer *bufio.Writer
	limits Limits

	mu          sync.Mutex // guards the fields below
	changed     *sync.Cond
	messages    []queuedMessage
	unsentBytes int
	lagging     bool // throttle timed out, and unsentBytes has exceeded ThrottleBytes since
	closed      bool
}

func newSendQueue(zmtp *zmq4.Conn, buffer *bufio.Writer, limits Limits) *sendQueue {
	q := &sendQueue{zmtp: zmtp, buffer: buffer, limits: limits}
	q.changed = sync.NewCond(&q.mu)
	go q.writeLoop()
	return q
}

// Send queues a message, and never blocks. The frames must not be changed afterwards.
func (q *sendQueue) Send(frames [][]byte) { q.enqueue(queuedMessage{frames: frames}) }

func (q *sendQueue) enqueue(p queuedMessage) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.unsentBytes > q.limits.MaxBacklogBytes {
		q.disconnect()
	}
	if !q.closed {
		q.messages = append(q.messages, p)
		q.unsentBytes += p.size()
		q.changed.Broadcast()
	}
}

func (q *sendQueue) writeLoop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed {
		if len(q.messages) == 0 {
			q.changed.Wait()
			continue
		}
		next := q.messages[0]
		last := len(q.messages) == 1
		q.messages[0] = queuedMessage{}
		q.messages = q.messages[1:]
		q.mu.Unlock()
		err := q.write(next, last)
		q.mu.Lock()
		q.unsentBytes -= next.size()
		q.lagging = q.lagging && q.unsentBytes > q.limits.ThrottleBytes
		q.changed.Broadcast()
		if err != nil {
			q.disconnect()
		}
	}
}

func (q *sendQueue) write(p queuedMessage, flush bool) (err error) {
	if p.command != "" {
		err = q.zmtp.SendCmd(p.command, p.frames[0])
	} else {
		err = q.zmtp.SendMsg(zmq4.NewMsgFrom(p.frames...))
	}
	if err == nil && flush {
		err = q.buffer.Flush()
	}
	return err
}

// throttle limits the sender to the rate at which the peer reads. A peer that stops reading is marked
// as lagging and loses no messages. It is disconnected only if it stays stalled with a nearly full
// backlog.
func (q *sendQueue) throttle(ctx context.Context) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.lagging {
		q.lagging = q.waitForDrain(ctx, q.limits.ThrottleBytes, q.limits.ThrottleTimeout)
	}
	if q.waitForDrain(ctx, q.limits.MaxBacklogBytes/4*3, 5*q.limits.ThrottleTimeout) {
		q.disconnect()
	}
}

// waitForDrain blocks until q.unsentBytes <= threshold, timeout elapses, the queue is closed or ctx is
// canceled. It reports whether the queue failed to drain although ctx was not canceled. q.mu must be
// held.
func (q *sendQueue) waitForDrain(ctx context.Context, threshold int, timeout time.Duration) bool {
	if q.unsentBytes <= threshold {
		return false
	}
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(waitCtx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.changed.Broadcast()
	})()
	for q.unsentBytes > threshold && !q.closed && waitCtx.Err() == nil {
		q.changed.Wait()
	}
	return q.unsentBytes > threshold && ctx.Err() == nil
}

func (q *sendQueue) disconnect() {
	q.closed = true
	q.messages = nil
	_ = q.zmtp.Close()
	q.changed.Broadcast()
}

// Close sends the queued messages, unless the peer has stalled, and disconnects.
func (q *sendQueue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waitForDrain(context.Background(), 0, q.limits.ThrottleTimeout)
	q.disconnect()
}
