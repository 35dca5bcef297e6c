package console

import (
	"sync"
	"time"
)

// draftDelay is the pause in typing after which the cell is compiled.
const draftDelay = 200 * time.Millisecond

// A draftCompiler compiles the cell that is being typed, whenever the user pauses.
type draftCompiler struct {
	compile func(code string)
	// mu guards the fields below, and the shell while the editor is open.
	mu    sync.Mutex
	code  string
	timer *time.Timer
}

// setCode replaces the text to compile. After a call with "", the shell is not used until the next call.
func (d *draftCompiler) setCode(code string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if code == d.code {
		return
	}
	d.code = code
	if d.timer != nil {
		d.timer.Stop()
	}
	d.timer = time.AfterFunc(draftDelay, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.code == code && code != "" {
			d.compile(code)
		}
	})
}
