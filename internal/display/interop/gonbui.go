// Package interop holds what is specific to notebooks written for the gonb and gophernotes kernels.
//
// gonb's gonbui package sends all output through its function SendData, to a pipe that only gonb
// provides. The toolchain compiles a copy of gonbui in which SendData calls the worker instead, so the
// output of cells and of libraries arrives, in order with their text.
package interop

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// GonbuiPath is the import path of gonb's display package.
const GonbuiPath = "github.com/janpfeifer/gonb/gonbui"

// CommsPath is gonb's package for messages to the browser. Its functions are generic, and so cannot
// be intercepted: the type checker rejects their calls.
const CommsPath = GonbuiPath + "/comms"

// UnsupportedFormat is the error for a function that needs gonb's browser script. Its operand is the function.
const UnsupportedFormat = "%s is not supported: it needs gonb's connection to the browser; use display.New for an output that can be updated"

// FlagParseName is intercepted because a gonb program also has the flags of earlier cells.
const FlagParseName = "flag.Parse"

// Replacements maps the full name of each gonb function that would wait for the browser to an error.
var Replacements = buildReplacements()

func buildReplacements() map[string]any {
	replacements := map[string]any{}
	for name := range strings.FieldsSeq("widgets.Button widgets.Select widgets.Slider dom.GetInnerHtml dom.Persist") {
		fullName := GonbuiPath + "/" + name
		replacements[fullName] = fmt.Errorf(UnsupportedFormat, path.Base(fullName))
	}
	return replacements
}

// IsIntercepted reports whether the function fullName is replaced for gonb's notebooks.
func IsIntercepted(fullName string) bool {
	return Replacements[fullName] != nil || fullName == FlagParseName
}

var pipeFunctionPattern = regexp.MustCompile(`(?m)^func (SendData|Sync|Open)\(`)

// gonbuiAdapter cannot import package bridge, which is internal to another module.
const gonbuiAdapter = `
//go:linkname sendToKernel gotestcell/internal/display/interop/bridge.sendGonbData
var sendToKernel func(displayID string, mimeData map[string]any)

func init() { IsNotebook = true }

func Open() error { return nil }

func Sync() {}

func SendData(data *protocol.DisplayData) {
	mimeData := map[string]any{}
	for mimeType, content := range data.Data {
		mimeData[string(mimeType)] = content
	}
	sendToKernel(data.DisplayID, mimeData)
}
`

// PatchGonbui returns the source of gonbui.go with replacements for the functions that use gonb's pipes.
func PatchGonbui(source string) string {
	source = pipeFunctionPattern.ReplaceAllString(source, "func replaced$1(")
	return strings.Replace(source, "\nimport (", "\nimport (_ \"unsafe\";", 1) + gonbuiAdapter
}
