// Package hook connects the display package to the worker, without adding to display's API.
package hook

import (
	"sync/atomic"

	"gotestcell/internal/output"
)

var current atomic.Pointer[output.Sink]

// SetSink sets the destination of subsequent displays.
func SetSink(sink output.Sink) { current.Store(&sink) }

// Sink returns the destination of displays, or nil outside a notebook.
func Sink() output.Sink {
	if sink := current.Load(); sink != nil {
		return *sink
	}
	return nil
}
