//go:build !linux

package readlog

import "syscall"

// getWorkingDirectory returns "" for an error. os.Getwd would call the log again.
func getWorkingDirectory(string) string {
	directory, _ := syscall.Getwd()
	return directory
}
