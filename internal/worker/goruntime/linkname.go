//go:build linkname

package goruntime

// The linker accepts these references only with -checklinkname=0. The worker is built with that
// flag and with this file's build tag.

import (
	"sync/atomic"
	_ "unsafe" // for linkname
)

const hasRestrictedLinknames = true

//go:linkname exitHooks internal/runtime/exithook.hooks
var exitHooks []exitHook

//go:linkname exitHooksLock internal/runtime/exithook.locked
var exitHooksLock atomic.Int32

//go:linkname setTestLogger internal/testlog.SetLogger
func setTestLogger(AccessLogger)

//go:linkname forEachItab runtime.iterate_itabs
func forEachItab(visit func(*Itab))

//go:linkname testBinary testing.testBinary
var testBinary string

//go:linkname failedTestCount testing.numFailed
var failedTestCount atomic.Uint32

// IsInBubble reports whether the calling goroutine is in a synctest bubble.
//
//go:linkname IsInBubble internal/synctest.IsInBubble
func IsInBubble() bool
