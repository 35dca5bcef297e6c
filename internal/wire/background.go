package wire

const (
	// StopGroups stops the goroutines of the cells' task groups with the given ids, closes their
	// listeners, and waits for their deferred calls.
	StopGroups Op[[]int, StopReply] = "stop groups"
	// DescribeGroups returns the cells' task groups that have a goroutine or a listener, by id.
	DescribeGroups Op[None, map[int]BackgroundWork] = "describe groups"
)

// StopReply describes what StopGroups ended.
type StopReply struct {
	// GoroutineCount includes AbandonedCount, the number that are still inside a library call.
	GoroutineCount, AbandonedCount int
	// Addresses are those of the closed listeners.
	Addresses []string
}

// BackgroundWork is what a task group has left running.
type BackgroundWork struct {
	// Positions has an element per goroutine: its innermost line in a cell, or else the library
	// function that it started with, or else "".
	Positions []string
	// Addresses are those of the open listeners. One may be repeated.
	Addresses []string
}
