// Package display shows rich output under the running cell. It needs no import.
//
// Each function shows its argument immediately, so a cell can have several outputs:
//
//	display.Markdown("## Sales")
//	display.Value(rows)
//
// A returned Data can be ignored. It lets code for gophernotes compile.
package display

import (
	"fmt"
	"image"
	"strings"

	"gotestcell/internal/display/hook"
	"gotestcell/internal/display/interop/bridge"
	"gotestcell/internal/output"
	"gotestcell/internal/worker/render"
)

// Data is an output, as in gophernotes. A value whose method Render returns a Data, or whose method
// SimpleRender returns a MIMEMap, is shown as that.
type Data struct{ Data, Metadata, Transient MIMEMap }

// Value shows each value as if it were the cell's result: an image as a picture, a slice of
// structs as a table, and so on.
func Value(values ...any) {
	for _, v := range values {
		displayBundle(render.Bundle(v))
	}
}

// Text shows plain text as an output of its own.
func Text(text string) { displayBundle(output.Text(text)) }

// HTML shows a fragment of a web page. Pass data through html.EscapeString to keep it text.
// Dollar signs do not start formulas.
func HTML(source string) Data { return MIME(render.HTML, source) }

// Markdown shows formatted text, which may hold formulas between dollar signs.
func Markdown(source string) Data { return MIME(render.Markdown, source) }

// LaTeX shows a formula, such as `e^{i\pi} = -1`. Source that has its own delimiters ($, \[, \( or
// \begin) is shown as it is.
func LaTeX(source string) Data { return MIME(render.LaTeX, addMathDelimiters(source)) }

// Math shows a formula, as LaTeX does.
func Math(source string) Data { return LaTeX(source) }

// Latex shows a formula, as LaTeX does.
func Latex(source string) Data { return LaTeX(source) }

// Image shows a picture, as Value does.
func Image(img image.Image) Data { return displayValue(img) }

// SVG shows a drawing, given as an <svg> element.
func SVG(source string) Data { return MIME(render.SVG, source) }

// PNG shows the contents of a PNG file. For an image.Image, use Value.
func PNG(data []byte) Data { return MIME(render.PNG, data) }

// JPEG shows the contents of a JPEG file. For an image.Image, use Value.
func JPEG(data []byte) Data { return MIME(render.JPEG, data) }

// JSON shows a collapsible tree. It takes JSON text, as a string or []byte, or any value
// that encoding/json can marshal, and panics on anything else.
func JSON(v any) Data { return MIME(render.JSON, v) }

// MIME shows data of any MIME type that the front end supports. The data is a string or []byte, not
// in base64. For a JSON type, such as "application/vnd.vegalite.v5+json", it may also be any value
// that encoding/json can marshal. Other data causes a panic.
func MIME(mimeType string, data any) Data { return displayContents(MIMEMap{mimeType: data}) }

// Clear removes the cell's output. With Clear(true) it stays until new output replaces it, so
// that an animation does not flicker.
func Clear(wait ...bool) {
	if sink := hook.Sink(); sink != nil {
		sink.Clear(len(wait) > 0 && wait[0])
	}
}

func displayContents(contents MIMEMap) Data {
	displayBundle(render.EncodeBundle(contents))
	return bridge.NewDisplayedData(contents)
}

// displayValue shows v as Value does, unless it is shown already.
func displayValue(v any) Data {
	bundle, isNew := render.Result(v)
	if !isNew {
		data, _ := v.(Data)
		return data
	}
	displayBundle(bundle)
	return bridge.NewDisplayedData(render.DecodeContents(bundle.Data))
}

func displayBundle(b output.Bundle) { publishBundle(output.Sink.Display, b) }

func publishBundle(send func(output.Sink, output.Bundle), b output.Bundle) {
	if sink := hook.Sink(); sink != nil {
		send(sink, b)
	} else {
		fmt.Println(b.Plain())
	}
}

func addMathDelimiters(formula string) string {
	if strings.Contains(strings.ReplaceAll(formula, `\$`, ""), "$") {
		return formula
	}
	for _, opening := range []string{`\[`, `\(`, `\begin`} {
		if strings.HasPrefix(strings.TrimSpace(formula), opening) {
			return formula
		}
	}
	return "$$" + formula + "$$"
}

func newBundle(mimeType string, data any) output.Bundle {
	return render.EncodeBundle(map[string]any{mimeType: data})
}
