package testrunner

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"gotestcell/internal/output"
)

var outcomeIcons = map[Outcome]string{Passed: "✓", Failed: "✗", Errored: "⚠", Skipped: "○"}

// White text on each of these has a contrast of at least 4.5, whatever the page's background.
var outcomeColors = map[Outcome]string{Passed: "#1a7f37", Failed: "#cf222e", Errored: "#9a6700", Skipped: "#656d76"}

// Outcome returns the aggregate outcome of the cell. It is Skipped if no test ran.
func (r *Result) Outcome() Outcome {
	switch {
	case r.Failed > 0:
		return Failed
	case r.Errored > 0:
		return Errored
	case r.Passed > 0:
		return Passed
	}
	return Skipped
}

// Badge returns the short form of r, as in "✓ 4/4 · 1 skipped · stale".
func (r *Result) Badge() string {
	text := fmt.Sprintf("%s %d/%d", outcomeIcons[r.Outcome()], r.Passed, r.Passed+r.Failed+r.Errored)
	if r.Skipped > 0 {
		text += fmt.Sprintf(" · %d skipped", r.Skipped)
	}
	if r.Race {
		text += " · race detector"
	}
	if r.Stale {
		text += " · stale"
	}
	return text
}

// formatTitle returns the cell's label and the names of its first tests.
func (r *Result) formatTitle() string {
	const maxNames = 4
	var names []string
	for _, test := range r.Tests {
		if slices.Contains(names, test.Name) { // -count repeats it
			continue
		}
		if len(names) == maxNames {
			names = append(names, "…")
			break
		}
		names = append(names, test.Name)
	}
	return fmt.Sprintf("%s (%s)", r.Label, strings.Join(names, ", "))
}

// badgeRow is one test in the details of a badge.
type badgeRow struct {
	Test
	Depth       int
	Mark, Color string
	// Note follows the name. It omits a duration below minShownSeconds, so that running a notebook again does
	// not change its file.
	Note string
}

const (
	minShownSeconds = 0.25
	// maxSubtests is the maximum number of subtests with one outcome that are listed under a test.
	maxSubtests = 50
)

func buildBadgeRows(tests []Test, depth int) (rows []badgeRow) {
	outcomeCounts := map[Outcome]int{}
	for _, test := range tests {
		outcomeCounts[test.Outcome]++
		if depth > 0 && outcomeCounts[test.Outcome] > maxSubtests {
			continue
		}
		r := badgeRow{Test: test, Depth: depth, Mark: outcomeIcons[test.Outcome], Color: outcomeColors[test.Outcome], Note: test.Position.String()}
		if test.Outcome != Passed {
			r.Note = string(test.Outcome) + " at " + r.Note
		}
		if test.Duration >= minShownSeconds {
			r.Note += fmt.Sprintf(", %.2fs", test.Duration)
		}
		r.Output = strings.TrimRight(r.Output, "\n")
		rows = append(rows, r)
		rows = append(rows, buildBadgeRows(test.Subtests, depth+1)...)
	}
	for _, outcome := range []Outcome{Failed, Skipped, Passed} {
		if omittedCount := outcomeCounts[outcome] - maxSubtests; depth > 0 && omittedCount > 0 {
			summary := Test{Name: fmt.Sprint(omittedCount, " more"), Outcome: outcome}
			rows = append(rows, badgeRow{Test: summary, Depth: depth, Mark: outcomeIcons[outcome], Color: outcomeColors[outcome], Note: string(outcome)})
		}
	}
	return rows
}

// Only inline styles survive the HTML sanitizer of an untrusted notebook. Text inherits the page's color.
var badgeTemplate = template.Must(template.New("").Parse(strings.ReplaceAll(`
<details class="testcell-badge"{{if .Open}} open{{end}}>
<summary style="cursor:pointer;display:list-item;padding:2px 0">
<span style="background-color:{{.Color}};color:#fff;border-radius:10px;padding:2px 9px;font-weight:600;white-space:nowrap">{{.Badge}}</span>
{{with .Title}} {{.}}{{end}}{{with .Reason}} <i>{{.}}</i>{{end}}</summary>
{{range .Rows}}<div style="margin:4px 0 0 {{.Depth}}em;padding-left:1.2em">
<span style="background-color:{{if $.Stale}}{{$.Color}}{{else}}{{.Color}}{{end}};color:#fff;border-radius:8px;padding:0 4px">{{.Mark}}</span>
 <b>{{.Name}}</b> {{.Note}}
{{with .Output}}<pre style="margin:3px 0 3px 8px;padding:0 0 0 12px;border-left:2px solid #8c959f;white-space:pre-wrap">{{.}}</pre>{{end}}
</div>{{end}}
</details>`, "\n", "")))

// badgeContext is the context in which a badge is displayed.
type badgeContext int

const (
	// badgeInCell is below the tested cell. badgeInOtherCell adds a title. badgeInList also collapses the details.
	badgeInCell badgeContext = iota
	badgeInOtherCell
	badgeInList
)

func (r *Result) renderBadge(id string, displayContext badgeContext) output.Bundle {
	data := struct {
		Badge, Color, Title, Reason string
		Open, Stale                 bool
		Rows                        []badgeRow
	}{Badge: r.Badge(), Color: outcomeColors[r.Outcome()], Reason: r.Reason, Stale: r.Stale, Rows: buildBadgeRows(r.Tests, 0)}
	text := data.Badge
	if len(r.Tests) == 0 {
		data.Title = "no tests to run"
	} else if displayContext != badgeInCell {
		data.Title = r.formatTitle()
	}
	if data.Title != "" {
		text += "  " + data.Title
	}
	if r.Stale {
		data.Color = outcomeColors[Skipped]
		text += ": " + r.Reason
	}
	data.Open = !r.OK() && displayContext != badgeInList
	if displayContext != badgeInList && (!r.Stale || !r.OK()) {
		for _, row := range slices.DeleteFunc(slices.Clone(data.Rows), func(row badgeRow) bool { return r.OK() && row.Outcome == Passed && row.Output == "" }) {
			prefix := strings.Repeat("  ", row.Depth+1)
			text += strings.TrimSuffix(fmt.Sprintf("\n%s%s %s  %s\n%s", prefix, row.Mark, row.Name, row.Note, indentLines(row.Output, prefix+"    ")), "\n")
		}
	}
	var html strings.Builder
	_ = badgeTemplate.Execute(&html, data) // the template is constant, and strings.Builder cannot fail
	return output.Bundle{ID: id, Data: map[string]any{"text/plain": text, "text/html": html.String()}}
}

// newNoticeBundle returns a display of text in italics.
func newNoticeBundle(id, text string) output.Bundle {
	return output.Bundle{ID: id, Data: map[string]any{"text/plain": text, "text/html": "<i>" + template.HTMLEscapeString(text) + "</i>"}}
}
