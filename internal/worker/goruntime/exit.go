package goruntime

import (
	"runtime/debug"

	"gotestcell/internal/worker/goruntime/traceback"
)

// exitHook mirrors internal/runtime/exithook.Hook.
type exitHook struct {
	run          func()
	runOnFailure bool
}

// InterceptExit makes every later os.Exit call handler, on the calling goroutine. The handler must
// end that goroutine: if it returns, the runtime calls it again.
func InterceptExit(handler func(status int)) {
	runExitHook := func() {
		// The runtime does not pass the status to a hook, but the traceback has it.
		status, found := traceback.ParseExitStatus(string(debug.Stack()))
		if !found {
			status = 1
		}
		// The runtime has removed this hook, and holds the lock until the hook returns.
		InterceptExit(handler)
		exitHooksLock.Store(0)
		handler(status)
	}
	exitHooks = append(exitHooks, exitHook{run: runExitHook, runOnFailure: true})
}
