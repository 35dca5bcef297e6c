package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// DebugEvent is the content of a debug_event.
type DebugEvent struct {
	Event string
	Body  json.RawMessage
}

// maxQueuedDebugEvents is the number of unread events above which new ones are dropped.
const maxQueuedDebugEvents = 1024

// Debug sends a request of the Debug Adapter Protocol, and decodes the body of its response into body,
// unless that is nil. A response without success is an error.
func (c *Client) Debug(ctx context.Context, command string, arguments, body any) error {
	reply, err := c.requestReply(ctx, Control, "debug_request", object{"type": "request", "seq": 1, "command": command, "arguments": arguments})
	if err != nil {
		return err
	}
	response := struct {
		Success bool
		Message string
		Body    any
	}{Body: body}
	if err := json.Unmarshal(reply.Raw, &response); err != nil {
		return fmt.Errorf("malformed response to %s: %w", command, err)
	}
	if !response.Success {
		return errors.New(command + ": " + response.Message)
	}
	return nil
}

// DebugEvents returns the kernel's debug events, in order.
func (c *Client) DebugEvents() <-chan DebugEvent { return c.debugEvents }

func (c *Client) queueDebugEvent(content json.RawMessage) {
	var event DebugEvent
	if json.Unmarshal(content, &event) == nil && len(c.debugEvents) < maxQueuedDebugEvents {
		c.debugEvents <- event
	}
}
