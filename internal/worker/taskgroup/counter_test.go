package taskgroup

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShardedCounterKeepsConcurrentChangesAcrossMerges(t *testing.T) {
	const goroutineCount, iterationCount = 4, 2000
	var counter shardedCounter
	assert.False(t, counter.tryAdd(1), "the old count is zero")
	counter.add(1)
	var adders sync.WaitGroup
	for range goroutineCount {
		adders.Go(func() {
			for range iterationCount {
				assert.True(t, counter.tryAdd(2) && counter.tryAdd(-1))
			}
		})
	}
	for range iterationCount {
		counter.split()
		assert.Positive(t, counter.merge())
	}
	adders.Wait()
	const expectedCount = 1 + goroutineCount*iterationCount
	assert.EqualValues(t, expectedCount, counter.merge())
	assert.False(t, counter.tryAdd(-expectedCount), "the new count is zero")
	assert.True(t, counter.add(-expectedCount))
}
