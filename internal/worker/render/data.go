package render

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gotestcell/internal/output"
)

// Data is the underlying type of display.Data, which libraries for gophernotes write as a type literal.
type Data = struct{ Data, Metadata, Transient map[string]any }

// DisplayedKey is the key in Data.Transient of a value whose method IsDisplayed reports whether the Data is shown already.
const DisplayedKey = "displayed"

var dataType = reflect.TypeFor[Data]()

// convertToData returns v if its underlying type is Data, and otherwise the zero Data.
func convertToData(v reflect.Value) Data {
	if v.Kind() != reflect.Struct || !v.Type().AssignableTo(dataType) {
		return Data{}
	}
	return v.Convert(dataType).Interface().(Data)
}

func isDisplayedData(data Data) bool {
	marker, ok := data.Transient[DisplayedKey].(interface{ IsDisplayed() bool })
	return ok && marker.IsDisplayed()
}

// addData adds the formats of a Data, or of a value whose method Render or SimpleRender returns them.
func addData(mimeData map[string]any, v reflect.Value) error {
	data := convertToData(v)
	v = getReceiver(v)
	if method := v.MethodByName("Render"); method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 &&
		method.Type().Out(0).AssignableTo(dataType) {
		data = convertToData(method.Call(nil)[0])
		if isDisplayedData(data) {
			return nil
		}
	} else if renderer, ok := reflect.TypeAssert[interface{ SimpleRender() map[string]any }](v); ok {
		data.Data = renderer.SimpleRender()
	}
	if len(data.Data) > 0 {
		maps.Copy(mimeData, EncodeBundle(data.Data).Data)
	}
	return nil
}

// maxPlainBytes is the maximum length of source that is also sent as text/plain.
const maxPlainBytes = 8000

// EncodeBundle returns the bundle of contents, which maps MIME types to a string or []byte that is not in
// base64, or for a JSON type to any value that can be marshaled. It panics on any other content.
func EncodeBundle(contents map[string]any) output.Bundle {
	mimeData := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		// A Content-Type header may have a charset, with which no front end would recognize the type.
		mimeType, _, _ := strings.Cut(key, ";")
		mimeType = strings.TrimSpace(mimeType)
		encoded, plain := encodeContent(mimeType, contents[key])
		mimeData[mimeType] = encoded
		if mimeData[Plain] == nil {
			mimeData[Plain] = plain
		}
	}
	return NewBundle(mimeData)
}

// encodeContent returns data as a bundle holds it, and its description in plain text.
func encodeContent(mimeType string, data any) (encodedData any, plain string) {
	if !strings.Contains(mimeType, "/") {
		panic(fmt.Errorf(`display: %q is not a MIME type, such as "text/html"`, mimeType))
	}
	var content []byte
	isContent := true
	switch data := data.(type) {
	case string:
		content = []byte(data)
	case []byte:
		content = data
	default:
		isContent = false
	}
	isReadable := strings.HasPrefix(mimeType, "text/")
	switch {
	case mimeType == JSON || strings.HasSuffix(mimeType, "+json"):
		if isContent {
			data = json.RawMessage(content)
		}
		encoded, err := json.Marshal(data)
		if err != nil {
			panic(fmt.Errorf("display: cannot encode data of type %T as JSON: %w", data, err))
		}
		content = encoded
		encodedData = json.RawMessage(encoded)
		isReadable = true
	case isContent:
		encodedData = Encode(mimeType, content)
	default:
		panic(fmt.Errorf("display: %s needs a string or []byte, not %T", mimeType, data))
	}
	if isReadable && len(content) <= maxPlainBytes {
		return encodedData, string(content)
	}
	return encodedData, fmt.Sprintf("<%s, %d bytes>", mimeType, len(content))
}

// DecodeContents returns the data of a bundle as EncodeBundle takes it.
func DecodeContents(mimeData map[string]any) map[string]any {
	contents := maps.Clone(mimeData)
	for _, mimeType := range []string{PNG, JPEG, PDF} {
		if encoded, ok := mimeData[mimeType].(string); ok {
			contents[mimeType], _ = base64.StdEncoding.DecodeString(encoded) // Encode wrote it
		}
	}
	return contents
}
