//go:build !(linkname && linux && amd64)

package goruntime

// InterceptCleanups has no effect in this build.
func InterceptCleanups(CleanupInterceptor, func(string) bool) bool { return false }
