package display

import (
	"math/rand/v2"
	"strconv"

	"gotestcell/internal/output"
	"gotestcell/internal/worker/render"
)

// shown prevents a handle that is a cell's last expression from being displayed twice.
type shown = render.Shown

// Handle is an output that can be replaced, also from a later cell or from a goroutine.
type Handle struct {
	shown
	id string
}

// New shows v as Value does, and returns a handle that replaces it. A string is shown unquoted.
//
//	status := display.New("loading")
//	status.Markdown("**done**")
func New(v any) *Handle { return newHandle(renderValue(v)) }

func newHandle(first output.Bundle) *Handle {
	h := &Handle{id: strconv.FormatUint(rand.Uint64(), 36)}
	first.ID = h.id
	displayBundle(first)
	return h
}

// Update replaces the output with any value, as New shows it.
func (h *Handle) Update(v any) { h.replaceOutput(renderValue(v)) }

// HTML replaces the output with a fragment of a web page.
func (h *Handle) HTML(source string) { h.MIME(render.HTML, source) }

// Markdown replaces the output with formatted text.
func (h *Handle) Markdown(source string) { h.MIME(render.Markdown, source) }

// SVG replaces the output with a drawing.
func (h *Handle) SVG(source string) { h.MIME(render.SVG, source) }

// MIME replaces the output with data of any type, as the function MIME takes it.
func (h *Handle) MIME(mimeType string, data any) { h.replaceOutput(newBundle(mimeType, data)) }

func (h *Handle) replaceOutput(b output.Bundle) {
	b.ID = h.id
	publishBundle(output.Sink.Update, b)
}

func renderValue(v any) output.Bundle {
	if text, ok := v.(string); ok {
		return output.Text(text)
	}
	return render.Bundle(v)
}
