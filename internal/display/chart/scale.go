package chart

import (
	"math"
	"strconv"
	"time"
)

// interval is the extent of the values that it includes.
type interval struct {
	low, high float64
	isSet     bool
}

func (i *interval) include(value float64) {
	if !i.isSet {
		*i = interval{low: value, high: value, isSet: true}
	}
	i.low = min(i.low, value)
	i.high = max(i.high, value)
}

// locate returns the position of value, from 0 at low to 1 at high.
func (i interval) locate(value float64) float64 {
	if i.low == i.high {
		return 0.5
	}
	return (value - i.low) / (i.high - i.low)
}

// chooseStep returns the least of 1, 2 or 5 times a power of ten that divides span into at most count parts.
func chooseStep(span float64, count int) float64 {
	if span == 0 || math.IsInf(span, 0) {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(span/float64(count))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*float64(count) >= span {
			return factor * power
		}
	}
	return 10 * power
}

// trimRoundingError rounds value to 15 significant digits, which removes the error of a few binary operations.
func trimRoundingError(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 15, 64), 64) // a formatted float always parses
	return rounded + 0                                                            // -0 becomes 0
}

// listTicks returns the multiples of step in i, of which there are few.
func (i interval) listTicks(step float64) []float64 {
	const maxTicks = 20
	var ticks []float64
	for n := range maxTicks {
		if tick := trimRoundingError((math.Ceil(trimRoundingError(i.low/step)) + float64(n)) * step); tick <= i.high {
			ticks = append(ticks, tick)
		}
	}
	return ticks
}

// roundOutward extends i to round numbers, and returns its ticks.
func (i *interval) roundOutward() []float64 {
	step := chooseStep(i.high-i.low, 8)
	i.low = trimRoundingError(math.Floor(i.low/step) * step)
	i.high = trimRoundingError(math.Ceil(i.high/step) * step)
	return i.listTicks(step)
}

// listTimeTicks returns at most 5 ticks at whole days, hours, minutes, seconds or milliseconds.
func (i interval) listTimeTicks() []float64 {
	span := i.high - i.low
	if span == 0 {
		return []float64{i.low}
	}
	unit := 1.0
	for _, duration := range []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour} {
		if milliseconds := float64(duration.Milliseconds()); span >= 2*milliseconds {
			unit = milliseconds
		}
	}
	return i.listTicks(math.Ceil(span/unit/4) * unit)
}
