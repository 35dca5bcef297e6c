package taskgroup

import (
	"sync/atomic"

	"gotestcell/internal/worker/goruntime"
)

// A shardedCounter is a reference count. While its owner knows that it stays positive, it can be split into one
// shard for each processor, so that goroutines that start and exit in parallel do not contend for a cache line.
// Only tryAdd and isPositive may be called concurrently with other methods.
type shardedCounter struct {
	// total is the count, less the shards' part, plus shardBias while it is split.
	total atomic.Int64
	// Each shard is shardBias plus its part while the counter is split, and otherwise 0.
	shards [8]struct {
		_     [cacheLineSize - 8]byte
		value atomic.Int64
	}
	_ [cacheLineSize]byte
}

const (
	cacheLineSize = 64
	// shardBias keeps a word positive whose part of the count is negative.
	shardBias = 1 << 60
)

func (c *shardedCounter) isPositive() bool { return c.total.Load() > 0 }

// tryAdd adds delta, unless the old or the new count is zero.
func (c *shardedCounter) tryAdd(delta int64) bool {
	goruntime.BeginUntracked()
	shard := &c.shards[goruntime.GetProcessorID()%len(c.shards)]
	isAdded := addUnlessZero(&shard.value, delta) || addUnlessZero(&c.total, delta)
	goruntime.EndUntracked()
	return isAdded
}

func addUnlessZero(word *atomic.Int64, delta int64) bool {
	for {
		value := word.Load()
		if value == 0 || value+delta == 0 {
			return false
		}
		if word.CompareAndSwap(value, value+delta) {
			return true
		}
	}
}

// add adds delta, and reports whether the count is then zero. The result is false while c is split.
func (c *shardedCounter) add(delta int64) (isZero bool) { return c.total.Add(delta) == 0 }

// split requires that c is not split, and that the count stays positive until the next merge.
func (c *shardedCounter) split() {
	c.total.Add(shardBias)
	for index := range c.shards {
		c.shards[index].value.Store(shardBias)
	}
}

// merge reverts split if c is split, and returns the count.
func (c *shardedCounter) merge() int64 {
	if c.shards[0].value.Load() == 0 {
		return c.total.Load()
	}
	var sum int64
	for index := range c.shards {
		sum += c.shards[index].value.Swap(0) - shardBias
	}
	return c.total.Add(sum - shardBias)
}
