//go:build linkname

package goruntime

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	_ "unsafe" // for linkname
)

// Package syscall passes each write of the environment on to the runtime, while it holds the
// environment's lock. Those calls are redirected to the functions below.

//go:linkname setRuntimeVariable syscall.runtimeSetenv
func setRuntimeVariable(name, value string)

//go:linkname unsetRuntimeVariable syscall.runtimeUnsetenv
func unsetRuntimeVariable(name string)

//go:linkname clearRuntimeVariables syscall.runtimeClearenv
func clearRuntimeVariables(indexes map[string]int)

var environmentObserver func(name string, value any)

func init() {
	checks = append(checks, check{"writes of the environment (syscall.runtimeSetenv)", checkEnvironmentWrites})
}

// ObserveEnvironmentWrites calls observe on each goroutine that writes a variable, except for the worker's
// own. value is a string, or nil for a deletion. observe must not access the environment. The result is
// false if writes cannot be observed. Call it once, before other goroutines write the environment.
func ObserveEnvironmentWrites(observe func(name string, value any)) bool {
	if !CanPatchItabs { // as on the other platforms
		return false
	}
	environmentObserver = observe
	_, observesSet := redirectCall(syscall.Setenv, setRuntimeVariable, observeSetenv)
	_, observesUnset := redirectCall(syscall.Unsetenv, unsetRuntimeVariable, observeUnsetenv)
	_, observesClear := redirectCall(syscall.Clearenv, clearRuntimeVariables, observeClearenv)
	return observesSet && observesUnset && observesClear
}

func observeSetenv(name, value string) {
	setRuntimeVariable(name, value)
	reportEnvironmentWrite(name, value)
}

func observeUnsetenv(name string) {
	unsetRuntimeVariable(name)
	reportEnvironmentWrite(name, nil)
}

func observeClearenv(indexes map[string]int) {
	clearRuntimeVariables(indexes)
	for name := range indexes {
		reportEnvironmentWrite(name, nil)
	}
}

func reportEnvironmentWrite(name string, value any) {
	// The callback of a library's timer has no label either.
	if GetLabel() != nil || !strings.HasPrefix(findCallerOutside("syscall.", "os."), workerPrefix) {
		environmentObserver(name, value)
	}
}

func checkEnvironmentWrites() error {
	const name = "GOTESTCELL_SELFCHECK_WRITE"
	var values []any
	isObserved := ObserveEnvironmentWrites(func(_ string, value any) { values = append(values, value) })
	SetLabel(NewLabel())
	err := errors.Join(os.Setenv(name, "value"), os.Unsetenv(name))
	if !isObserved { // the static analysis then attributes the writes
		return err
	}
	return errors.Join(err, expectEqual("the written values", fmt.Sprint(values), "[value <nil>]"))
}
