package render

import (
	"fmt"
	"html"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// echartsPage is the method set of the charts and pages of go-echarts.
type echartsPage interface {
	Render(io.Writer) error
	RenderContent() []byte
	Validate()
}

// echartsStyle narrows a chart to its frame, which would otherwise clip the axis labels.
const echartsStyle = "<style>.item{max-width:100%}</style>"

var echartsHeightPattern = regexp.MustCompile(`class="item"[^>]*height:(\d+)px`)

// echartsOptionPattern matches the line of script that holds a chart's data, which go-echarts does not escape.
var echartsOptionPattern = regexp.MustCompile(`(?m)^\s*let option_.*$`)

// scriptDelimiterPattern matches the text that would end a script element, or prevent its end.
var scriptDelimiterPattern = regexp.MustCompile(`(?i)<(/script|!--)`)

// addECharts embeds the chart's page in a frame, in which its scripts load in order and stay isolated.
func addECharts(mimeData map[string]any, v reflect.Value) error {
	chart, ok := reflect.TypeAssert[echartsPage](getReceiver(v))
	if !ok {
		return nil
	}
	mimeData[Plain] = getTypeName(v.Type())
	var page strings.Builder
	if err := chart.Render(&page); err != nil {
		return err
	}
	const margin, defaultHeight = 60, 560
	frameHeight := 0
	for _, match := range echartsHeightPattern.FindAllStringSubmatch(page.String(), -1) {
		height, _ := strconv.Atoi(match[1]) // the pattern matches digits
		frameHeight += height + margin
	}
	if frameHeight == 0 {
		frameHeight = defaultHeight
	}
	source := echartsOptionPattern.ReplaceAllStringFunc(page.String(), func(line string) string {
		return scriptDelimiterPattern.ReplaceAllString(line, `\u003c$1`)
	})
	mimeData[HTML] = fmt.Sprintf(`<iframe sandbox="allow-scripts allow-downloads" style="width:100%%;height:%dpx;border:0;background-color:white" srcdoc="%s"></iframe>`,
		frameHeight, html.EscapeString(strings.Replace(source, "</head>", echartsStyle+"</head>", 1)))
	return nil
}
