package worker

import (
	"maps"

	"gotestcell/internal/display/interop"
)

func init() {
	maps.Copy(interceptedFuncs, interop.Replacements)
	interceptedFuncs[interop.FlagParseName] = commandLine.parseWithPreviousFlags
}
