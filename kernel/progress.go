package kernel

import (
	"strings"
	"sync"

	"github.com/google/uuid"

	"gotestcell/internal/output"
)

// detachedProgressID identifies no display, so front ends ignore its updates. The JupyterLab extension shows
// them as a notification.
const detachedProgressID = "gotestcell-progress"

// A progressDisplay shows the latest progress message of a request, until its next output or its end. The
// notebook therefore does not save it. The protocol can only remove all of a cell's outputs, so after
// other output the messages are updates of detachedProgressID.
type progressDisplay struct {
	mu sync.Mutex
	// id is empty unless the display is visible.
	id string
	// hasOutput is true once the request has other output, which clear_output would remove too.
	hasOutput bool
	isClosed  bool
}

func (s *sink) showProgress(text string) {
	p := &s.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed {
		return
	}
	bundle := output.Text(strings.TrimSpace(text))
	messageType := "update_display_data"
	if p.hasOutput {
		p.id = detachedProgressID
	} else if p.id == "" {
		messageType = "display_data"
		p.id = uuid.NewString()
	}
	bundle.ID = p.id
	s.publishUnlessSilent(messageType, newDisplayContent(bundle))
}

// removeProgress precedes any other output. isFinal is true at the end of the request.
func (s *sink) removeProgress(isFinal bool) {
	p := &s.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.id != "" && p.hasOutput {
		s.publishUnlessSilent("update_display_data", newDisplayContent(output.Bundle{Data: map[string]any{}, ID: p.id}))
	} else if p.id != "" {
		s.publishUnlessSilent("clear_output", object{"wait": false})
	}
	p.id = ""
	p.hasOutput = true
	p.isClosed = p.isClosed || isFinal
}
