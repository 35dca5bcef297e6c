//go:build !(linkname && linux && amd64)

package goruntime

// ObserveEnvironmentWrites returns false on this platform.
func ObserveEnvironmentWrites(func(name string, value any)) bool { return false }
