//go:build !linkname

package goruntime

// Without -checklinkname=0, as under go test, these variables are not the runtime's, so
// InterceptExit, SetAccessLogger and EnableTestMode have no effect.

import "sync/atomic"

const hasRestrictedLinknames = false

var (
	exitHooks       []exitHook
	exitHooksLock   atomic.Int32
	testBinary      string
	failedTestCount atomic.Uint32
)

func setTestLogger(AccessLogger) {}

func forEachItab(func(*Itab)) {}

// IsInBubble cannot detect a synctest bubble in this build.
func IsInBubble() bool { return false }
