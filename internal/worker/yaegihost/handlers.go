package yaegihost

import (
	"net/http"
	"sync"

	"gotestcell/internal/wire"
)

// HideDefaultHandlers empties http.DefaultServeMux, so that a notebook's server does not expose the
// worker's memory by default. restore registers the handlers of the package at path again.
func HideDefaultHandlers() (restore func(path string)) {
	linked := http.DefaultServeMux
	http.DefaultServeMux = http.NewServeMux()
	var restored sync.Map
	return func(path string) {
		if _, alreadyRestored := restored.LoadOrStore(path, true); !alreadyRestored {
			http.Handle(wire.DebugHandlerPatterns[path], linked)
		}
	}
}
