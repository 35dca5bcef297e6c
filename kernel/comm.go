package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
)

// commRegistry holds the registered comm targets and the open comms.
type commRegistry struct {
	mu      sync.Mutex
	targets map[string]CommTarget // by name; guarded by mu
	open    map[string]string     // target name by comm id; guarded by mu
}

// RegisterComm lets clients open comms to the named target.
func (s *Server) RegisterComm(name string, target CommTarget) {
	s.comms.mu.Lock()
	defer s.comms.mu.Unlock()
	s.comms.targets[name] = target
}

func (c *commRegistry) add(id, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.targets[name] != nil {
		c.open[id] = name
	}
}

// lookupTarget returns the target of the comm with this id, or nil if the comm is not open.
func (c *commRegistry) lookupTarget(id string) CommTarget {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name, open := c.open[id]; open {
		return c.targets[name]
	}
	return nil
}

func (c *commRegistry) remove(id string) (wasOpen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, wasOpen = c.open[id]
	delete(c.open, id)
	return wasOpen
}

type commRequest struct {
	ID     string          `json:"comm_id"`
	Target string          `json:"target_name"`
	Data   json.RawMessage `json:"data"`
}

func (s *Server) handleCommInfo(_ context.Context, r *request) (object, error) {
	var params commRequest
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	s.comms.mu.Lock()
	defer s.comms.mu.Unlock()
	open := object{}
	for id, name := range s.comms.open {
		if params.Target == "" || params.Target == name {
			open[id] = object{"target_name": name}
		}
	}
	return object{"comms": open}, nil
}

func (s *Server) handleCommOpen(ctx context.Context, r *request) (object, error) {
	return s.handleCommRequest(r, func(params commRequest) error {
		s.comms.add(params.ID, params.Target)
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(params.Data, &fields)
		if len(fields) == 0 && s.comms.lookupTarget(params.ID) != nil {
			return nil
		}
		return s.callTarget(ctx, r, params)
	})
}

func (s *Server) handleCommMessage(ctx context.Context, r *request) (object, error) {
	return s.handleCommRequest(r, func(params commRequest) error { return s.callTarget(ctx, r, params) })
}

func (s *Server) handleCommClose(_ context.Context, r *request) (object, error) {
	return s.handleCommRequest(r, func(params commRequest) error {
		s.comms.remove(params.ID)
		return nil
	})
}

// handleCommRequest decodes r and calls handle. It publishes any error on iopub, because comm messages
// have no reply.
func (s *Server) handleCommRequest(r *request, handle func(commRequest) error) (object, error) {
	var params commRequest
	err := r.decode(&params)
	if err == nil {
		err = callWithRecover(func() error { return handle(params) })
	}
	if err != nil {
		s.iopub.publishInOrder(r, "error", newErrorContent(err))
	}
	return nil, nil
}

// callTarget passes a message to the comm's target. If the comm is not open, it sends comm_close so
// that the client does not wait.
func (s *Server) callTarget(ctx context.Context, r *request, params commRequest) error {
	if r.handledByFilter {
		return nil
	}
	end := comm{server: s, parent: r, id: params.ID}
	target := s.comms.lookupTarget(params.ID)
	if target == nil {
		end.publish("comm_close", object{})
		return nil
	}
	return target(ctx, end, params.Data, &sink{server: s, request: r, requestCtx: ctx, cell: ExecuteRequest{Count: s.history.count()}})
}

// comm implements Comm. Its messages have the request parent as their parent.
type comm struct {
	server *Server
	parent *request
	id     string
}

func (c comm) ID() string { return c.id }

func (c comm) Send(data any) error {
	encoded, err := json.Marshal(data)
	switch {
	case err != nil:
		return err
	case encoded[0] != '{':
		return fmt.Errorf("the data of a comm message must be a JSON object, not %T", data)
	case c.server.comms.lookupTarget(c.id) == nil:
		return fmt.Errorf("comm %s is closed", c.id)
	}
	c.publish("comm_msg", json.RawMessage(encoded))
	return nil
}

func (c comm) Close() {
	if c.server.comms.remove(c.id) {
		c.publish("comm_close", object{})
	}
}

func (c comm) publish(messageType string, data any) {
	c.server.iopub.publishInOrder(c.parent, messageType, object{"comm_id": c.id, "data": data})
}
