package kernel

import (
	"context"
	"encoding/json"

	"gotestcell/internal/output"
)

// Debugger serves Jupyter's debug requests, which hold messages of the Debug Adapter Protocol.
type Debugger interface {
	// HandleRequest returns the response to request. It is called one request at a time, also while a cell
	// runs. The context is canceled on an interrupt.
	HandleRequest(ctx context.Context, request json.RawMessage) (response any)
	// Interrupt is called after the running request has been canceled, and must not block.
	Interrupt()
}

// SetDebugger makes the kernel advertise and serve debugger. Call it before Serve.
func (s *Server) SetDebugger(debugger Debugger) { s.debugger.Store(&debugger) }

// PublishDebugEvent sends event after the buffered output. It must marshal to a JSON object.
func (s *Server) PublishDebugEvent(event any) {
	content, _ := convertToObject(event)
	s.iopub.publishInOrder(nil, "debug_event", content)
}

// receiveControl gives debug requests a queue of their own, so that a slow one does not delay an interrupt.
func (s *Server) receiveControl(r *request) {
	if r.Type == "debug_request" {
		s.debugQueue.push(r)
	} else {
		s.controlQueue.push(r)
	}
}

func (s *Server) handleDebug(ctx context.Context, r *request) (object, error) {
	debugger := s.debugger.Load()
	if debugger == nil {
		return nil, &output.Error{Name: "BadRequest", Value: "this kernel has no debugger"}
	}
	var content json.RawMessage
	if err := r.decode(&content); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.cancelDebugRequest.Store(&cancel)
	return convertToObject((*debugger).HandleRequest(ctx, content))
}

func (s *Server) interruptDebugger() {
	if cancel := s.cancelDebugRequest.Load(); cancel != nil {
		(*cancel)()
	}
	if debugger := s.debugger.Load(); debugger != nil {
		(*debugger).Interrupt()
	}
}

func convertToObject(value any) (content object, err error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &content)
	}
	return content, err
}
