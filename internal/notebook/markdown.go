package notebook

import (
	"bytes"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
	nethtml "golang.org/x/net/html"
)

// renderMarkdown converts GitHub Flavored Markdown. If that fails, the block shows source as text.
func renderMarkdown(source string) htmlBlock {
	var rendered bytes.Buffer
	document := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse([]byte(source))
	escapeHTML := func(html.NodeRenderer) html.NodeRenderer { return html.NodeRendererFunc(renderHTMLAsText) }
	htmlRenderer := html.New(html.WithExtensions(extension.NewGFMHTMLRenderer()),
		html.WithNodeRendererDecorator(ast.KindRawHTML, escapeHTML), html.WithNodeRendererDecorator(ast.KindHTMLBlock, escapeHTML))
	if err := htmlRenderer.Render(&rendered, []byte(source), document); err != nil {
		return htmlBlock{Text: source}
	}
	return htmlBlock{HTML: template.HTML(rendered.String())}
}

// renderHTMLAsText escapes a raw HTML node, such as the <T> of List<T>. goldmark would omit it.
func renderHTMLAsText(_ io.Writer, source []byte, node ast.Node, entering bool, rc renderer.Context) (_ ast.WalkStatus, err error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	switch node := node.(type) {
	case *ast.RawHTML:
		_, err = node.Value.WriteTo(html.ContextTextWriter(rc), source)
	case *ast.HTMLBlock:
		_, err = node.Value.WriteTo(html.ContextTextWriter(rc), source)
	}
	return ast.WalkSkipChildren, err
}

// imageSource matches only the output of goldmark, since the HTML in Markdown is escaped.
var imageSource = regexp.MustCompile(`<img src="[^"]*"`)

// embedImages replaces the image URLs in the rendered Markdown of cell by data URLs, if they name an
// attachment or an image file.
func (n *Notebook) embedImages(cell *Cell, rendered template.HTML) template.HTML {
	return template.HTML(imageSource.ReplaceAllStringFunc(string(rendered), func(tag string) string {
		imageURL, err := url.Parse(nethtml.UnescapeString(strings.Split(tag, `"`)[1]))
		if err != nil {
			return tag
		}
		content := n.readImage(cell, imageURL)
		mimeType := http.DetectContentType(content)
		if strings.HasSuffix(imageURL.String(), ".svg") && bytes.Contains(content, []byte("<svg")) {
			mimeType = "image/svg+xml"
		}
		if !strings.HasPrefix(mimeType, "image/") {
			return tag
		}
		return `<img src="data:` + mimeType + ";base64," + base64.StdEncoding.EncodeToString(content) + `"`
	}))
}

// readImage returns the attachment of cell or the local file that imageURL names, or nil.
func (n *Notebook) readImage(cell *Cell, imageURL *url.URL) []byte {
	if imageURL.Scheme == "attachment" {
		name, _ := url.PathUnescape(imageURL.Opaque) // no attachment has an empty name
		formats, _ := lookup(cell.fields, "attachments", name).(object)
		for mimeType, data := range formats {
			text := decodeText(data)
			if content, err := base64.StdEncoding.DecodeString(text); err == nil {
				return content
			} else if mimeType == "image/svg+xml" {
				return []byte(text)
			}
		}
	}
	path := filepath.Join(filepath.Dir(n.Path), filepath.FromSlash(imageURL.Path))
	if info, err := os.Stat(path); imageURL.Scheme != "" || imageURL.Host != "" || err != nil || !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil
	}
	content, _ := os.ReadFile(path) // the page then shows the alternative text
	return content
}
