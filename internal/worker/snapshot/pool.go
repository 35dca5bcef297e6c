package snapshot

import (
	"slices"
	"sync"
)

// A sync.Pool may drop its items at any time, so an empty pool is always a reachable state. Restore
// empties it, because an item may have been changed or added since Save. Its field New is ordinary memory.

// getPoolContent returns the fields of pool that precede New.
func getPoolContent(pool object) object {
	return object{pool.address, byteInfo, int(pool.info.fields[0].offset)}
}

func (s *Snapshot) savePool(pool object) { s.pools = append(s.pools, pool) }

func (s *Snapshot) emptyPools() {
	isUsed := func(pool object) bool {
		return !s.concurrent.contains(pool.start()) && slices.Max(getPoolContent(pool).bytes()) != 0
	}
	if !slices.ContainsFunc(s.pools, isUsed) {
		return
	}
	Pause(func() { // the garbage collector also writes pools
		for _, pool := range s.pools {
			if isUsed(pool) {
				live := (*sync.Pool)(pool.address)
				*live = sync.Pool{New: live.New}
			}
		}
	})
}
