// Package benchcompare compares each benchmark with its previous run, with benchstat's statistics:
// the median, its confidence interval, and the Mann-Whitney U test.
package benchcompare

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchmath"
	"golang.org/x/perf/benchunit"

	"gotestcell/internal/sliceset"
)

const confidence = 0.95

// A metric is one unit of one benchmark or sub-benchmark.
type metric struct{ name, unit string }

// History holds the latest samples of each metric. Its zero value is empty.
type History struct{ samples map[metric]*benchmath.Sample }

// RecordRun stores the results in outputs, each of which is the output of one benchmark function. It
// returns a table that compares them with the results that they replace, or "" if there are none.
func (h *History) RecordRun(outputs []string) string {
	if h.samples == nil {
		h.samples = map[metric]*benchmath.Sample{}
	}
	var rows []string
	hasWarning := false
	metrics, values := parseOutputs(outputs)
	for _, m := range metrics {
		previous := h.samples[m]
		current := benchmath.NewSample(values[m], &benchmath.DefaultThresholds)
		h.samples[m] = current
		if previous == nil {
			continue
		}
		before := benchmath.AssumeNothing.Summary(previous, confidence)
		after := benchmath.AssumeNothing.Summary(current, confidence)
		comparison := benchmath.AssumeNothing.Compare(previous, current)
		scaler := benchunit.CommonScale([]float64{before.Center, after.Center}, benchunit.ClassOf(m.unit))
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s ± %s\t%s ± %s\t%s (%s)\n", m.name, m.unit,
			scaler.Format(before.Center), before.PctRangeString(), scaler.Format(after.Center), after.PctRangeString(),
			comparison.FormatDelta(before.Center, after.Center), comparison))
		hasWarning = hasWarning || len(before.Warnings)+len(after.Warnings) > 0
	}
	if len(rows) == 0 {
		return ""
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// Writes to a strings.Builder cannot fail.
	_, _ = table.Write([]byte("name\tunit\tprevious\tcurrent\tchange\n" + strings.Join(rows, "")))
	_ = table.Flush()
	if hasWarning {
		text.WriteString("Too few samples: each run needs -count 4 to detect a change, and -count 6 for a confidence interval.\n")
	}
	return text.String()
}

// parseOutputs returns the metrics in outputs in order, and their values. If several outputs have
// the same benchmark name, the later ones get a numeric suffix.
func parseOutputs(outputs []string) (metrics []metric, values map[metric][]float64) {
	values = map[metric][]float64{}
	outputIndexesByName := map[string][]int{}
	for outputIndex, text := range outputs {
		for reader := benchfmt.NewReader(strings.NewReader(text), ""); reader.Scan(); {
			result, isResult := reader.Result().(*benchfmt.Result)
			if !isResult {
				continue
			}
			name := result.Name.String()
			outputIndexesByName[name] = sliceset.Add(outputIndexesByName[name], outputIndex)
			if count := len(outputIndexesByName[name]); count > 1 {
				name += fmt.Sprintf("#%d", count)
			}
			for _, value := range result.Values {
				m := metric{name, value.Unit}
				if values[m] == nil {
					metrics = append(metrics, m)
				}
				values[m] = append(values[m], value.Value)
			}
		}
	}
	return metrics, values
}
