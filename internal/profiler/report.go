package profiler

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"path"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"golang.org/x/perf/benchunit"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

const (
	maxLineCount   = 10
	maxSourceRunes = 100
	// The flame graph and the text's call tree omit functions below these fractions of the total.
	minBarFraction  = 0.005
	minTextFraction = 0.05
)

// descriptions has the name of each kind's value, and the explanation of a profile without samples.
var descriptions = map[wire.ProfileKind]struct{ quantity, noSamples string }{
	wire.CPUProfile:   {"CPU time", "the profiler takes one for each 10 ms of CPU time"},
	wire.HeapProfile:  {"Allocated memory", "the profiler takes one for each 4 KiB allocated, on average"},
	wire.BlockProfile: {"Time blocked", "no goroutine finished waiting for a channel or a lock"},
	wire.MutexProfile: {"Time that other goroutines waited for a mutex", "no mutex was contended"},
}

// The colors of bars, which alternate by depth: orange for user code, and blue for libraries.
var (
	userColors    = [2]string{"#f9b872", "#fbd09b"}
	libraryColors = [2]string{"#a9c7e4", "#c6daee"}
)

//go:embed report.html
var reportHTML string

var reportTemplate = template.Must(template.New("report").Parse(reportHTML))

// report is the argument of reportTemplate.
type report struct {
	Title string
	Bars  []bar
	Lines []lineRow
}

// bar is a node of the flame graph.
type bar struct {
	// Function omits the directories of its package, which would fill a narrow bar. Tooltip has them.
	Function, Tooltip, Color string
	// Width is a percentage of the caller's width.
	Width   float64
	Callees []bar
}

type lineRow struct{ Self, Total, Position, Function, Source string }

// Render returns the flame graph and the most expensive lines, as HTML and as text.
func (p *Profile) Render() (output.Bundle, error) {
	description := descriptions[p.kind]
	root := p.buildCallTree()
	if root.value == 0 {
		return output.Text(fmt.Sprintf("The %s profile has no samples: %s.", p.kind, description.noSamples)), nil
	}
	r := renderer{kind: p.kind, total: root.value}
	content := report{Title: description.quantity + ": " + r.formatValue(r.total), Bars: r.buildBars(root, 0)}
	costs := p.listLineCosts()
	for _, cost := range costs[:min(len(costs), maxLineCount)] {
		content.Lines = append(content.Lines, lineRow{
			Self: r.formatShare(cost.self), Total: r.formatShare(cost.total), Function: cost.frame.Function,
			Position: fmt.Sprintf("%s:%d", filepath.Base(cost.frame.File), cost.frame.Line), Source: cost.frame.getSourceLine(),
		})
	}

	var html strings.Builder
	err := reportTemplate.Execute(&html, content)
	return output.Bundle{Data: map[string]any{"text/plain": r.formatText(content, root), "text/html": html.String()}}, err
}

// getSourceLine returns the text of the frame's line without tabs, truncated to maxSourceRunes.
func (f *Frame) getSourceLine() string {
	lines := strings.Split(f.Source, "\n")
	if f.Line < 1 || f.Line > len(lines) {
		return ""
	}
	text := []rune(strings.Join(strings.Fields(lines[f.Line-1]), " "))
	if len(text) > maxSourceRunes {
		return string(text[:maxSourceRunes]) + "…"
	}
	return string(text)
}

// renderer formats the values of a profile whose samples sum to total.
type renderer struct {
	kind  wire.ProfileKind
	total int64
}

func (r renderer) formatValue(value int64) string {
	if r.kind == wire.HeapProfile {
		return benchunit.Scale(float64(value), benchunit.Binary) + "B"
	}
	return benchunit.Scale(float64(value)/1e9, benchunit.Decimal) + "s"
}

func (r renderer) formatShare(value int64) string {
	if value == 0 {
		return "0"
	}
	return fmt.Sprintf("%s (%.1f%%)", r.formatValue(value), 100*float64(value)/float64(r.total))
}

func (r renderer) buildBars(caller *callNode, depth int) []bar {
	var bars []bar
	for _, node := range caller.listCallees(int64(minBarFraction * float64(r.total))) {
		colors := libraryColors
		if node.frame.isUserCode() {
			colors = userColors
		}
		bars = append(bars, bar{
			Function: path.Base(node.frame.Function),
			Tooltip:  fmt.Sprintf("%s in %s: %s", node.frame.Function, filepath.Base(node.frame.File), r.formatShare(node.value)),
			Color:    colors[depth%len(colors)],
			// Rounding down keeps the sum at most 100%, above which the last bar would wrap.
			Width:   math.Floor(1e4*float64(node.value)/float64(caller.value)) / 100,
			Callees: r.buildBars(node, depth+1),
		})
	}
	return bars
}

func (r renderer) formatText(content report, root *callNode) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	rows := []string{content.Title}
	if len(content.Lines) > 0 {
		rows = append(rows, "", "Self\tTotal\tLine\tFunction\tSource")
	}
	for _, line := range content.Lines {
		rows = append(rows, strings.Join([]string{line.Self, line.Total, line.Position, line.Function, line.Source}, "\t"))
	}
	rows = append(rows, "", "Total\tCall tree")
	rows = r.appendCallRows(rows, root, "")
	// Writes to a strings.Builder cannot fail.
	_, _ = table.Write([]byte(strings.Join(rows, "\n")))
	_ = table.Flush()
	return text.String()
}

func (r renderer) appendCallRows(rows []string, caller *callNode, indent string) []string {
	for _, node := range caller.listCallees(int64(minTextFraction * float64(r.total))) {
		rows = append(rows, r.formatShare(node.value)+"\t"+indent+node.frame.Function)
		rows = r.appendCallRows(rows, node, indent+"  ")
	}
	return rows
}
