//go:build !(linkname && linux && amd64)

package goruntime

// InterceptCalls has no effect in this build.
func InterceptCalls[F any](F, func(original F) F) bool { return false }

// InterceptRoutes has no effect in this build.
func InterceptRoutes(func(RegisterRoute) RegisterRoute) {}

// InterceptServices has no effect in this build.
func InterceptServices(func(RegisterService) RegisterService) {}

// InterceptProcessWaits has no effect in this build.
func InterceptProcessWaits(func(WaitForProcess) WaitForProcess) {}

// EnableIOAborts has no effect in this build.
func EnableIOAborts() {}

// AbortIOWait has no effect in this build.
func (Goroutine) AbortIOWait(bool) {}
