package display

// This file has the names that only gophernotes' notebooks use.

import (
	"io"
	"net/http"
	"os"
)

// MIMEMap holds contents by MIME type, each as the function MIME takes it.
type MIMEMap = map[string]any

// The keys of a MIMEMap.
const (
	MIMETypeHTML       = "text/html"
	MIMETypeJavaScript = "application/javascript"
	MIMETypeJPEG       = "image/jpeg"
	MIMETypeJSON       = "application/json"
	MIMETypeLatex      = "text/latex"
	MIMETypeMarkdown   = "text/markdown"
	MIMETypePNG        = "image/png"
	MIMETypePDF        = "application/pdf"
	MIMETypeSVG        = "image/svg+xml"
	MIMETypeText       = "text/plain"
)

// Display shows v, unless it is a Data that the current cell has shown. It needs no package name, and returns nil.
func Display(v any) error {
	displayValue(v)
	return nil
}

// JavaScript runs source in the browser.
func JavaScript(source string) Data { return MIME(MIMETypeJavaScript, source) }

// PDF shows the contents of a PDF file.
func PDF(data []byte) Data { return MIME(MIMETypePDF, data) }

// MakeData is MIME.
func MakeData(mimeType string, data any) Data { return MIME(mimeType, data) }

// File shows the file at path as Any does, and panics if it cannot be read.
func File(mimeType, path string) Data {
	content, err := os.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return Any(mimeType, content)
}

// Auto is Any with an empty mimeType.
func Auto(v any) Data { return Any("", v) }

// Any shows a string, []byte or io.Reader as mimeType, which is detected if it is empty. It shows any other v as Value does.
func Any(mimeType string, v any) Data {
	var content []byte
	switch v := v.(type) {
	case string:
		content = []byte(v)
	case []byte:
		content = v
	case io.Reader:
		var err error
		if content, err = io.ReadAll(v); err != nil {
			panic(err)
		}
	default:
		return displayValue(v)
	}
	if mimeType == "" {
		mimeType = http.DetectContentType(content)
	}
	return MIME(mimeType, content)
}
