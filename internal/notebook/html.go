package notebook

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"path/filepath"
	"regexp"
	"strings"

	nethtml "golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

//go:embed report.html
var reportTemplate string

// htmlBlock is a cell's source or one of its outputs. The template shows the first of Image, HTML and Text
// that is set.
type htmlBlock struct {
	Image       template.URL
	HTML        template.HTML
	Text, Class string
}

// WriteHTML atomically saves the cells and their outputs as a self-contained page.
func (n *Notebook) WriteHTML(path string) error {
	data, err := n.renderHTML()
	if err == nil {
		err = replaceFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (n *Notebook) renderHTML() ([]byte, error) {
	var cells [][]htmlBlock
	for _, cell := range n.Cells {
		if strings.TrimSpace(cell.Source) == "" {
			continue
		}
		blocks := []htmlBlock{{Text: cell.Source, Class: "source"}}
		if cell.Type == "markdown" {
			blocks[0] = renderMarkdown(cell.Source)
			blocks[0].HTML = n.embedImages(cell, blocks[0].HTML)
		}
		for _, output := range cell.listOutputs() {
			blocks = append(blocks, renderOutput(output))
		}
		cells = append(cells, blocks)
	}
	var page bytes.Buffer
	title := strings.TrimSuffix(filepath.Base(n.Path), ".ipynb")
	err := template.Must(template.New("report").Parse(reportTemplate)).Execute(&page, object{"Title": title, "Cells": cells})
	return page.Bytes(), err
}

var (
	// overwrittenText matches the states of a line that a carriage return replaces, as in a progress bar.
	overwrittenText = regexp.MustCompile(`(?m)^.*\r([^\r\n])`)
	scriptedFrame   = regexp.MustCompile(`<iframe sandbox="allow-scripts`)
)

// renderOutput selects the richest representation of an nbformat output that needs no script.
func renderOutput(output any) htmlBlock {
	getData := func(mimeType string) string { return decodeText(lookup(output, "data", mimeType)) }
	block := htmlBlock{Text: StripANSI(formatOutput(output)), Class: "output"}
	switch {
	case lookup(output, "output_type") == "error":
		block.Class = "error"
	case lookup(output, "name") == "stderr":
		block.Class = "stderr"
	}
	block.Text = overwrittenText.ReplaceAllString(block.Text, "$1")
	for _, mimeType := range []string{"image/svg+xml", "image/png", "image/jpeg", "image/gif"} {
		data := getData(mimeType)
		if data == "" {
			continue
		}
		if mimeType == "image/svg+xml" {
			if !strings.Contains(data, "xmlns=") { // an img element requires the namespace
				data = strings.Replace(data, "<svg", `<svg xmlns="http://www.w3.org/2000/svg"`, 1)
			}
			data = base64.StdEncoding.EncodeToString([]byte(data))
		}
		if lookup(output, "metadata", "needs_background") == "dark" {
			block.Class = "needs-dark"
		}
		block.Image = template.URL("data:" + mimeType + ";base64," + data)
		return block
	}
	if scriptedFrame.MatchString(getData("text/html")) {
		block.Text += " (this output needs scripts, so only the notebook shows it)"
		return block
	}
	block.HTML = closeOpenTags(getData("text/html"))
	if markdown := getData("text/markdown"); markdown != "" && block.HTML == "" {
		return renderMarkdown(markdown)
	}
	return block
}

// closeOpenTags returns fragment as a browser parses it inside a div, so that an unclosed tag or comment does
// not hide the rest of the page. It returns "" if fragment is nested too deeply.
func closeOpenTags(fragment string) template.HTML {
	nodes, err := nethtml.ParseFragment(strings.NewReader(fragment), &nethtml.Node{Type: nethtml.ElementNode, Data: "div", DataAtom: atom.Div})
	var balanced strings.Builder
	for _, node := range nodes {
		err = errors.Join(err, nethtml.Render(&balanced, node))
	}
	if err != nil {
		return ""
	}
	return template.HTML(balanced.String())
}
