package display

import (
	"fmt"

	"gotestcell/internal/display/chart"
	"gotestcell/internal/output"
	"gotestcell/internal/worker/render"
)

// Plot is a chart of the columns of a table. Bar, Line, Scatter and Histogram each show one chart, and
// panic if a field is unknown or has the wrong type. Title and Color apply before or after them.
type Plot struct {
	shown   //nolint:unused // see the type
	table   *render.Table
	options chart.Options
	handle  *Handle // nil until the chart is shown
}

// Chart returns a plot of rows, which may be whatever Table takes.
//
//	display.Chart(sales).Title("Sales").Color("Product").Bar("Region", "Amount")
func Chart(rows any) *Plot {
	table, err := render.NewFullTable(rows)
	if err != nil {
		panic(fmt.Errorf("display.Chart: %w", err))
	}
	return &Plot{table: table}
}

// Title sets the chart's title.
func (p *Plot) Title(title string) *Plot {
	updated := *p
	updated.options.Title = title
	return updated.updateOutput()
}

// Color draws a series in its own color for each value of field.
func (p *Plot) Color(field string) *Plot {
	updated := *p
	updated.options.Color = field
	return updated.updateOutput()
}

// Bar shows the sum of the field y for each value of the field x.
func (p *Plot) Bar(x, y string) *Plot { return p.displayChart(chart.Bar, x, y) }

// Line shows the field y against the field x, as points joined in the order of x.
func (p *Plot) Line(x, y string) *Plot { return p.displayChart(chart.Line, x, y) }

// Scatter shows a point at the fields x and y of each row.
func (p *Plot) Scatter(x, y string) *Plot { return p.displayChart(chart.Scatter, x, y) }

// Histogram shows the number of rows in each interval of field. A slice of numbers has the field "value".
func (p *Plot) Histogram(field string) *Plot { return p.displayChart(chart.Histogram, field, "") }

// String describes the plot.
func (p *Plot) String() string {
	if p.handle == nil {
		return "a chart without a type: call Bar, Line, Scatter or Histogram"
	}
	return string(p.options.Kind) + " chart"
}

// IsDisplayed reports whether the chart is shown already, in which case it is not a cell's result.
func (p *Plot) IsDisplayed() bool { return p != nil && p.handle != nil }

func (p *Plot) displayChart(kind chart.Kind, x, y string) *Plot {
	plot := *p
	plot.options.Kind = kind
	plot.options.X = x
	plot.options.Y = y
	plot.handle = newHandle(plot.renderBundle())
	return &plot
}

func (p *Plot) updateOutput() *Plot {
	if p.handle != nil {
		p.handle.replaceOutput(p.renderBundle())
	}
	return p
}

func (p *Plot) renderBundle() output.Bundle {
	rendered, err := chart.New(p.table, p.options)
	if err != nil {
		panic(fmt.Errorf("display.Chart: %w", err))
	}
	return output.Bundle{Data: map[string]any{render.Plain: rendered.Describe(), render.VegaLite: rendered.BuildSpec(), render.SVG: rendered.RenderSVG()}}
}
