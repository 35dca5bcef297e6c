package client

import "context"

type object = map[string]any

// ExecuteRequest is code to run. The zero options match those of a notebook, without stop_on_error.
type ExecuteRequest struct {
	Code        string
	ID          string
	Deleted     []string
	Silent      bool
	NoHistory   bool
	StopOnError bool
	Expressions map[string]string
	// Input returns the reply to a prompt. If it is nil, allow_stdin is false.
	Input func(prompt string) string
}

// Request returns the cell's execute_request.
func (c ExecuteRequest) Request() Request {
	metadata := object{}
	if c.ID != "" {
		metadata["cellId"] = c.ID
	}
	if c.Deleted != nil {
		metadata["deletedCells"] = c.Deleted
	}
	if c.Expressions == nil {
		c.Expressions = map[string]string{}
	}
	return Request{Type: "execute_request", Metadata: metadata, Input: c.Input, Content: object{
		"code": c.Code, "silent": c.Silent, "store_history": !c.NoHistory, "user_expressions": c.Expressions,
		"allow_stdin": c.Input != nil, "stop_on_error": c.StopOnError,
	}}
}

// Execute runs code. The failure of a cell is reported in the reply's status, not as an error.
func (c *Client) Execute(ctx context.Context, code string) (*Response, error) {
	return c.Do(ctx, ExecuteRequest{Code: code}.Request())
}

// Complete requests completions at cursor, an offset in code points.
func (c *Client) Complete(ctx context.Context, code string, cursor int) (*Content, error) {
	return c.requestReply(ctx, Shell, "complete_request", object{"code": code, "cursor_pos": cursor})
}

// Inspect requests help at cursor, an offset in code points.
func (c *Client) Inspect(ctx context.Context, code string, cursor, detail int) (*Content, error) {
	return c.requestReply(ctx, Shell, "inspect_request", object{"code": code, "cursor_pos": cursor, "detail_level": detail})
}

// IsComplete sends an is_complete_request. The result is the reply's status.
func (c *Client) IsComplete(ctx context.Context, code string) (*Content, error) {
	return c.requestReply(ctx, Shell, "is_complete_request", object{"code": code})
}

// Interrupt sends an interrupt_request.
func (c *Client) Interrupt(ctx context.Context) error {
	_, err := c.requestReply(ctx, Control, "interrupt_request", nil)
	return err
}

// Shutdown sends a shutdown_request.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := c.requestReply(ctx, Control, "shutdown_request", object{"restart": false})
	return err
}

func (c *Client) requestReply(ctx context.Context, channel Channel, kind string, content object) (*Content, error) {
	response, err := c.Do(ctx, Request{Channel: channel, Type: kind, Content: content})
	return response.Reply, err
}

// CommOpen returns the request that opens a comm. The kernel's replies are in Response.Outputs.
func CommOpen(id, target string) Request {
	return Request{Type: "comm_open", Content: object{"comm_id": id, "target_name": target, "data": object{}}}
}

// CommMessage returns the request that sends data through a comm.
func CommMessage(id string, data any) Request {
	return Request{Type: "comm_msg", Content: object{"comm_id": id, "data": data}}
}

// CommClose returns the request that closes a comm.
func CommClose(id string) Request {
	return Request{Type: "comm_close", Content: object{"comm_id": id, "data": object{}}}
}
