package fingerprint

import (
	"io/fs"
	"syscall"
	"time"
)

// getChangeTime returns the inode change time, which cp -p and tar cannot reset, unlike ModTime.
func getChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
