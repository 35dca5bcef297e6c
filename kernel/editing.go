package kernel

import (
	"context"
	"unicode/utf8"
)

// cursorRequest is a request about a cursor position in some code.
type cursorRequest struct {
	Code   string `json:"code"`
	Cursor *int   `json:"cursor_pos"`
	Detail int    `json:"detail_level"`
}

// cursorByteOffset converts c.Cursor from code points to bytes. It defaults to the end of c.Code.
func (c cursorRequest) cursorByteOffset() int {
	if c.Cursor != nil {
		remaining := *c.Cursor
		for offset := range c.Code {
			if remaining <= 0 {
				return offset
			}
			remaining--
		}
	}
	return len(c.Code)
}

func (c cursorRequest) countCodePoints(offset int) int {
	return utf8.RuneCountInString(c.Code[:min(max(offset, 0), len(c.Code))])
}

func (s *Server) handleIsComplete(_ context.Context, r *request) (object, error) {
	var params struct{ Code string }
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	status, indent := s.handler.IsComplete(params.Code)
	if status == Incomplete {
		return object{"status": status, "indent": indent}, nil
	}
	return object{"status": status}, nil
}

func (s *Server) handleComplete(ctx context.Context, r *request) (object, error) {
	var params cursorRequest
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	cursor := params.cursorByteOffset()
	found, err := s.handler.Complete(ctx, params.Code, cursor)
	if err != nil {
		return nil, err
	}
	if len(found.Matches) == 0 {
		found.Start = cursor
		found.End = cursor
	}
	start := params.countCodePoints(found.Start)
	end := params.countCodePoints(found.End)
	matches := []string{}
	types := []object{}
	for _, match := range found.Matches {
		matches = append(matches, match.Text)
		types = append(types, object{"start": start, "end": end, "text": match.Text, "type": match.Type, "signature": match.Signature})
	}
	return object{
		"matches": matches, "cursor_start": start, "cursor_end": end,
		"metadata": object{"_jupyter_types_experimental": types},
	}, nil
}

func (s *Server) handleInspect(ctx context.Context, r *request) (object, error) {
	var params cursorRequest
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	bundle, err := s.handler.Inspect(ctx, params.Code, params.cursorByteOffset(), params.Detail)
	if err != nil {
		return nil, err
	}
	content := newBundleContent(bundle)
	content["found"] = len(bundle.Data) > 0
	return content, nil
}
