// Package wire is the RPC protocol between the kernel and its worker: the operations, their message
// types, and the connection.
//
// The connection is symmetric and multiplexed. Each message is one binary frame. A request carries a
// sequence number, which its reply or its cancellation repeats, so either side can have several calls
// in progress, and a handler can call back. A request with the number 0 is a notification: it has no
// reply, and is handled before the next message is read.
package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Op is the name of an operation, with the types of its request and reply. It has no methods, because they
// would be compiled for every operation, in each package that refers to it.
type Op[Request, Reply any] string

// None is an empty request or reply.
type None struct{}

// ErrClosed is the error of a call whose peer has disconnected.
var ErrClosed = errors.New("the connection to the worker is closed")

// Conn is one end of a connection. It is safe for concurrent use once Serve has started.
type Conn struct {
	// BeforeSend and AfterReceive are called for each message, to order it relative to the output
	// streams.
	BeforeSend, AfterReceive func()
	// BeforeHandle and AfterHandle are called around each handler, on its goroutine.
	BeforeHandle, AfterHandle func()

	reader   *bufio.Reader                                         // used only by Serve
	handlers map[string]func(context.Context, []byte) (any, error) // by Op; immutable once Serve has started
	closed   chan struct{}                                         // closed when Serve returns

	sendMu sync.Mutex
	writer io.Writer // guarded by sendMu

	mu      sync.Mutex
	lastID  uint64                        // guarded by mu
	replies map[uint64]chan message       // outgoing calls in progress, by ID; guarded by mu
	cancels map[uint64]context.CancelFunc // incoming calls in progress, by ID; guarded by mu
}

// NewConn returns a connection that reads nothing until Serve is called.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{
		BeforeSend: func() {}, AfterReceive: func() {}, BeforeHandle: func() {}, AfterHandle: func() {},
		reader: bufio.NewReader(in), writer: out, closed: make(chan struct{}),
		handlers: map[string]func(context.Context, []byte) (any, error){},
		replies:  map[uint64]chan message{}, cancels: map[uint64]context.CancelFunc{},
	}
}

// Handle registers handler for op. Each request runs on a new goroutine. Call it before Serve.
func (c *Conn) Handle[Request, Reply any](op Op[Request, Reply], handler func(context.Context, Request) (Reply, error)) {
	c.handlers[string(op)] = func(ctx context.Context, body []byte) (any, error) {
		c.BeforeHandle()
		defer c.AfterHandle()
		var request Request
		if err := unmarshal(body, &request); err != nil {
			return nil, err
		}
		return handler(ctx, request)
	}
}

// Call sends request and waits for the reply. Canceling ctx cancels the handler's context; Call still
// returns the handler's reply.
func (c *Conn) Call[Request, Reply any](ctx context.Context, op Op[Request, Reply], request Request) (reply Reply, err error) {
	err = c.call(ctx, string(op), request, &reply)
	return reply, err
}

// call decodes the reply to request into *reply.
func (c *Conn) call(ctx context.Context, op string, request, reply any) error {
	body, err := marshal(request)
	if err != nil {
		return err
	}
	responses := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.replies[id] = responses
	c.mu.Unlock()
	c.send(message{ID: id, Op: op, Body: body})
	defer context.AfterFunc(ctx, func() { c.send(message{ID: id, Cancel: true}) })()
	var response message
	select {
	case response = <-responses:
	case <-c.closed:
		if len(responses) == 0 {
			return ErrClosed
		}
		response = <-responses
	}
	if response.Error != "" {
		return errors.New(response.Error)
	}
	return unmarshal(response.Body, reply)
}

// Post sends request as a notification, without waiting. The peer reads no other message while it
// handles one, so the handler must not block.
func (c *Conn) Post[Request, Reply any](op Op[Request, Reply], request Request) {
	body, _ := marshal(request) // request types are plain data
	c.send(message{Op: string(op), Body: body})
}

func (c *Conn) send(m message) {
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	c.BeforeSend()
	_, _ = c.writer.Write(m.encode()) // Serve detects a closed connection
}

// Serve dispatches incoming messages until the peer disconnects.
func (c *Conn) Serve() {
	ctx, cancelAll := context.WithCancel(context.Background())
	defer cancelAll()
	defer close(c.closed)
	for {
		m, err := readMessage(c.reader)
		if err != nil {
			return
		}
		c.AfterReceive()
		if m.Op != "" && m.ID == 0 { // a notification, which completes before the next message is read
			_, _ = c.handlers[m.Op](ctx, m.Body)
			continue
		}
		c.mu.Lock()
		switch {
		case m.Op != "":
			handlerCtx, cancel := context.WithCancel(ctx)
			c.cancels[m.ID] = cancel
			go c.handleRequest(handlerCtx, cancel, m)
		case m.Cancel:
			if cancel := c.cancels[m.ID]; cancel != nil {
				cancel()
			}
		case c.replies[m.ID] != nil:
			c.replies[m.ID] <- m
			delete(c.replies, m.ID)
		}
		c.mu.Unlock()
	}
}

func (c *Conn) handleRequest(ctx context.Context, cancel context.CancelFunc, request message) {
	defer cancel()
	response := message{ID: request.ID}
	var reply any
	var err error
	if handler := c.handlers[request.Op]; handler != nil {
		reply, err = handler(ctx, request.Body)
	} else {
		err = fmt.Errorf("unknown operation %q", request.Op)
	}
	if err == nil {
		response.Body, err = marshal(reply)
	}
	if err != nil {
		response.Error = err.Error()
	}
	c.mu.Lock()
	delete(c.cancels, request.ID)
	c.mu.Unlock()
	c.send(response)
}
