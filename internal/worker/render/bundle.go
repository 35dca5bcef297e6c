package render

import (
	"bytes"
	"encoding/base64"
	"image/color"
	"image/png"
	"regexp"
	"strings"

	"gotestcell/internal/output"
)

// NewBundle returns a bundle of mimeData that is readable in every theme, and whose HTML keeps its
// dollar signs. It modifies mimeData.
func NewBundle(mimeData map[string]any) output.Bundle {
	bundle := output.Bundle{Data: mimeData}
	if source, ok := mimeData[HTML].(string); ok && inlineSVGPattern.MatchString(source) && !strings.Contains(source, "currentColor") {
		mimeData[HTML] = addSVGBackground(source)
	}
	if source, ok := mimeData[HTML].(string); ok && strings.Contains(source, "$") && !strings.HasPrefix(source, noMathOpening) {
		mimeData[HTML] = noMathOpening + ">" + source + "</div>"
	}
	if source, ok := mimeData[SVG].(string); ok {
		mimeData[SVG] = addSVGBackground(source)
	}
	if encoded, ok := mimeData[PNG].(string); ok {
		if background := chooseBackground(encoded); background != "" {
			bundle.Metadata = map[string]any{"needs_background": background}
		}
	}
	return bundle
}

var (
	svgRootPattern  = regexp.MustCompile(`<svg(\s("[^"]*"|'[^']*'|[^>"'])*)?>`)
	svgStylePattern = regexp.MustCompile(`\sstyle\s*=\s*["']`)
	// svgBackgroundPattern does not match enable-background, which drawing programs emit.
	svgBackgroundPattern = regexp.MustCompile(`[^-\w]background(-color)?\s*:`)
	// inlineSVGPattern matches HTML that starts with a drawing, as gonb shows one.
	inlineSVGPattern = regexp.MustCompile(`^\s*(<div>\s*)?(<[?!][^>]*>\s*)*<svg`)
)

// addSVGBackground gives a drawing that sets no background a white one. JupyterLab ignores
// needs_background for SVG.
func addSVGBackground(source string) string {
	const declaration = "background-color:white;"
	root := svgRootPattern.FindStringIndex(source)
	if root == nil || svgBackgroundPattern.MatchString(source) {
		return source
	}
	if style := svgStylePattern.FindStringIndex(source[root[0]:root[1]]); style != nil {
		offset := root[0] + style[1]
		return source[:offset] + declaration + source[offset:]
	}
	offset := root[0] + len("<svg")
	return source[:offset] + ` style="` + declaration + `"` + source[offset:]
}

// chooseBackground returns the background against which a base64 PNG is visible: "light", "dark" if it is
// almost white, or "" if it is opaque or invalid.
func chooseBackground(encoded string) string {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	config, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return ""
	}
	if _, hasPalette := config.ColorModel.(color.Palette); !hasPalette && config.ColorModel != color.NRGBAModel &&
		config.ColorModel != color.NRGBA64Model && !bytes.Contains(data, []byte("tRNS")) {
		return ""
	}
	if max(config.Width, config.Height) > maxImageSide {
		return "light"
	}
	img, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return ""
	}
	getColor := func(x, y int) (r, g, b, a uint32) { return img.At(x, y).RGBA() }
	mean := averageColors(getColor, img.Bounds(), 1)
	switch {
	case mean.A == 0xffff:
		return ""
	case float64(min(mean.R, mean.G, mean.B)) > 0.95*float64(mean.A):
		return "dark"
	}
	return "light"
}
