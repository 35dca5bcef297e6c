// Package chart converts the columns of a table to marks, and renders those as a Vega-Lite 5
// specification and as SVG. Sums and bins are computed here, so both forms show the same numbers.
package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gotestcell/internal/worker/render"
)

// Kind is the type of a chart.
type Kind string

// The types of chart.
const (
	Bar       Kind = "bar"
	Line      Kind = "line"
	Scatter   Kind = "scatter"
	Histogram Kind = "histogram"
)

// Options select a chart. X, Y and Color are column names; a histogram has no Y, and Color is optional.
type Options struct {
	Kind               Kind
	X, Y, Color, Title string
}

// The marks are saved in the notebook, so their number is bounded.
const (
	maxMarks  = 50_000
	maxSeries = 100
)

// Chart holds the marks of one chart.
type Chart struct {
	options      Options
	x, color     field
	marks        []mark
	binWidth     float64 // of a histogram
	omittedCount int     // rows with a missing x or y
}

// mark is a point or a bar. A nominal x and the series are indexes of their field's labels.
type mark struct {
	x, y   float64
	series int
}

// New computes the chart of table that options describe.
func New(table *render.Table, options Options) (*Chart, error) {
	c := &Chart{options: options}
	var y field
	var err error
	switch options.Kind {
	case Histogram:
		c.options.Y = "count"
		c.x, err = readField(table, options.X, quantitative)
		y.values = slices.Repeat([]float64{1}, table.RowCount)
	case Bar:
		c.x, err = readField(table, options.X, nominal)
	default:
		c.x, err = readField(table, options.X, inferred)
	}
	if err == nil && options.Kind != Histogram {
		y, err = readField(table, options.Y, quantitative)
	}
	if err == nil && options.Color != "" {
		c.color, err = readField(table, options.Color, nominal)
	}
	if err != nil {
		return nil, err
	}
	if len(c.color.labels) > maxSeries {
		return nil, fmt.Errorf("color field %q has %d distinct values; the limit is %d", options.Color, len(c.color.labels), maxSeries)
	}
	for row := range table.RowCount {
		m := mark{x: c.x.values[row], y: y.values[row]}
		if options.Color != "" {
			m.series = int(c.color.values[row])
		}
		if math.IsNaN(m.x) || math.IsNaN(m.y) {
			c.omittedCount++
		} else {
			c.marks = append(c.marks, m)
		}
	}
	if options.Kind == Histogram {
		c.assignBins()
	}
	if options.Kind != Scatter {
		slices.SortStableFunc(c.marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.series, b.series), cmp.Compare(a.x, b.x)) })
	}
	if c.hasBars() {
		c.sumMarks()
	}
	if len(c.marks) > maxMarks {
		return nil, fmt.Errorf("the %s chart has %d marks; the limit is %d, so sample or aggregate the rows", options.Kind, len(c.marks), maxMarks)
	}
	return c, nil
}

func (c *Chart) hasBars() bool { return c.options.Kind == Bar || c.options.Kind == Histogram }

// assignBins replaces each x with the start of its half-open bin.
func (c *Chart) assignBins() {
	const binCount = 20
	var extent interval
	isIntegral := true
	for _, m := range c.marks {
		extent.include(m.x)
		isIntegral = isIntegral && m.x == math.Trunc(m.x)
	}
	c.binWidth = chooseStep(extent.high-extent.low, binCount)
	if isIntegral {
		c.binWidth = max(c.binWidth, 1)
	}
	for i, m := range c.marks {
		c.marks[i].x = trimRoundingError(math.Floor(trimRoundingError(m.x/c.binWidth)) * c.binWidth)
	}
}

// sumMarks merges the adjacent marks that have the same x and series.
func (c *Chart) sumMarks() {
	var sums []mark
	for _, m := range c.marks {
		if last := len(sums) - 1; last >= 0 && sums[last].x == m.x && sums[last].series == m.series {
			sums[last].y += m.y
		} else {
			sums = append(sums, m)
		}
	}
	c.marks = sums
}

// Describe returns the chart's plain text.
func (c *Chart) Describe() string {
	text := fmt.Sprintf("%s chart of %s by %s", c.options.Kind, c.options.Y, c.options.X)
	if c.options.Kind == Histogram {
		text = "histogram of " + c.options.X
	}
	if c.options.Title != "" {
		text = c.options.Title + ": " + text
	}
	if c.omittedCount > 0 {
		text += " (" + c.formatSubtitle() + ")"
	}
	return "[" + text + "]"
}

func (c *Chart) formatSubtitle() string {
	if c.omittedCount == 0 {
		return ""
	}
	return fmt.Sprintf("rows omitted for a missing value: %d", c.omittedCount)
}
