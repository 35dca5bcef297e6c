// Package display prints as text what the notebook showed as rich output.
package display

import (
	"encoding/json"
	"fmt"
	"image"
	"strings"
	"sync"

	"gotestcell/internal/worker/render"
)

// Data is an output, as in gophernotes. It is empty once it has been printed.
type Data struct{ Data, Metadata, Transient map[string]any }

// Clear is a no-op, because printed text cannot be erased.
func Clear(...bool) {}

// Text prints a line.
func Text(text string) { fmt.Println(strings.TrimSuffix(text, "\n")) }

// HTML prints the source.
func HTML(source string) Data { return MIME("text/plain", source) }

// Markdown prints the source.
func Markdown(source string) Data { return MIME("text/plain", source) }

// LaTeX prints the source.
func LaTeX(source string) Data { return MIME("text/plain", source) }

// Latex prints the source.
func Latex(source string) Data { return MIME("text/plain", source) }

// Math prints the source.
func Math(source string) Data { return MIME("text/plain", source) }

// Image prints the size of the image.
func Image(img image.Image) Data {
	return MIME("text/plain", fmt.Sprintf("[image, %d×%d]", img.Bounds().Dx(), img.Bounds().Dy()))
}

// SVG prints the size of the image.
func SVG(source string) Data { return MIME("image/svg+xml", source) }

// PNG prints the size of the image.
func PNG(data []byte) Data { return MIME("image/png", data) }

// JPEG prints the size of the image.
func JPEG(data []byte) Data { return MIME("image/jpeg", data) }

// JSON prints JSON text, or a value as such.
func JSON(v any) Data { return MIME("application/json", v) }

// MIME prints text and JSON, and the size of anything else.
func MIME(mimeType string, data any) Data {
	var text string
	switch data := data.(type) {
	case string:
		text = data
	case []byte:
		text = string(data)
	default:
		encoded, err := json.Marshal(data)
		if err != nil {
			panic(err)
		}
		text = string(encoded)
	}
	if !strings.HasPrefix(mimeType, "text/") && !strings.HasSuffix(mimeType, "json") {
		text = fmt.Sprintf("[%s, %d bytes]", mimeType, len(text))
	}
	Text(text)
	return Data{}
}

// displayValue prints v, unless it is the result of a function that has printed it.
func displayValue(v any) Data {
	if data, ok := v.(Data); !ok || data.Data != nil {
		Text(render.FormatResult(v))
	}
	return Data{}
}

// Value prints each value as a cell's result.
func Value(values ...any) {
	for _, value := range values {
		displayValue(value)
	}
}

// Table prints rows as a table.
func Table(rows any) {
	table, err := render.NewTable(rows, render.MaxPagedRows)
	if err != nil {
		panic(err)
	}
	Text(table.RenderText())
}

// Summary prints the statistics of each column of rows.
func Summary(rows any) {
	table, err := render.NewFullTable(rows)
	if err != nil {
		panic(err)
	}
	Text(table.Summarize().RenderText())
}

// Plot prints the type and fields of each chart.
type Plot struct{}

// Chart returns a Plot.
func Chart(any) *Plot { return &Plot{} }

// Title is a no-op.
func (p *Plot) Title(string) *Plot { return p }

// Color is a no-op.
func (p *Plot) Color(string) *Plot { return p }

// Bar prints the fields.
func (p *Plot) Bar(x, y string) *Plot { return p.printChart("bar chart of " + y + " by " + x) }

// Line prints the fields.
func (p *Plot) Line(x, y string) *Plot { return p.printChart("line chart of " + y + " by " + x) }

// Scatter prints the fields.
func (p *Plot) Scatter(x, y string) *Plot { return p.printChart("scatter chart of " + y + " by " + x) }

// Histogram prints the field.
func (p *Plot) Histogram(field string) *Plot { return p.printChart("histogram of " + field) }

func (p *Plot) printChart(description string) *Plot {
	Text("[" + description + "]")
	return p
}

// Handle prints each new state of an output.
type Handle struct{}

// New prints v.
func New(v any) *Handle {
	h := &Handle{}
	h.Update(v)
	return h
}

// Update prints a value, and a string without quotes.
func (*Handle) Update(v any) {
	if text, ok := v.(string); ok {
		Text(text)
	} else {
		Value(v)
	}
}

// HTML is the function HTML.
func (*Handle) HTML(source string) { HTML(source) }

// Markdown is the function Markdown.
func (*Handle) Markdown(source string) { Markdown(source) }

// SVG is the function SVG.
func (*Handle) SVG(source string) { SVG(source) }

// MIME is the function MIME.
func (*Handle) MIME(mimeType string, data any) { MIME(mimeType, data) }

// Bar counts steps, and prints one line at their end.
type Bar struct {
	mu          sync.Mutex
	label       string
	done, total int
	printed     sync.Once
}

// Progress returns a Bar that counts up to total.
func Progress(total int, label ...string) *Bar {
	return &Bar{total: total, label: strings.Join(label, " ")}
}

// Add counts more steps as done.
func (b *Bar) Add(steps int) { b.count(func() { b.done += steps }, false) }

// Set sets the number of completed steps.
func (b *Bar) Set(done int) { b.count(func() { b.done = done }, false) }

// Done prints the count, unless it was printed when the total was reached.
func (b *Bar) Done() { b.count(func() {}, true) }

func (b *Bar) count(change func(), last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	if last || (b.total > 0 && b.done >= b.total) {
		b.printed.Do(func() { Text(strings.TrimSpace(fmt.Sprintf("%s %d/%d", b.label, b.done, max(b.total, b.done)))) })
	}
}
