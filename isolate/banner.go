package isolate

import (
	"fmt"
	"html"
	"strings"

	"gotestcell/internal/output"
)

// Banner is a colored line above a cell's output.
type Banner struct {
	// Background and Text are CSS colors.
	Background, Text string
	Emoji, Title     string
}

// Bundle renders the banner as HTML and as text.
func (b Banner) Bundle() output.Bundle {
	line := strings.TrimSpace(b.Emoji + " " + b.Title)
	bundle := output.Text(line)
	bundle.Data["text/html"] = fmt.Sprintf(`<div style="background:%s;color:%s;padding:2px 8px;border-radius:4px;font-family:monospace">%s</div>`,
		html.EscapeString(b.Background), html.EscapeString(b.Text), html.EscapeString(line))
	return bundle
}
