package kernel

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"gotestcell/internal/output"
)

type executeParams struct {
	Code            string            `json:"code"`
	Silent          bool              `json:"silent"`
	StoreHistory    bool              `json:"store_history"`
	UserExpressions map[string]string `json:"user_expressions"`
	AllowStdin      bool              `json:"allow_stdin"`
	StopOnError     bool              `json:"stop_on_error"`
}

func (s *Server) handleExecute(ctx context.Context, r *request) (object, error) {
	if r.aborted {
		return object{"status": "aborted"}, nil // a front end would show an execution_count beside the cell
	}
	reply := object{"execution_count": s.history.count(), "payload": []any{}, "user_expressions": object{}}
	params := executeParams{StoreHistory: true, StopOnError: true}
	err := r.decode(&params)
	if err == nil {
		err = s.runCell(ctx, r, params, reply)
	}
	if err != nil && !params.Silent {
		s.iopub.publishInOrder(r, "error", newErrorContent(err))
		if params.StopOnError {
			s.shellQueue.abortPending(r)
		}
	}
	return reply, err
}

// runCell runs the request's code and fills in the reply.
func (s *Server) runCell(ctx context.Context, r *request, params executeParams, reply object) error {
	cell := ExecuteRequest{Code: params.Code, Silent: params.Silent, StoreHistory: params.StoreHistory && !params.Silent, AllowStdin: params.AllowStdin}
	cell.readMetadata(r.Metadata)
	cell.Queue = s.shellQueue.yieldPendingCode
	if cell.StoreHistory {
		s.history.add(cell.Code)
	}
	cell.Count = s.history.count()
	reply["execution_count"] = cell.Count
	if !cell.Silent {
		s.iopub.publishInOrder(r, "execute_input", object{"code": cell.Code, "execution_count": cell.Count})
	}
	err := callWithRecover(func() error {
		cellSink := &sink{server: s, request: r, requestCtx: ctx, cell: cell}
		defer cellSink.removeProgress(true)
		payloads, err := s.handler.Execute(ctx, cell, cellSink)
		if len(payloads) > 0 {
			reply["payload"] = payloads
		}
		return err
	})
	if err == nil {
		reply["user_expressions"] = s.evaluateExpressions(ctx, params.UserExpressions)
	}
	return err
}

// readMetadata ignores malformed fields, because they are front-end conventions and not part of the
// protocol.
func (c *ExecuteRequest) readMetadata(rawJSON json.RawMessage) {
	_ = json.Unmarshal(rawJSON, &c.Metadata)
	c.ID, _ = c.Metadata["cellId"].(string)
	deleted, _ := c.Metadata["deletedCells"].([]any)
	for _, entry := range deleted {
		if id, isString := entry.(string); isString {
			c.Deleted = append(c.Deleted, id)
		}
	}
}

func (s *Server) evaluateExpressions(ctx context.Context, expressions map[string]string) object {
	values := object{}
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		var value object
		err := callWithRecover(func() error {
			bundle, err := s.handler.Evaluate(ctx, expressions[name])
			if err == nil {
				value = newBundleContent(bundle)
			}
			return err
		})
		values[name] = withStatus(value, err)
	}
	return values
}

// newBundleContent always includes both fields, because JupyterLab drops a display without metadata.
func newBundleContent(bundle output.Bundle) object {
	content := object{"data": object{}, "metadata": object{}}
	if bundle.Data != nil {
		content["data"] = bundle.Data
	}
	if bundle.Metadata != nil {
		content["metadata"] = bundle.Metadata
	}
	return content
}
