package notebook

import (
	"fmt"
	"slices"

	"gotestcell/internal/worker/render"
)

// Show prints a cell's result.
func Show(values ...any) {
	if len(values) > 0 {
		fmt.Println(render.FormatResult(values...))
	}
}

// ShowOutcome is Show without an error that is nil.
func ShowOutcome(values ...any) {
	Show(slices.DeleteFunc(values, func(value any) bool { return value == nil })...)
}
