package readlog

import "syscall"

// getWorkingDirectory is syscall.Getwd, but allocates nothing if the result equals previous. It returns "" for
// an error. os.Getwd would call the log again.
func getWorkingDirectory(previous string) string {
	var buffer [syscall.PathMax]byte
	length, err := syscall.Getcwd(buffer[:]) // it counts the final NUL
	if err == nil && string(buffer[:length-1]) == previous {
		return previous
	}
	directory, _ := syscall.Getwd()
	return directory
}
