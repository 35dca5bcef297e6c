package notebook

import "sync/atomic"

var runningCell atomic.Int64

// Enter records the position of the running cell.
func Enter(cell int) { runningCell.Store(int64(cell)) }

// Before reports whether an earlier cell than the given one is running.
func Before(cell int) bool {
	position := runningCell.Load()
	return position != 0 && position < int64(cell)
}
