//go:build !linkname || !unix

package goruntime

// ObserveListeners has no effect in this build.
func ObserveListeners(func(descriptor int)) {}
