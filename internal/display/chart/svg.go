package chart

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode"
)

// The layout around the plotting area, in pixels.
const (
	leftMargin, topMargin = 90, 48
	legendWidth           = 150
	characterWidth        = 7
	maxLabelLength        = 18 // in characters
	maxLegendEntries      = 16
	maxCategoryLabels     = 30
)

// palette is Vega's default categorical scheme, tableau10.
var palette = []string{"#4c78a8", "#f58518", "#e45756", "#72b7b2", "#54a24b", "#eeca3b", "#b279a2", "#ff9da6", "#9d755d", "#bab0ac"}

// canvas draws a chart with the origin at the top left of the plotting area.
type canvas struct {
	chart            *Chart
	svg              strings.Builder
	xDomain, yDomain interval
	bases            []float64 // the y at which each mark starts, which stacks bars
}

// RenderSVG returns the static form of the chart, on a white background.
func (c *Chart) RenderSVG() string {
	v := &canvas{chart: c}
	v.computeDomains()
	width := leftMargin + plotWidth + 60
	if c.options.Color != "" {
		width += legendWidth - 40
	}
	bottomMargin := 50
	if c.getLabelAngle() != 0 {
		bottomMargin = 120
	}
	height := topMargin + plotHeight + bottomMargin
	fmt.Fprintf(&v.svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11">`+
		`<rect width="100%%" height="100%%" fill="white"/><g transform="translate(%d %d)">`, width, height, leftMargin, topMargin)
	v.drawText(plotWidth/2, -28, `text-anchor="middle" font-weight="bold" font-size="14"`, c.options.Title)
	v.drawText(plotWidth/2, -12, `text-anchor="middle"`, c.formatSubtitle())
	v.drawText(plotWidth/2, float64(plotHeight+bottomMargin-10), `text-anchor="middle" font-weight="bold"`, c.options.X)
	v.drawText(-plotHeight/2, 14-leftMargin, `text-anchor="middle" font-weight="bold" transform="rotate(-90)"`, c.options.Y)
	v.drawAxes()
	v.drawMarks()
	v.drawLegend()
	return v.svg.String() + "</g></svg>"
}

func (v *canvas) computeDomains() {
	type stack struct {
		x          float64
		isNegative bool
	}
	heights := map[stack]float64{}
	v.bases = make([]float64, len(v.chart.marks))
	for i, m := range v.chart.marks {
		if v.chart.hasBars() {
			key := stack{m.x, m.y < 0}
			v.bases[i] = heights[key]
			heights[key] += m.y
			v.yDomain.include(0)
		}
		v.yDomain.include(v.bases[i] + m.y)
		v.xDomain.include(m.x)
		v.xDomain.include(m.x + v.chart.binWidth)
	}
	if v.chart.x.typ == nominal {
		v.xDomain = interval{low: -0.5, high: float64(len(v.chart.x.labels)) - 0.5, isSet: true}
	}
}

func (v *canvas) scaleX(x float64) float64 { return plotWidth * v.xDomain.locate(x) }

func (v *canvas) scaleY(y float64) float64 { return plotHeight * (1 - v.yDomain.locate(y)) }

// drawAxes also rounds the domains, so it precedes drawMarks.
func (v *canvas) drawAxes() {
	for _, tick := range v.yDomain.roundOutward() {
		fmt.Fprintf(&v.svg, `<path d="M0 %.1fh%d" stroke="#ddd"/>`, v.scaleY(tick), plotWidth)
		v.drawText(-6, v.scaleY(tick)+4, `text-anchor="end"`, field{}.formatValue(tick))
	}
	var ticks []float64
	switch x := v.chart.x; x.typ {
	case nominal:
		for index := 0; index < len(x.labels); index += (len(x.labels)-1)/maxCategoryLabels + 1 {
			ticks = append(ticks, float64(index))
		}
	case temporal:
		ticks = v.xDomain.listTimeTicks()
	default:
		ticks = v.xDomain.roundOutward()
	}
	angle := v.chart.getLabelAngle()
	for _, tick := range ticks {
		x := v.scaleX(tick)
		fmt.Fprintf(&v.svg, `<path d="M%.1f %dv5" stroke="#888"/>`, x, plotHeight)
		label := v.chart.x.formatValue(tick)
		attributes := `text-anchor="middle"`
		if angle != 0 {
			attributes = fmt.Sprintf(`text-anchor="end" transform="rotate(%d %.1f %d)"`, angle, x, plotHeight+10)
			label = truncateLabel(label)
		}
		v.drawText(x, plotHeight+17, attributes, label)
	}
	fmt.Fprintf(&v.svg, `<path d="M0 0v%dh%d" fill="none" stroke="#888"/>`, plotHeight, plotWidth)
}

// drawMarks draws one path for each series.
func (v *canvas) drawMarks() {
	c := v.chart
	shapes := make([]strings.Builder, max(len(c.color.labels), 1))
	points := make([]strings.Builder, len(shapes))
	for i, m := range c.marks {
		x := v.scaleX(m.x)
		y := v.scaleY(v.bases[i] + m.y)
		shape := &shapes[m.series]
		switch c.options.Kind {
		case Bar:
			fmt.Fprintf(shape, "M%.2f %.1fH%.2fV%.1fH%.2[1]fz", v.scaleX(m.x-0.45), y, v.scaleX(m.x+0.45), v.scaleY(v.bases[i]))
		case Histogram:
			fmt.Fprintf(shape, "M%.1f %.1fH%.1fV%.1fH%.1[1]fz", x+1, y, v.scaleX(m.x+c.binWidth), v.scaleY(v.bases[i]))
		case Line:
			fmt.Fprintf(shape, " %.1f,%.1f", x, y)
		}
		if c.options.Kind == Scatter || (c.options.Kind == Line && c.showsVertices()) {
			fmt.Fprintf(&points[m.series], "M%.1f %.1fh0", x, y) // the round cap draws a dot
		}
	}
	for series := range shapes {
		color := palette[series%len(palette)]
		if c.hasBars() {
			fmt.Fprintf(&v.svg, `<path d="%s" fill="%s"/>`, shapes[series].String(), color)
			continue
		}
		fmt.Fprintf(&v.svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, shapes[series].String(), color)
		fmt.Fprintf(&v.svg, `<path d="%s" stroke="%s" stroke-width="6" stroke-linecap="round" opacity="0.8"/>`, points[series].String(), color)
	}
}

func (v *canvas) drawLegend() {
	const left, lineHeight = plotWidth + 20, 16
	labels := v.chart.color.labels
	v.drawText(left, 8, `font-weight="bold"`, truncateLabel(v.chart.options.Color))
	for series, label := range labels {
		top := (series + 1) * lineHeight
		if series == maxLegendEntries {
			v.drawText(left, float64(top+9), "", fmt.Sprintf("… %d more", len(labels)-series))
			break
		}
		fmt.Fprintf(&v.svg, `<rect x="%d" y="%d" width="10" height="10" fill="%s"/>`, left, top, palette[series%len(palette)])
		v.drawText(left+15, float64(top+9), "", truncateLabel(label))
	}
}

// drawText drops the control characters of text, which XML forbids.
func (v *canvas) drawText(x, y float64, attributes, text string) {
	if text == "" {
		return
	}
	text = string(slices.DeleteFunc([]rune(text), unicode.IsControl))
	fmt.Fprintf(&v.svg, `<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(text))
}

func truncateLabel(label string) string {
	if runes := []rune(label); len(runes) > maxLabelLength {
		return string(runes[:maxLabelLength-1]) + "…"
	}
	return label
}
