package client

import (
	"encoding/json"
	"strings"
)

// Response holds the messages whose parent is one request.
type Response struct {
	Reply *Content
	// Outputs holds the iopub messages in order, without status and execute_input.
	Outputs    []Content
	Prompts    []string
	Busy, Idle bool
}

// Content has the commonly used fields of all message types. Raw is the complete content.
type Content struct {
	Type string          `json:"-"`
	Raw  json.RawMessage `json:"-"`

	Status string `json:"status"`
	Count  int    `json:"execution_count"`
	State  string `json:"execution_state"`
	Prompt string `json:"prompt"`

	Name string `json:"name"`
	Text string `json:"text"`
	// Data is a MIME bundle, or the data of a comm message.
	Data      map[string]any `json:"data"`
	Transient struct {
		DisplayID string `json:"display_id"`
	} `json:"transient"`

	ErrorName  string   `json:"ename"`
	ErrorValue string   `json:"evalue"`
	Traceback  []string `json:"traceback"`

	Matches     []string `json:"matches"`
	CursorStart int      `json:"cursor_start"`
	CursorEnd   int      `json:"cursor_end"`
	Found       bool     `json:"found"`
}

// Plain returns the text/plain representation of a result, a display or an inspection.
func (c *Content) Plain() string {
	plain, _ := c.Data["text/plain"].(string)
	return plain
}

// Stream returns the text of the stream name: "stdout" or "stderr".
func (r *Response) Stream(name string) string {
	var text strings.Builder
	for _, out := range r.Outputs {
		if out.Type == "stream" && out.Name == name {
			text.WriteString(out.Text)
		}
	}
	return text.String()
}

// Result returns the text/plain representation of the cell's result, or "".
func (r *Response) Result() string {
	for _, out := range r.Outputs {
		if out.Type == "execute_result" {
			return out.Plain()
		}
	}
	return ""
}

// Text returns the outputs as a terminal would show them.
func (r *Response) Text() string {
	var text strings.Builder
	for _, out := range r.Outputs {
		switch out.Type {
		case "stream":
			text.WriteString(out.Text)
		case "execute_result", "display_data", "update_display_data":
			text.WriteString(out.Plain() + "\n")
		case "error":
			text.WriteString(strings.Join(out.Traceback, "\n") + "\n")
		}
	}
	return text.String()
}
