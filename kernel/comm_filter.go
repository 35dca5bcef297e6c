package kernel

import (
	"encoding/json"
	"log/slog"
)

// CommFilter inspects the data of a comm message on arrival, concurrently with the running request. It
// must not block. A non-nil reply is sent immediately, and the target does not receive the message.
type CommFilter func(data json.RawMessage) (result any)

// SetCommFilter installs filter for the registered target with this name.
func (s *Server) SetCommFilter(name string, filter CommFilter) { s.commFilters.Store(name, filter) }

// receiveShell filters and queues r. It also queues a message that a filter has replied to, so that
// its busy and idle statuses stay in order.
func (s *Server) receiveShell(r *request) {
	var params commRequest
	if (r.Type == "comm_open" || r.Type == "comm_msg") && r.decode(&params) == nil {
		if err := callWithRecover(func() error { return s.filterRequest(r, params) }); err != nil {
			slog.Warn("comm filter failed", "cause", err)
		}
	}
	s.shellQueue.push(r)
}

func (s *Server) filterRequest(r *request, params commRequest) error {
	if _, hasFilter := s.commFilters.Load(params.Target); hasFilter && r.Type == "comm_open" {
		s.comms.add(params.ID, params.Target) // its messages may arrive while comm_open is queued
	}
	s.comms.mu.Lock()
	filter, hasFilter := s.commFilters.Load(s.comms.open[params.ID])
	s.comms.mu.Unlock()
	if !hasFilter {
		return nil
	}
	result := filter.(CommFilter)(params.Data)
	if result == nil {
		return nil
	}
	r.handledByFilter = true
	return comm{server: s, parent: r, id: params.ID}.Send(result)
}
