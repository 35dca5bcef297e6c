//go:build linkname && (amd64 || arm64)

package goruntime

import (
	"cmp"
	"syscall"
)

func init() {
	checks = append(checks, check{"socket hooks (net.listenFunc, net.connectFunc, internal/poll.Accept4Func)", checkSocketHooks})
}

// checkSocketHooks passes an invalid descriptor to each hook, so it needs no network.
func checkSocketHooks() error {
	_, _, acceptErr := acceptFunc(-1, 0)
	return cmp.Or(
		expectEqual[error]("the error of listen", listenFunc(-1, 0), syscall.EBADF),
		expectEqual[error]("the error of connect", connectFunc(-1, &syscall.SockaddrUnix{Name: "selfcheck"}), syscall.EBADF),
		expectEqual[error]("the error of accept", acceptErr, syscall.EBADF),
	)
}
