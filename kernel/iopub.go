package kernel

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"gotestcell/internal/output"
	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

const (
	batchInterval = 50 * time.Millisecond
	batchSize     = 64 << 10
)

// chunk is output buffered for the next batch: stream text, or the update of a display.
type chunk struct {
	parent *request
	name   string // stream name or display id
	text   []byte
	update object
}

// iopub publishes the output of all requests in one total order. It batches and rate-limits the
// messages so that jupyter_server forwards all of them.
type iopub struct {
	socket    *transport.Publisher
	codec     *message.Codec
	serverCtx context.Context
	// serverDetected is set by evidence that a client is jupyter_server. See isRateLimited.
	serverDetected atomic.Bool

	mu            sync.Mutex // guards the fields below
	buffered      []chunk
	bufferedBytes int
	lastBatch     time.Time
	timer         *time.Timer // non-nil while a batch is scheduled
	meter         rateMeter
	// throttleCtx is the context of every backpressure wait. An interrupt cancels it, and the end of
	// each request replaces it.
	throttleCtx    context.Context
	cancelThrottle context.CancelFunc
}

func newIOPub(serverCtx context.Context, listener net.Listener, codec *message.Codec) *iopub {
	newWelcome := func(topic string) [][]byte {
		_, frames, _ := codec.Encode(message.Outgoing{
			Type: "iopub_welcome", Route: [][]byte{[]byte(topic)}, Content: object{"subscription": topic},
		})
		return frames
	}
	p := &iopub{socket: transport.NewPublisher(listener, transport.Limits{}, newWelcome), codec: codec, serverCtx: serverCtx}
	p.throttleCtx, p.cancelThrottle = context.WithCancel(serverCtx)
	return p
}

// publish sends a message immediately, ahead of buffered output. It never blocks, which the control
// channel requires.
func (p *iopub) publish(parent *request, messageType string, content object) (size int, err error) {
	outgoing := message.Outgoing{Type: messageType, Route: [][]byte{[]byte("kernel." + p.codec.Session + "." + messageType)}, Content: content}
	if parent != nil {
		outgoing.Parent = parent.RawHeader
	}
	_, frames, err := p.codec.Encode(outgoing)
	if err != nil {
		return 0, err
	}
	p.socket.Publish(frames)
	for _, frame := range frames {
		size += len(frame)
	}
	return size, nil
}

func (p *iopub) publishStatus(parent *request, state string) {
	_, _ = p.publish(parent, "status", object{"execution_state": state})
}

// publishInOrder sends a message after all buffered output.
func (p *iopub) publishInOrder(parent *request, messageType string, content object) {
	p.lockWhenWritable(false)
	defer p.mu.Unlock()
	p.flushLocked()
	p.publishAndCount(parent, messageType, content)
}

func (p *iopub) publishAndCount(parent *request, messageType string, content object) {
	switch size, err := p.publish(parent, messageType, content); {
	case err != nil:
		p.publishAndCount(parent, "stream", object{"name": output.Stderr, "text": "cannot show this output: " + err.Error() + "\n"})
	case messageType == "stream":
		p.meter.add(size)
	default:
		p.meter.add(0)
	}
}

func (p *iopub) publishStream(parent *request, name, text string) {
	for text != "" {
		text = p.bufferText(parent, name, text)
	}
}

// bufferText appends text to the batch, and returns the part that did not fit. Near the message limit,
// text is merged into the batch's previous chunk of the same stream, which reorders it relative to the
// other stream.
func (p *iopub) bufferText(parent *request, name, text string) (rest string) {
	p.lockWhenWritable(true)
	defer p.mu.Unlock()
	if p.truncateIfOverLimit(parent) {
		return ""
	}
	end := min(len(text), batchSize-p.bufferedBytes)
	for extra := 1; extra < utf8.UTFMax && end < len(text) && !utf8.RuneStart(text[end]); extra++ {
		end++
	}
	latest := chunk{parent: parent, name: name}
	index := p.findLastMatchingChunk(latest)
	if index < 0 || (index < len(p.buffered)-1 && p.isBelowMergeThreshold()) {
		index = len(p.buffered)
		p.buffered = append(p.buffered, latest)
	}
	p.buffered[index].text = append(p.buffered[index].text, text[:end]...)
	p.bufferedBytes += end
	p.flushOrSchedule()
	return text[end:]
}

// publishUpdate sends every state of the display id while the message rate is low. Otherwise it sends
// only the latest state in each batch, so that a progress bar does not slow its loop.
func (p *iopub) publishUpdate(parent *request, id string, content object) {
	p.lockWhenWritable(false)
	defer p.mu.Unlock()
	latest := chunk{parent: parent, name: id, update: content}
	if index := p.findLastMatchingChunk(latest); index >= 0 {
		p.buffered = slices.Delete(p.buffered, index, index+1)
	}
	p.buffered = append(p.buffered, latest)
	if p.isBelowMergeThreshold() {
		p.flushLocked()
	} else {
		p.flushOrSchedule()
	}
}

func (p *iopub) findLastMatchingChunk(c chunk) int {
	for index, other := range slices.Backward(p.buffered) {
		if other.parent == c.parent && other.name == c.name && (other.update == nil) == (c.update == nil) {
			return index
		}
	}
	return -1
}

func (p *iopub) flushOrSchedule() {
	if wait := batchInterval - time.Since(p.lastBatch); wait <= 0 || p.bufferedBytes >= batchSize {
		p.flushLocked()
	} else if p.timer == nil {
		p.timer = time.AfterFunc(wait, p.flush)
	}
}

func (p *iopub) flushLocked() {
	if len(p.buffered) == 0 {
		return
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	for _, c := range p.buffered {
		if c.update != nil {
			p.publishAndCount(c.parent, "update_display_data", c.update)
		} else {
			p.publishAndCount(c.parent, "stream", object{"name": c.name, "text": string(c.text)})
		}
	}
	p.buffered = nil
	p.bufferedBytes = 0
	p.lastBatch = time.Now()
	p.timer = nil
}

func (p *iopub) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flushLocked()
}

// endRequest sends the buffered output, the reply and the idle status, in that order. It resets the
// rate meter, as jupyter_server does on idle.
func (p *iopub) endRequest(r *request, reply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flushLocked()
	reply()
	p.publishStatus(r, "idle")
	p.lastBatch = time.Time{}
	p.meter = rateMeter{}
	p.cancelThrottle()
	p.throttleCtx, p.cancelThrottle = context.WithCancel(p.serverCtx)
}

func (p *iopub) close() {
	p.flush()
	p.socket.Close()
}
