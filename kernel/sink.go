package kernel

import (
	"context"
	"io"

	"gotestcell/internal/output"
)

// sink publishes output with one request as its parent.
type sink struct {
	server     *Server
	request    *request
	requestCtx context.Context // canceled when the request ends
	cell       ExecuteRequest
	progress   progressDisplay
}

func (s *sink) Stream(name, text string) {
	if name == output.Progress {
		s.showProgress(text)
	} else if !s.cell.Silent {
		s.removeProgress(false)
		s.server.iopub.publishStream(s.request, name, text)
	}
}

func (s *sink) Display(bundle output.Bundle) { s.publish("display_data", newDisplayContent(bundle)) }

// Update also applies in silent requests, because the display belongs to another cell.
func (s *sink) Update(bundle output.Bundle) {
	if bundle.ID != "" {
		s.server.iopub.publishUpdate(s.request, bundle.ID, newDisplayContent(bundle))
	}
}

func (s *sink) Result(bundle output.Bundle) {
	if s.cell.StoreHistory {
		s.server.history.setOutput(s.cell.Count, bundle.Plain())
	}
	content := newDisplayContent(bundle)
	content["execution_count"] = s.cell.Count
	s.publish("execute_result", content)
}

func (s *sink) Clear(wait bool) { s.publish("clear_output", object{"wait": wait}) }

func (s *sink) publish(messageType string, content object) {
	s.removeProgress(false)
	s.publishUnlessSilent(messageType, content)
}

func (s *sink) publishUnlessSilent(messageType string, content object) {
	if !s.cell.Silent {
		s.server.iopub.publishInOrder(s.request, messageType, content)
	}
}

// Input returns io.EOF after the request has ended, because no client prompts for a finished cell.
func (s *sink) Input(ctx context.Context, prompt string) (string, error) {
	if !s.cell.AllowStdin || s.requestCtx.Err() != nil {
		return "", io.EOF
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.requestCtx, cancel)()
	return s.server.requestInput(ctx, s.request, prompt)
}

func newDisplayContent(bundle output.Bundle) object {
	transient := object{}
	if bundle.ID != "" {
		transient["display_id"] = bundle.ID
	}
	content := newBundleContent(bundle)
	content["transient"] = transient
	return content
}
