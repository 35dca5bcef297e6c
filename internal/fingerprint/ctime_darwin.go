package fingerprint

import (
	"io/fs"
	"syscall"
	"time"
)

func getChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
