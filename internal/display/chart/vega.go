package chart

type object = map[string]any

// The size of the plotting area, in pixels.
const plotWidth, plotHeight = 520, 280

// BuildSpec returns the Vega-Lite 5 specification. Its data has fixed field names, since Vega-Lite
// parses dots and brackets in a name.
func (c *Chart) BuildSpec() map[string]any {
	x := object{"field": "x", "type": c.x.typ, "title": c.options.X}
	y := object{"field": "y", "type": quantitative, "title": c.options.Y}
	xTooltip := object{"field": "x", "title": c.options.X}
	switch {
	case c.options.Kind == Histogram:
		x["bin"] = object{"binned": true, "step": c.binWidth}
		xTooltip["field"] = "label"
	case c.x.typ == nominal:
		x["sort"] = object{"field": "order", "op": "min"}
		x["axis"] = object{"labelAngle": c.getLabelAngle(), "labelOverlap": true}
	case c.x.typ == temporal:
		x["scale"] = object{"type": "utc"}
		xTooltip["field"] = "label"
	default:
		x["scale"] = object{"zero": false}
	}
	tooltip := []object{xTooltip, {"field": "y", "type": quantitative, "title": c.options.Y}}
	encoding := object{"x": x, "y": y}
	if c.options.Color != "" {
		encoding["color"] = object{
			"field": "color", "type": nominal, "title": c.options.Color, "scale": object{"domain": c.color.labels},
			"legend": object{"orient": "bottom", "columns": 4}, // a narrow notebook would clip it on the right
		}
		tooltip = append(tooltip, object{"field": "color", "title": c.options.Color})
	}
	encoding["tooltip"] = tooltip
	spec := object{
		"$schema": "https://vega.github.io/schema/vega-lite/v5.json", "width": plotWidth, "height": plotHeight,
		"data": object{"values": c.listRecords()}, "encoding": encoding,
	}
	switch c.options.Kind {
	case Histogram:
		encoding["x2"] = object{"field": "end"}
		y["stack"] = "zero"
		spec["mark"] = object{"type": "bar"}
	case Bar:
		spec["mark"] = object{"type": "bar"}
	case Line:
		spec["mark"] = object{"type": "line", "point": c.showsVertices()}
	case Scatter:
		spec["mark"] = object{"type": "circle", "size": 40}
	}
	if !c.hasBars() {
		y["scale"] = object{"zero": false}
		zoomed := []string{"x", "y"}
		if c.x.typ == nominal {
			zoomed = []string{"y"}
		}
		spec["params"] = []object{{"name": "zoom", "select": object{"type": "interval", "encodings": zoomed}, "bind": "scales"}}
	}
	if c.options.Title != "" || c.omittedCount > 0 {
		spec["title"] = object{"text": c.options.Title, "subtitle": c.formatSubtitle()}
	}
	return spec
}

func (c *Chart) listRecords() []object {
	records := make([]object, len(c.marks))
	for i, m := range c.marks {
		record := object{"x": m.x, "y": m.y}
		switch {
		case c.options.Kind == Histogram:
			record["end"] = trimRoundingError(m.x + c.binWidth)
			record["label"] = "[" + c.x.formatValue(m.x) + ", " + c.x.formatValue(m.x+c.binWidth) + ")"
		case c.x.typ == nominal:
			record["x"] = c.x.formatValue(m.x)
			record["order"] = m.x
		case c.x.typ == temporal:
			record["label"] = c.x.formatValue(m.x)
		}
		if c.options.Color != "" {
			record["color"] = c.color.labels[m.series]
		}
		records[i] = record
	}
	return records
}

// showsVertices reports whether a line has few enough points to mark each.
func (c *Chart) showsVertices() bool { return len(c.marks) <= 200 }

// getLabelAngle returns the rotation in degrees at which the labels of a nominal x do not overlap.
func (c *Chart) getLabelAngle() int {
	for _, label := range c.x.labels {
		if len(label)*characterWidth > plotWidth/len(c.x.labels) {
			return -45
		}
	}
	return 0
}
