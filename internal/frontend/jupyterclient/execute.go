package jupyterclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"gotestcell/internal/output"
)

// Execute runs code as a cell without an id, and sends its output to sink. If the cell fails, the error is
// an *output.Error, and the requests that other clients have queued are not aborted.
func (s *Session) Execute(ctx context.Context, code string, sink output.Sink) error {
	if err := s.checkKernel(ctx); err != nil {
		return err
	}
	request, err := s.sendMessage(ctx, "execute_request", object{
		"code": code, "silent": false, "store_history": true, "user_expressions": object{}, "allow_stdin": false, "stop_on_error": false,
	})
	if err != nil {
		return err
	}
	var cellErr error
	err = s.readResponses(ctx, request, func(messageType string, rawContent json.RawMessage) error {
		var content struct {
			output.Bundle
			Name, Text, Status, Ename, Evalue string
			Traceback                         []string
			Wait                              bool
			Transient                         struct {
				ID string `json:"display_id"`
			}
		}
		_ = json.Unmarshal(rawContent, &content) // other types of message have other fields
		content.ID = content.Transient.ID
		switch {
		case messageType == "stream":
			sink.Stream(content.Name, content.Text)
		case messageType == "display_data":
			sink.Display(content.Bundle)
		case messageType == "update_display_data":
			sink.Update(content.Bundle)
		case messageType == "execute_result":
			sink.Result(content.Bundle)
		case messageType == "clear_output":
			sink.Clear(content.Wait)
		case content.Status == "error":
			cellErr = &output.Error{Name: content.Ename, Value: content.Evalue, Traceback: content.Traceback}
		case content.Status == "aborted":
			cellErr = errors.New("the code was not run, because an earlier cell in the queue failed")
		}
		return nil
	})
	return errors.Join(err, cellErr)
}

// checkKernel returns an error if the kernel is not gotestcell, because %%testcell would not isolate code
// there.
func (s *Session) checkKernel(ctx context.Context) error {
	request, err := s.sendMessage(ctx, "kernel_info_request", object{})
	if err != nil {
		return err
	}
	return s.readResponses(ctx, request, func(messageType string, rawContent json.RawMessage) error {
		var info struct{ Implementation string }
		if messageType == "kernel_info_reply" && (json.Unmarshal(rawContent, &info) != nil || info.Implementation != "gotestcell") {
			return fmt.Errorf("the session's kernel is %s, not Go (testcell)", info.Implementation)
		}
		return nil
	})
}
