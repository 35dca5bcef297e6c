//go:build !linux && !darwin

package fingerprint

import (
	"io/fs"
	"time"
)

func getChangeTime(info fs.FileInfo) time.Time { return info.ModTime() }
