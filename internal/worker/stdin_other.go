//go:build !(linux || darwin || freebsd)

package worker

import "context"

type stdin struct{}

// serveStdin is a no-op on these systems: os.Stdin returns EOF.
func (*worker) serveStdin(context.Context) (end func()) { return func() {} }
