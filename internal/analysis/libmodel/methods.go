package libmodel

import (
	"slices"
	"strings"
)

// The methods that libraries look up on the values that they receive, as patterns for MatchesMethod.
var (
	// FormatMethods are called by package fmt.
	FormatMethods = []string{"String", "Error", "Format", "GoString"}
	// ErrorMethods are called on a value of type error.
	ErrorMethods = []string{"Error", "Format", "Is", "Unwrap"}
	// DisplayMethods are called when a value is displayed.
	DisplayMethods = slices.Concat(FormatMethods, encodeMethods,
		strings.Fields("HTML Markdown LaTeX Latex SVG PNG JPEG PDF Render SimpleRender WriterTo At Bounds ColorModel Opaque Dims Names Elem Val"))
	// JSONEncodeMethods and JSONDecodeMethods are called by package encoding/json.
	JSONEncodeMethods = []string{"MarshalJSON", "MarshalText"}
	JSONDecodeMethods = []string{"UnmarshalJSON", "UnmarshalText"}

	encodeMethods  = []string{marshalFamily, "AppendText", "IsZero"}
	compareMethods = slices.Concat(FormatMethods, ErrorMethods, []string{"Equal"})
	logMethods     = slices.Concat(FormatMethods, encodeMethods, []string{"LogValue"})
	codecMethods   = slices.Concat(FormatMethods, []string{"LogValue", "AppendText", marshalFamily, "Unmarshal*"})
)

const marshalFamily = "Marshal*"

// MatchesMethod reports whether pattern is name, or a prefix of name followed by "*". A prefix also
// covers the methods that a later release of a library adds to a family such as MarshalJSON.
func MatchesMethod(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return pattern == name || (isPrefix && strings.HasPrefix(name, prefix))
}

// ListMethodPatterns returns name, and each other pattern of a Func.Methods that matches it.
func ListMethodPatterns(name string) []string {
	if MatchesMethod(marshalFamily, name) {
		return []string{name, marshalFamily}
	}
	return []string{name}
}

// IsCodecMethod reports whether a method with this name changes how a value is formatted, encoded or decoded.
func IsCodecMethod(name string) bool {
	return slices.ContainsFunc(codecMethods, func(pattern string) bool { return MatchesMethod(pattern, name) })
}
