package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"strings"
	"time"

	"gotestcell/internal/output"
	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

// object is a JSON object: the content of a message.
type object = map[string]any

// request is a verified message and its sender.
type request struct {
	*message.Message
	identity        string
	received        time.Time
	started         time.Time
	aborted         bool // an earlier cell failed while this request was queued
	isShutdown      bool // the server stops after replying to this request
	handledByFilter bool // a CommFilter has replied
}

func (r *request) decode(content any) error {
	if r.Oversize {
		return &output.Error{Name: "RequestTooLarge", Value: fmt.Sprintf("the request exceeds the size limit of %d MiB", MaxMessageSize>>20)}
	}
	if err := json.Unmarshal(r.Content, content); err != nil {
		return &output.Error{Name: "BadRequest", Value: fmt.Sprintf("malformed %s: %v", r.Type, err)}
	}
	return nil
}

// requestHandler handles one message type and returns the content of the reply. The status defaults to
// "ok". An error adds the error fields.
type requestHandler func(*Server, context.Context, *request) (object, error)

var shellHandlers = map[string]requestHandler{
	"kernel_info_request": (*Server).handleKernelInfo,
	"execute_request":     (*Server).handleExecute,
	"is_complete_request": (*Server).handleIsComplete,
	"complete_request":    (*Server).handleComplete,
	"inspect_request":     (*Server).handleInspect,
	"history_request":     (*Server).handleHistory,
	"comm_info_request":   (*Server).handleCommInfo,
	"comm_open":           (*Server).handleCommOpen,
	"comm_msg":            (*Server).handleCommMessage,
	"comm_close":          (*Server).handleCommClose,
	"shutdown_request":    (*Server).handleShutdown,
}

var controlHandlers = map[string]requestHandler{
	"kernel_info_request": (*Server).handleControlKernelInfo,
	"debug_request":       (*Server).handleDebug,
	"interrupt_request":   (*Server).handleInterrupt,
	"shutdown_request":    (*Server).handleShutdown,
}

func (s *Server) serveShell() {
	for r := s.shellQueue.pop(s.serverCtx); r != nil; r = s.shellQueue.pop(s.serverCtx) {
		// Register cancel first, so that an interrupt works as soon as the client sees "busy".
		ctx, cancel := context.WithCancel(s.serverCtx)
		s.setCancelRunning(cancel)
		r.started = time.Now()
		s.iopub.publishStatus(r, "busy")
		content := s.dispatchShell(ctx, r)
		cancel()
		s.setCancelRunning(nil)
		s.iopub.endRequest(r, func() { s.sendReply(s.shell, r, content) })
		if r.isShutdown {
			s.stop()
		}
	}
}

func (s *Server) serveControl(queue *requestQueue) {
	for r := queue.pop(s.serverCtx); r != nil; r = queue.pop(s.serverCtx) {
		r.started = time.Now()
		s.iopub.publishStatus(r, "busy")
		s.sendReply(s.control, r, s.dispatch(s.serverCtx, controlHandlers, r))
		s.iopub.publishStatus(r, "idle")
		if r.isShutdown {
			s.stop()
		}
	}
}

func (s *Server) dispatch(ctx context.Context, handlers map[string]requestHandler, r *request) object {
	var content object
	err := callWithRecover(func() (err error) {
		handle, isSupported := handlers[r.Type]
		if !isSupported {
			return &output.Error{Name: "BadRequest", Value: r.Type + " is not supported on this channel"}
		}
		content, err = handle(s, ctx, r)
		return err
	})
	return withStatus(content, err)
}

func (s *Server) sendReply(channel *transport.Router, r *request, content object) {
	if name, expectsReply := strings.CutSuffix(r.Type, "_request"); expectsReply {
		reply := message.Outgoing{Type: name + "_reply", Route: r.Route, Parent: r.RawHeader, Content: content}
		if r.Type == "execute_request" {
			reply.Metadata = object{"status": content["status"], "started": message.FormatTimestamp(r.started)}
		}
		_, frames, err := s.codec.Encode(reply)
		if err != nil { // the handler returned a value that JSON cannot encode
			reply.Content = withStatus(object{"execution_count": content["execution_count"]}, err)
			_, frames, _ = s.codec.Encode(reply)
		}
		channel.Send(r.identity, frames)
	} else if content["status"] == "error" {
		slog.Warn("could not handle a message", "type", r.Type, "cause", content["evalue"])
	}
}

// callWithRecover converts a panic in call to an error, so that a handler's bug fails one request and
// preserves the notebook's state.
func callWithRecover(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			report := fmt.Sprintf("internal error in the kernel: %v\n%s", cause, debug.Stack())
			err = &output.Error{Name: "InternalError", Value: fmt.Sprint(cause), Traceback: strings.Split(report, "\n")}
		}
	}()
	return call()
}

func withStatus(content object, err error) object {
	if content == nil {
		content = object{}
	}
	if err != nil {
		content["status"] = "error"
		maps.Copy(content, newErrorContent(err))
	} else if content["status"] == nil {
		content["status"] = "ok"
	}
	return content
}

func newErrorContent(err error) object {
	failure, isOutputError := errors.AsType[*output.Error](err)
	switch {
	case isOutputError:
	case errors.Is(err, context.Canceled):
		failure = &output.Error{Name: "Interrupted", Value: "the cell was interrupted"}
	default:
		failure = &output.Error{Name: "Error", Value: err.Error()}
	}
	traceback := failure.Traceback
	if len(traceback) == 0 { // front ends display only the traceback
		traceback = []string{failure.Error()}
	}
	return object{"ename": failure.Name, "evalue": failure.Value, "traceback": traceback}
}

func (s *Server) handleKernelInfo(context.Context, *request) (object, error) {
	features := []string{}
	if s.debugger.Load() != nil {
		features = append(features, "debugger")
	}
	return object{
		"protocol_version":       message.Version,
		"implementation":         s.info.Implementation,
		"implementation_version": s.info.Version,
		"banner":                 s.info.Banner,
		"language_info":          s.info.Language,
		"help_links":             append([]HelpLink{}, s.info.HelpLinks...),
		"debugger":               len(features) > 0,
		"supported_features":     features,
	}, nil
}

// handleControlKernelInfo handles kernel_info on the control channel. jupyter_server sends it on each
// new connection, which identifies the client.
func (s *Server) handleControlKernelInfo(ctx context.Context, r *request) (object, error) {
	s.iopub.serverDetected.Store(true)
	return s.handleKernelInfo(ctx, r)
}

func (s *Server) handleInterrupt(context.Context, *request) (object, error) {
	s.Interrupt()
	return nil, nil
}

func (s *Server) handleShutdown(_ context.Context, r *request) (object, error) {
	var params struct{ Restart bool }
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	r.isShutdown = true
	content := object{"status": "ok", "restart": params.Restart}
	// Notify the other clients on iopub.
	_, err := s.iopub.publish(r, "shutdown_reply", content)
	return content, err
}
