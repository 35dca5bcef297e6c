package rt

import "sync/atomic"

// Counter records the execution of one statement in a unit that was built for coverage.
type Counter struct {
	set   atomic.Bool
	cell  string
	index int
	next  *Counter
}

// executedCounters is a lock-free linked list of the counters that are set. It allocates nothing, so
// that tests that count allocations also pass with coverage.
var executedCounters atomic.Pointer[Counter]

// Count records that the statement at index in cell is about to run.
func (c *Counter) Count(cell string, index int) {
	if !c.set.Load() {
		c.addToList(cell, index)
	}
}

//go:norace
func (c *Counter) addToList(cell string, index int) {
	disableRaceSync()
	defer enableRaceSync()
	if c.set.Swap(true) {
		return
	}
	c.cell = cell
	c.index = index
	c.next = executedCounters.Load()
	for !executedCounters.CompareAndSwap(c.next, c) {
		c.next = executedCounters.Load()
	}
}

// TakeCoverage returns the statements that have run since the last call, by cell.
func TakeCoverage() map[string][]int {
	executed := map[string][]int{}
	for c := executedCounters.Swap(nil); c != nil; {
		next := c.next
		executed[c.cell] = append(executed[c.cell], c.index)
		c.set.Store(false)
		c = next
	}
	return executed
}
