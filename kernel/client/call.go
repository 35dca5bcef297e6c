package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"gotestcell/kernel/message"
)

// Request is any message to a kernel.
type Request struct {
	Channel           Channel
	Type              string
	Content, Metadata any
	// Input returns the reply to a prompt of the kernel. It is called on a new goroutine.
	Input func(prompt string) string
}

// Call is a request that has been sent. It continues to collect output after the request has ended.
type Call struct {
	client  *Client
	request Request
	id      string

	mu       sync.Mutex // guards the fields below
	response Response
	err      error
	changed  chan struct{} // closed and replaced at every message
}

// Send sends request without waiting for the response.
func (c *Client) Send(request Request) *Call {
	id, frames, err := c.codec.Encode(message.Outgoing{Type: request.Type, Metadata: request.Metadata, Content: request.Content})
	call := &Call{client: c, request: request, err: err, changed: make(chan struct{})}
	if err == nil {
		c.mu.Lock()
		c.calls[id] = call
		c.mu.Unlock()
		call.id = id
		c.conns[request.Channel].Send(frames)
	}
	return call
}

// Do sends request and waits for the response. Later output is dropped.
func (c *Client) Do(ctx context.Context, request Request) (*Response, error) {
	call := c.Send(request)
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, call.id)
	}()
	return call.Wait(ctx)
}

// Wait blocks until the idle status and, if the request has one, the reply. It returns the partial
// response along with an error.
func (c *Call) Wait(ctx context.Context) (*Response, error) {
	hasReply := strings.HasSuffix(c.request.Type, "_request")
	err := c.WaitUntil(ctx, func(r *Response) bool {
		// Some kernels publish no status for control requests.
		return (r.Reply != nil || !hasReply) && (r.Idle || c.request.Channel == Control)
	})
	return c.Response(), err
}

// Response returns the messages received so far.
func (c *Call) Response() *Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	response := c.response
	return &response
}

// WaitUntil blocks until condition is true for the messages received so far.
func (c *Call) WaitUntil(ctx context.Context, condition func(*Response) bool) error {
	for disconnected := false; ; {
		c.mu.Lock()
		response := c.response
		err := c.err
		changed := c.changed
		c.mu.Unlock()
		if err != nil || condition(&response) {
			return err
		}
		if disconnected {
			return ErrDisconnected
		}
		select {
		case <-changed:
		case <-c.client.disconnected:
			disconnected = true
		case <-ctx.Done():
			return fmt.Errorf("waiting for the response to %s: %w", c.request.Type, context.Cause(ctx))
		}
	}
}

func (c *Call) receive(channel Channel, m *message.Message) {
	var content Content
	err := json.Unmarshal(m.Content, &content)
	content.Type = m.Type
	content.Raw = m.Content
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		c.err = fmt.Errorf("malformed %s: %w", m.Type, err)
	case channel == stdin:
		c.response.Prompts = append(c.response.Prompts, content.Prompt)
		if c.request.Input != nil {
			go c.sendInputReply(m, content.Prompt)
		}
	case channel != iopub:
		c.response.Reply = &content
	case m.Type == "status":
		c.response.Busy = c.response.Busy || content.State == "busy"
		c.response.Idle = c.response.Idle || content.State == "idle"
	case m.Type != "execute_input":
		c.response.Outputs = append(c.response.Outputs, content)
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Call) sendInputReply(inputRequest *message.Message, prompt string) {
	_, frames, err := c.client.codec.Encode(message.Outgoing{
		Type: "input_reply", Parent: inputRequest.RawHeader, Content: map[string]string{"value": c.request.Input(prompt)},
	})
	if err == nil {
		c.client.conns[stdin].Send(frames)
	}
}
