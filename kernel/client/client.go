// Package client is a Jupyter protocol client for tests and benchmarks. It works with any kernel.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"

	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

// Channel identifies one of the kernel's sockets.
type Channel int

// The sockets, in the order of message.Connection's ports.
const (
	Shell Channel = iota
	Control
	stdin
	iopub
)

// ErrDisconnected is the error when the kernel closes its sockets before it responds.
var ErrDisconnected = errors.New("the kernel disconnected")

// Client is a connection to one kernel. It is safe for concurrent use.
type Client struct {
	codec        *message.Codec
	conns        []*transport.Conn
	disconnected chan struct{} // closed when every socket has reached EOF
	debugEvents  chan DebugEvent

	mu    sync.Mutex
	calls map[string]*Call // by message id; guarded by mu
}

// Connect dials until the kernel accepts, and returns once it responds on both shell and iopub.
func Connect(ctx context.Context, connection message.Connection) (*Client, error) {
	codec, err := message.NewCodec(connection)
	if err != nil {
		return nil, err
	}
	c := &Client{codec: codec, disconnected: make(chan struct{}), calls: map[string]*Call{}}
	c.debugEvents = make(chan DebugEvent, maxQueuedDebugEvents)
	ports := connection.Ports()
	for channel, kind := range []zmq4.SocketType{Shell: zmq4.Dealer, Control: zmq4.Dealer, stdin: zmq4.Dealer, iopub: zmq4.Sub} {
		conn, err := dial(ctx, connection, *ports[channel], kind, codec.Session)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.conns = append(c.conns, conn)
	}
	c.conns[iopub].Send([][]byte{{transport.Subscribe}})
	go func() {
		var readers sync.WaitGroup
		for channel := range c.conns {
			readers.Go(func() { c.readLoop(Channel(channel)) })
		}
		readers.Wait()
		close(c.disconnected)
	}()
	if err := c.waitUntilReady(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func dial(ctx context.Context, connection message.Connection, port int, kind zmq4.SocketType, identity string) (*transport.Conn, error) {
	network, address, err := connection.Address(port)
	if err != nil {
		return nil, err
	}
	for {
		rawConn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			return transport.Open(rawConn, kind, identity, transport.Limits{MaxMessageBytes: 1 << 30})
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// waitUntilReady repeats kernel_info_request, with exponential backoff, until its idle status arrives.
// A missing status means that the iopub subscription was not yet active.
func (c *Client) waitUntilReady(ctx context.Context) error {
	for timeout := 5 * time.Millisecond; ; timeout *= 2 {
		call := c.Send(Request{Type: "kernel_info_request"})
		if err := call.WaitUntil(ctx, func(r *Response) bool { return r.Reply != nil }); err != nil {
			return err
		}
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		_, err := call.Wait(attemptCtx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Client) readLoop(channel Channel) {
	for {
		rawMessage, err := c.conns[channel].Receive()
		if err != nil {
			return
		}
		m, err := c.codec.Decode(rawMessage.Frames, rawMessage.Excess)
		if err != nil {
			continue
		}
		if m.Type == "debug_event" {
			c.queueDebugEvent(m.Content)
		}
		c.mu.Lock()
		call := c.calls[m.ParentHeader().ID]
		c.mu.Unlock()
		if call != nil {
			call.receive(channel, m)
		}
	}
}

// Close disconnects, and leaves the kernel running.
func (c *Client) Close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}
