package shell

import (
	"context"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/magic"
)

// selectGoRelease decides, before the first cell after an upgrade of Go, whether to wait for the rebuild. Only
// the new release can build modules, and switching to it later would need a replay.
func (sh *Shell) selectGoRelease(ctx context.Context, request Request) error {
	tools := sh.Session.Toolchain()
	pendingVersion := tools.GetPendingUpgrade()
	if pendingVersion == "" || sh.hasSelectedGo {
		return nil
	}
	needsModule := sh.needsModule(request.Code)
	if request.Queue != nil {
		needsModule = needsModule || slices.ContainsFunc(slices.Collect(request.Queue), sh.needsModule)
	}
	if needsModule {
		if err := tools.FinishUpgrade(ctx, sh.Session.Progress()); err != nil {
			return sh.Session.Finish(err)
		}
		sh.Session.Reset()
	} else if !request.IsScript {
		notice := "Go was upgraded to %s. This notebook uses %s until you run %%replay, or restart it after the rebuild."
		sh.Session.Sink().Display(output.Text(fmt.Sprintf(notice, pendingVersion, tools.Status().GoVersion)))
	}
	sh.hasSelectedGo = true
	return nil
}

// needsModule reports whether code imports a package that is not available, or changes the modules.
func (sh *Shell) needsModule(code string) bool {
	plan := cellsyntax.Parse(cellsyntax.NewSource(code), magic.Resolve, nil)
	for _, command := range plan.ListCommands() {
		if entry := magic.Lookup(command.Name); entry != nil && entry.Writes&magic.Modules != 0 {
			return true
		}
	}
	syntax, err := parse.Parse(sh.Session.Workspace().FileSet(), plan.GoSource)
	return err == nil && sh.hasUnavailableImport(syntax)
}
