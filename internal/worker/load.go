package worker

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
)

// loadUnit implements wire.Load.
func (w *worker) loadUnit(ctx context.Context, request wire.LoadRequest) (wire.Outcome, error) {
	var outcome wire.Outcome
	if len(request.Preload) > 0 {
		errs := make(chan error, 1)
		outcome = w.runSupervised(ctx, initGroupID, false, func(*execution) { errs <- w.preloadPlugins(request.Preload) })
		if outcome.Fault != nil || len(errs) == 0 {
			return outcome, nil
		}
		if err := <-errs; err != nil {
			return outcome, err
		}
	}
	if request.Plugin != "" {
		if err := w.callEntryPoint(request.Plugin); err != nil {
			return outcome, err
		}
	}
	outcome.HasDuplicateTypes = w.collectDuplicateTypes()
	return outcome, w.publishVersions(request.Publish)
}

// callEntryPoint opens the plugin at path and calls its entry point, which registers the unit's
// definitions.
func (w *worker) callEntryPoint(path string) error {
	if entryPoint := w.entryPoints[path]; entryPoint != nil {
		entryPoint()
		return nil
	}
	unit, err := goruntime.OpenPlugin(path, raceLogDir)
	if err != nil {
		return err
	}
	entry, err := unit.Lookup("Run")
	if err != nil {
		return err
	}
	entryPoint, _ := entry.(func())
	itabs, err := goruntime.UnifyItabs(path, entryPoint)
	if err != nil {
		return err
	}
	w.entryPoints[path] = entryPoint
	entryPoint()
	module := goruntime.FindModule(reflect.ValueOf(entryPoint).Pointer())
	installMarks(module)
	w.foldUnit(module)
	goruntime.RegisterPolls(module)
	return w.registerItabs(itabs)
}

func (w *worker) preloadPlugins(paths []string) error {
	defer procstate.KeepChanges()()
	defer w.process.abortPackageInit()
	defer w.process.recordThirdPartyInits()
	for _, path := range paths {
		w.mu.Lock()
		failed := w.failedPlugins[path]
		w.failedPlugins[path] = true
		w.mu.Unlock()
		if failed {
			return errors.New("an imported package did not finish initializing; run %replay to restart the worker")
		}
		_, err := goruntime.OpenPlugin(path, raceLogDir)
		w.mu.Lock()
		delete(w.failedPlugins, path)
		w.mu.Unlock()
		if err != nil {
			return fmt.Errorf("loading the cell's imports: %w", err)
		}
		if err := w.process.endPackageInit(); err != nil {
			return err
		}
	}
	return nil
}
