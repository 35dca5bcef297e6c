package goruntime

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTickerTicksAtMostOncePerPeriod(t *testing.T) {
	const period, tickCount = 2 * tickerResolution, 3
	idleTicker := StartTicker(time.Hour)
	defer idleTicker.Stop()
	start := time.Now()
	ticker := StartTicker(period)
	defer ticker.Stop()
	for range tickCount {
		<-ticker.C
	}
	assert.GreaterOrEqual(t, time.Since(start), tickCount*period)
	assert.Empty(t, idleTicker.C)
}
