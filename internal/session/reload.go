package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/output"
	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/wire"
)

// ReloadPackages loads the new versions of the edited local packages, and rebinds the notebook's
// definitions and values to them. No fork of the namespace may be in use. A package that cannot be
// reloaded keeps its old version, and checkPackagesUnchanged rejects the cells that reach it. It also
// repeats the earlier migrations on what goroutines have stored since.
func (s *Session) ReloadPackages(ctx context.Context) {
	_ = s.migrateBackgroundWrites(ctx) // it fails only if the worker has exited, which the next request reports
	updates := s.workspace.Reload(ctx, s.Progress(), func(path string) error { return s.initializePackage(ctx, path) })
	if len(updates) == 0 {
		return
	}
	var paths []string
	for _, update := range updates {
		paths = append(paths, symbol.Strip(update.NewPath))
	}
	subject := strings.Join(paths, ", ")
	goroutineNotice := s.describeOutdatedGoroutines(ctx, paths)
	staleVars, otherHolders, err := s.applyPackageUpdates(context.WithoutCancel(ctx), updates, subject)
	notice := "Reloaded " + subject + ".\n" + goroutineNotice
	for _, description := range otherHolders {
		notice += description + " is stale: it keeps the old code until it is registered again.\n"
	}
	for _, def := range staleVars {
		if def.Name != check.LastResult {
			notice += fmt.Sprintf("%s is stale: it holds a value of the old version. Run %s again.\n", def.Name, s.Demangle(def.Syntax.Name))
		}
	}
	if err != nil {
		notice += "Some values keep the old version: " + s.Demangle(err.Error()) + "\n"
	}
	s.router.Stream(output.Stderr, notice)
}

// describeOutdatedGoroutines returns a line for each cell that uses one of the packages at paths, and has
// goroutines. A goroutine cannot switch to the new code of a package.
func (s *Session) describeOutdatedGoroutines(ctx context.Context, paths []string) (notice string) {
	var counts []int
	for _, group := range s.worker.groupOwners {
		cell := s.getAnalysis().liveCells[group.groupID]
		if cell != nil && slices.ContainsFunc(s.Effects().AnalyzeCellIn(s.root, cell).StateReads, func(state libmodel.State) bool {
			return slices.Contains(paths, symbol.Strip(string(state)))
		}) {
			counts = append(counts, group.run.Count)
		}
	}
	if len(counts) == 0 {
		return ""
	}
	work, _ := s.ListBackgroundWork(ctx) // the next request reports the exit of the worker
	for _, count := range slices.Compact(counts) {
		if goroutineCount := len(work[count].Positions); goroutineCount > 0 {
			notice += fmt.Sprintf("In[%d] is stale: its background work (%s) keeps the old code. Run In[%[1]d] again, or %%goroutines stop %[1]d.\n",
				count, FormatGoroutineCount(goroutineCount))
		}
	}
	return notice
}

// initializePackage loads the package version at path into the worker, which runs its initializers.
// If they fail it returns a toolchain.InitError.
func (s *Session) initializePackage(ctx context.Context, path string) error {
	plugin, err := s.workspace.Build(ctx, toolchain.Unit{Imports: []string{path}})
	if err != nil {
		return err
	}
	outcome, err := s.Worker().Load(ctx, wire.LoadRequest{Preload: plugin.Preload})
	if outcome.Fault != nil {
		err = errors.New(strings.Join(s.NewFaultError(outcome.Fault).Traceback, "\n"))
	}
	if err != nil {
		return &toolchain.InitError{Path: symbol.Strip(path), Err: err}
	}
	for _, preload := range plugin.Preload {
		s.worker.loaded[preload] = true
	}
	s.worker.imported[path] = true
	return nil
}

// applyPackageUpdates migrates the namespace and the worker's values. It invalidates and returns the
// variables that cannot migrate, and describes the other holders of old code. subject names the packages.
func (s *Session) applyPackageUpdates(ctx context.Context, updates []toolchain.PackageUpdate, subject string) (staleVars []*check.Def, otherHolders []string, err error) {
	var changes []check.PackageChange
	var obsolete []string
	migrations := map[string]string{}
	dirs := map[string]string{}
	for _, update := range updates {
		dirs[symbol.Strip(update.NewPath)] = update.Dir
		changes = append(changes, check.PackageChange{OldPath: update.OldPath, NewPath: update.NewPath, CompatibleTypes: update.CompatibleTypes})
		for _, name := range update.CompatibleTypes {
			migrations[update.OldPath+"."+name] = update.NewPath + "." + name
		}
		for _, name := range update.ChangedTypes {
			obsolete = append(obsolete, update.OldPath+"."+name)
		}
	}
	reason := "holds a value of an old version of " + subject + "; run the cell that declares it again"
	fork := s.root.ReplacePackages(changes)
	for _, def := range listValidVars(fork) {
		if fork.HasOutdatedType(def) {
			staleVars = append(staleVars, def)
		}
	}
	fork.InvalidateVars(staleVars, reason).Commit()
	if err := s.Apply(ctx, fork); err != nil {
		return staleVars, nil, err
	}

	// Only the worker can read the dynamic types of interface values, and the code of func values.
	unmigrated, retypeErr := s.retypeHeap(ctx, s.root, migrations)
	holders, err := s.Worker().FindHolders(ctx, wire.FindHoldersRequest{Types: obsolete, PackageDirs: dirs, Heap: s.describeHeap(s.root)})
	holders = slices.Compact(slices.Sorted(slices.Values(append(holders, unmigrated...))))
	vars := slices.DeleteFunc(listValidVars(s.root), func(def *check.Def) bool { return !slices.Contains(holders, def.Storage.ID) })
	otherHolders = slices.DeleteFunc(holders, symbol.IsMangled) // a storage id has a suffix
	return append(staleVars, vars...), otherHolders, errors.Join(retypeErr, err, s.Apply(ctx, s.root.InvalidateVars(vars, reason)))
}
