//go:build !linkname || !linux || !(amd64 || arm64)

package goruntime

// ObserveAccepts has no effect in this build.
func ObserveAccepts(func(isExternal bool)) {}
