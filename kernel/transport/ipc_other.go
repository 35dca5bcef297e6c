//go:build !unix

package transport

import "net"

// RemoveIfKilled is a no-op on platforms where Jupyter has no ipc transport.
func RemoveIfKilled([]net.Listener) (cancel func(), err error) { return func() {}, nil }
