package display

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/worker/render"
)

type sale struct {
	Region string
	Amount float64
	Month  time.Month
	Day    time.Time
}

var sales = []sale{
	{"<north>", 2, time.March, time.UnixMilli(2000).UTC()},
	{"south", 3, time.February, time.UnixMilli(1000).UTC()},
	{"<north>", 4, time.March, time.UnixMilli(3000).UTC()},
	{"south", math.NaN(), time.March, time.UnixMilli(4000).UTC()},
}

func TestChartData(t *testing.T) {
	for expected, displayChart := range map[string]func(){
		`[{"order":0,"x":"<north>","y":6},{"order":1,"x":"south","y":3}]`:                                 func() { Chart(sales).Bar("Region", "Amount") },
		`[{"order":0,"x":"February","y":3},{"order":1,"x":"March","y":6}]`:                                func() { Chart(sales).Bar("Month", "Amount") },
		`[{"color":"<north>","x":2,"y":2}]`:                                                               func() { Chart(sales[:1]).Color("Region").Scatter("Amount", "Amount") },
		`[{"label":"1970-01-01 00:00:01","x":1000,"y":3},{"label":"1970-01-01 00:00:02","x":2000,"y":2}]`: func() { Chart(sales[:2]).Line("Day", "Amount") },
		`[{"end":2,"label":"[1, 2)","x":1,"y":2},{"end":6,"label":"[5, 6)","x":5,"y":1}]`:                 func() { Chart([]string{"1", "5", "1"}).Histogram("value") },
	} {
		r := newRecorder()
		displayChart()
		require.Len(t, r.shown, 1)
		encoded, err := json.Marshal(r.shown[0].Data[render.VegaLite].(map[string]any)["data"])
		require.NoError(t, err)
		assert.JSONEq(t, `{"values":`+expected+`}`, string(encoded))
		svg := r.shown[0].Data[render.SVG].(string)
		require.NoError(t, xml.Unmarshal([]byte(svg), new(struct{})))
		assert.NotRegexp(t, `NaN|%!`, svg)
	}
}

func TestTitleUpdatesShownChart(t *testing.T) {
	r := newRecorder()
	plot := Chart(sales).Bar("Region", "Amount").Title("Sales")
	assert.Equal(t, r.shown[0].ID, r.updates[0].ID)
	assert.Equal(t, "[Sales: bar chart of Amount by Region (rows omitted for a missing value: 1)]", r.updates[0].Plain())
	_, hasResult := render.Result(plot)
	assert.False(t, hasResult)
	result, _ := render.Result(Chart(sales))
	assert.Contains(t, result.Plain(), "call Bar")
}

func TestChartErrors(t *testing.T) {
	assert.PanicsWithError(t, `display.Chart: no field "amount"; the fields are Region, Amount, Month, Day`, func() { Chart(sales).Bar("Region", "amount") })
	assert.PanicsWithError(t, `display.Chart: field "Region" is not numeric: row 0 has "<north>"`, func() { Chart(sales).Histogram("Region") })
	assert.PanicsWithError(t, "display.Chart: rows is nil", func() { Chart(nil) })
}

func TestHTMLKeepsDollarSigns(t *testing.T) {
	r := newRecorder()
	HTML("$1 or $2")
	assert.Equal(t, `<div class="tex2jax_ignore mathjax_ignore">$1 or $2</div>`, r.shown[0].Data[render.HTML])
}
