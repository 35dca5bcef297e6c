//go:build linkname

package goruntime

import (
	"fmt"
	_ "unsafe" // for linkname
)

// The runtime has no hook for an unrecovered panic, and a recover in every method would be slow and
// would hide panics from the libraries that recover them. But after the last deferred call, the
// runtime calls preprintpanics on the panicking goroutine, before it changes any global state. The
// entry of that function is overwritten with a jump to handleFatalPanic.

// panicRecord mirrors the first fields of runtime._panic.
type panicRecord struct {
	arg  any
	link *panicRecord
}

//go:linkname preprintPanics runtime.preprintpanics
func preprintPanics(*panicRecord)

var fatalPanicHandler func(value any)

func init() {
	checks = append(checks, check{"unrecovered panics (runtime.preprintpanics, runtime._panic)", checkFatalPanics})
}

// InterceptFatalPanics makes an unrecovered panic call handler, on the panicking goroutine. If handler
// returns, the process crashes as usual. It reports false if the system forbids writable code.
func InterceptFatalPanics(handler func(value any)) bool {
	fatalPanicHandler = handler
	return writeBranch(getEntry(preprintPanics), jumpOpcode, handleFatalPanic)
}

// handleFatalPanic calls the handler, and then formats the panics' values as preprintpanics does.
func handleFatalPanic(record *panicRecord) {
	fatalPanicHandler(record.arg)
	for ; record != nil; record = record.link {
		switch value := record.arg.(type) {
		case error, fmt.Stringer:
			record.arg = fmt.Sprint(value)
		}
	}
}

// checkFatalPanics crashes the process if the runtime no longer calls the patched function.
func checkFatalPanics() error {
	values := make(chan any)
	isIntercepted := InterceptFatalPanics(func(value any) {
		values <- value
		select {}
	})
	if !isIntercepted {
		return nil
	}
	go panic("self-check")
	return expectEqual[any]("the intercepted value", <-values, "self-check")
}
