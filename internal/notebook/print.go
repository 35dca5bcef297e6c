package notebook

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Print writes the cells to w as a console transcript: each source, then the plain-text form of its outputs.
func (n *Notebook) Print(w io.Writer) error {
	var blocks []string
	for _, cell := range n.Cells {
		if strings.TrimSpace(cell.Source) != "" {
			blocks = append(blocks, cell.formatTranscript())
		}
	}
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

func (c *Cell) formatTranscript() string {
	if c.Type != "code" {
		return terminateLine(c.Source)
	}
	count := cmp.Or(c.GetExecutionCount(), " ")
	var text strings.Builder
	text.WriteString(formatPrompted(fmt.Sprintf("In[%v]: ", count), c.Source))
	for _, output := range c.listOutputs() {
		prompt := ""
		if lookup(output, "output_type") == "execute_result" {
			prompt = fmt.Sprintf("Out[%v]: ", count)
		}
		text.WriteString(formatPrompted(prompt, formatOutput(output)))
	}
	return text.String()
}

// formatOutput returns the plain-text form of an nbformat output.
func formatOutput(output any) string {
	switch lookup(output, "output_type") {
	case "stream":
		return decodeText(lookup(output, "text"))
	case "error":
		lines, _ := decodeStrings(lookup(output, "traceback"))
		return strings.Join(lines, "\n")
	}
	return decodeText(lookup(output, "data", "text/plain"))
}

// formatPrompted inserts prompt before the first line of text, and aligns the other lines with it.
func formatPrompted(prompt, text string) string {
	var result strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" || result.Len() == 0 {
			result.WriteString(prompt)
		}
		result.WriteString(terminateLine(line))
		prompt = strings.Repeat(" ", len(prompt))
	}
	return result.String()
}

func terminateLine(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

// GetExecutionCount returns the saved execution count, or "" if the cell has none.
func (c *Cell) GetExecutionCount() string {
	if count := c.fields["execution_count"]; count != nil {
		return fmt.Sprint(count)
	}
	return ""
}

// FormatOutputs returns the plain-text form of the saved outputs.
func (c *Cell) FormatOutputs() string {
	var text strings.Builder
	for _, output := range c.listOutputs() {
		text.WriteString(terminateLine(formatOutput(output)))
	}
	return text.String()
}

var ansiEscape = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// StripANSI returns text without the escape sequences that set a terminal's colors and cursor.
func StripANSI(text string) string { return ansiEscape.ReplaceAllString(text, "") }
