package render

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"

	"gotestcell/internal/output"
)

// The MIME types in which a value can be rendered.
const (
	Plain    = "text/plain"
	HTML     = "text/html"
	Markdown = "text/markdown"
	LaTeX    = "text/latex"
	SVG      = "image/svg+xml"
	PNG      = "image/png"
	JPEG     = "image/jpeg"
	PDF      = "application/pdf"
	JSON     = "application/json"
	VegaLite = "application/vnd.vegalite.v5+json"
)

// Shown is embedded by values that are already displayed, and so produce no result.
type Shown struct{}

// IsDisplayed returns true. A type that is not displayed immediately overrides it.
func (Shown) IsDisplayed() bool { return true }

// isDisplayed reports whether values is a single value of package display that is already shown.
func isDisplayed(values []any) bool {
	if len(values) != 1 {
		return false
	}
	if isDisplayedData(convertToData(reflect.ValueOf(values[0]))) {
		return true
	}
	value, ok := values[0].(interface {
		shown()
		IsDisplayed() bool
	})
	return ok && dereference(reflect.ValueOf(value)).IsValid() && value.IsDisplayed()
}

func (Shown) shown() {}

// Result renders the values of a cell's last expression. One value can have rich formats; several are
// rendered as a line of text. It returns false if there is nothing to display.
func Result(values ...any) (output.Bundle, bool) {
	if isDisplayed(values) {
		return output.Bundle{}, false
	}
	if len(values) == 1 {
		return Bundle(values[0]), true
	}
	return output.Text(joinValues(values, Pretty)), len(values) > 0
}

// Inline formats the values of a doctest step as Text does, so that the expected text does not depend
// on the width of the value.
func Inline(values ...any) string {
	if isDisplayed(values) {
		return ""
	}
	return joinValues(values, Text)
}

// Bundle renders v in every MIME type that it supports. The error of a rich format is appended to the
// plain text.
func Bundle(v any) output.Bundle {
	mimeData := map[string]any{}
	value := reflect.ValueOf(v)
	var failure error
	if value.IsValid() && (value.Kind() != reflect.Pointer || !value.IsNil()) {
		failure = addRichFormats(mimeData, value)
	}
	plain, ok := mimeData[Plain].(string)
	if !ok {
		plain = Pretty(v)
	}
	if failure != nil && !strings.Contains(plain, failure.Error()) {
		plain += "\n(shown as text: " + truncateText(failure.Error(), resultLimits.stringBytes, verbatim) + ")"
	}
	mimeData[Plain] = plain
	tableText, _ := mimeData[tableTextKey].(string)
	delete(mimeData, tableTextKey)
	bundle := NewBundle(mimeData)
	bundle.TableText = tableText
	return bundle
}

// tableTextKey is the key under which a renderer returns output.Bundle.TableText.
const tableTextKey = "table text"

// addRichFormats adds to mimeData the output of the first renderer that supports v.
func addRichFormats(mimeData map[string]any, v reflect.Value) (err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("panic: %v", panicValue)
		}
	}()
	for _, add := range []func(map[string]any, reflect.Value) error{addData, addMethodFormats, addImage, addPlot, addECharts, addSQLResult, addTable} {
		if err := add(mimeData, v); err != nil || len(mimeData) > 0 {
			return err
		}
	}
	return nil
}

var formatMethods = []struct{ name, mime string }{
	{"HTML", HTML}, {"Markdown", Markdown}, {"Latex", LaTeX}, {"LaTeX", LaTeX}, {"SVG", SVG}, {"PNG", PNG}, {"JPEG", JPEG},
	{"PDF", PDF},
}

// addMethodFormats calls methods such as HTML, which return a string or bytes and an optional error.
func addMethodFormats(mimeData map[string]any, v reflect.Value) error {
	v = getReceiver(v)
	for _, format := range formatMethods {
		method := v.MethodByName(format.name)
		if !method.IsValid() || !returnsContent(method.Type()) {
			continue
		}
		results := method.Call(nil)
		if len(results) == 2 && !results[1].IsNil() {
			return fmt.Errorf("%s: %w", format.name, results[1].Interface().(error))
		}
		if content := results[0].Convert(bytesType).Bytes(); len(content) > 0 {
			mimeData[format.mime] = Encode(format.mime, content)
		}
	}
	return nil
}

// addSQLResult describes a sql.Result, which has no exported state.
func addSQLResult(mimeData map[string]any, v reflect.Value) error {
	result, ok := reflect.TypeAssert[interface{ RowsAffected() (int64, error) }](v)
	if !ok || v.Type().PkgPath() != "database/sql" {
		return nil
	}
	mimeData[Plain] = "sql.Result"
	if rowCount, err := result.RowsAffected(); err == nil { // a driver need not count rows
		mimeData[Plain] = formatCount(int(rowCount), "row") + " affected"
	}
	return nil
}

func addTable(mimeData map[string]any, v reflect.Value) error {
	t, text, err := selectTable(v)
	if t != nil {
		mimeData[HTML] = t.RenderHTML()
		if !strings.Contains(text, "\n") {
			mimeData[tableTextKey] = t.RenderText()
		}
	}
	if text != "" {
		mimeData[Plain] = text
	}
	return err
}

var bytesType = reflect.TypeFor[[]byte]()

func returnsContent(method reflect.Type) bool {
	return method.NumIn() == 0 && (method.NumOut() == 1 || (method.NumOut() == 2 && method.Out(1) == errorType)) &&
		method.Out(0).ConvertibleTo(bytesType)
}

// Encode returns content as a bundle holds it: unchanged for a textual MIME type, and otherwise in base64.
func Encode(mime string, content []byte) string {
	if strings.HasPrefix(mime, "text/") || strings.HasSuffix(mime, "xml") || mime == "application/javascript" {
		return string(content)
	}
	return base64.StdEncoding.EncodeToString(content)
}
