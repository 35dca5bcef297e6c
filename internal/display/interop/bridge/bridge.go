// Package bridge displays the output of code that was written for gonb and gophernotes. It is the part of
// package interop that only the worker links.
package bridge

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	"gotestcell/internal/display/hook"
	"gotestcell/internal/display/interop"
	"gotestcell/internal/worker/render"
)

//go:linkname sendGonbData
var sendGonbData func(displayID string, mimeData map[string]any) //nolint:unused // interop's gonbuiAdapter calls it

// The linker would drop a variable that has only an initializer.
func init() { sendGonbData = publishGonbData }

// publishGonbData shows mimeData, or replaces the display displayID if that is not empty and has been shown.
func publishGonbData(displayID string, mimeData map[string]any) {
	for mimeType := range mimeData {
		if mimeType == "gonb/jupyter_input" { // a read of os.Stdin prompts without this request
			return
		}
		if strings.HasPrefix(mimeType, "gonb/") {
			panic(fmt.Errorf(interop.UnsupportedFormat, "a gonb widget"))
		}
	}
	bundle := render.EncodeBundle(mimeData)
	bundle.ID = displayID
	if _, isShown := displayedIDs.LoadOrStore(displayID, true); isShown && displayID != "" {
		hook.Sink().Update(bundle)
	} else {
		hook.Sink().Display(bundle)
	}
}

// displayedIDs is the set of display ids that the current cell has shown.
var displayedIDs sync.Map

// BeginCell makes the next update of each display id create a display, since running a cell again
// clears its earlier output. For the same reason, no Data counts as displayed.
func BeginCell() {
	displayedIDs.Clear()
	currentCell.Add(1)
}

var currentCell atomic.Int64

// cellNumber identifies the execution in which a Data was displayed.
type cellNumber int64

func (n cellNumber) IsDisplayed() bool { return int64(n) == currentCell.Load() }

// NewDisplayedData returns the Data of an output that the current cell has shown. In gophernotes
// display.HTML only builds a Data, which Display or the cell's result then shows. Here it is displayed immediately,
// so those skip the Data until the cell ends.
func NewDisplayedData(mimeData map[string]any) render.Data {
	return render.Data{Data: mimeData, Transient: map[string]any{render.DisplayedKey: cellNumber(currentCell.Load())}}
}
