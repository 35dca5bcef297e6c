//go:build unix

package transport

import (
	"net"
	"os"
	"strconv"
	"syscall"

	"gotestcell/internal/procgroup"
)

// removeSocketsScript deletes a path only if its inode matches, because a restarted kernel may have
// bound the same path. The reaper holds each socket open, so that the inode is not reused and Bind
// does not replace the file.
const removeSocketsScript = `while [ $# -gt 0 ]; do find "$1" -inum "$2" -type s -delete; shift 2; done`

// RemoveIfKilled ensures that the socket files of listeners are removed even if this process is
// killed. Call cancel after closing them.
func RemoveIfKilled(listeners []net.Listener) (cancel func(), err error) {
	var files []*os.File
	var args []string
	for _, listener := range listeners {
		socket, isIPC := listener.(*net.UnixListener)
		var stat syscall.Stat_t
		if !isIPC || syscall.Stat(socket.Addr().String(), &stat) != nil {
			continue
		}
		file, err := socket.File()
		if err != nil {
			return nil, err
		}
		defer func() {
			_ = syscall.SetNonblock(int(file.Fd()), true) // passing the file to a child made the listener blocking
			_ = file.Close()
		}()
		path := socket.Addr().String()
		if path[0] != '/' {
			path = "./" + path
		}
		files = append(files, file)
		args = append(args, path, strconv.FormatUint(stat.Ino, 10))
	}
	if len(files) == 0 {
		return func() {}, nil
	}
	reaper, err := procgroup.StartReaper(removeSocketsScript, files, args...)
	return reaper.Cancel, err
}
