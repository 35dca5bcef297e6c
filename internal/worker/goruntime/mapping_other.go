//go:build !(linkname && linux && amd64)

package goruntime

// ObserveMappings has no effect in this build.
func ObserveMappings() bool { return false }
