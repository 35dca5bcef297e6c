//go:build !linux || !amd64 || race

package rt

// Poll checks for cancellation. Generated code calls it in loops and on entry to recursive functions.
func Poll() { PollRequested() }

// CheckCancelAfterCall checks for cancellation. Generated code calls it after a library call returns.
func CheckCancelAfterCall() { PollPending() }
