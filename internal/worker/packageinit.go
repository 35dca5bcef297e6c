package worker

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/resources"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// Each version of a local package runs its initializers again, and must not double their effects. So the
// goroutines and listeners of the previous version's initializers are stopped first, and initEffects handles
// their writes to other local packages.

// packageInit records the initialization of one version of a local package.
type packageInit struct {
	versionPath string
	// module identifies the plugin that has the version's code.
	module  goruntime.Module
	group   *taskgroup.Group
	groupID int
	// effects are those of the latest version whose initializers completed.
	effects initEffects
}

// packageInits has the latest version of each local package, by import path. Only one package is initialized
// at a time, so only a reader that can overlap a load needs processState.mu.
type packageInits map[string]*packageInit

// BeginPackageInit implements rt.Process.
func (p *processState) BeginPackageInit(versionPath string) bool {
	if err := p.endPackageInit(); err != nil { // a plugin may initialize several packages
		panic(err)
	}
	render.RegisterLocalPackage(versionPath)
	importPath := symbol.Strip(versionPath)
	pc, _, _, _ := runtime.Caller(1)
	p.lastInitGroupID--
	current := &packageInit{versionPath: versionPath, module: goruntime.FindModule(pc), group: taskgroup.Delegate(), groupID: packageGroupIDLimit + p.lastInitGroupID}
	p.worker.registerGroup(current.groupID, current.group)
	if previous := p.inits[importPath]; previous != nil {
		p.stopInitWork(importPath, previous)
		current.effects = previous.effects
	}
	p.mu.Lock()
	if !p.localModules[current.module] {
		goruntime.RegisterPolls(current.module)
	}
	p.localModules[current.module] = true
	p.inits[importPath] = current // its variables are not registered yet
	p.mu.Unlock()
	var err error
	if p.runningInit, err = current.effects.beginInit(p.listLocalRoots(), p.listNotebookRoots()); err != nil {
		panic(err)
	}
	return true
}

// An initGroup is a task group in backgroundGroups that has the goroutines of packages' initializers.
type initGroup struct {
	id int
	// importPaths are the packages whose variables those goroutines can write.
	importPaths []string
}

// recordThirdPartyInits monitors the task group of the caller, which has run initializers, if a third-party package
// has left a goroutine in it. Such a goroutine counts as writing the variables of its entry function's package.
func (p *processState) recordThirdPartyInits() {
	group := taskgroup.Current()
	var importPaths []string
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		if label != group.GetLabel() {
			return
		}
		if path := traceback.GetPackagePath(g.GetEntryName()); resources.IsThirdParty(path) && !slices.Contains(importPaths, path) {
			importPaths = append(importPaths, path)
		}
	})
	if len(importPaths) == 0 {
		return
	}
	p.lastInitGroupID--
	id := packageGroupIDLimit + p.lastInitGroupID
	backgroundGroups.addGroup(id, group)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thirdPartyInits = append(p.thirdPartyInits, initGroup{id, importPaths})
}

// listInitGroups returns the groups whose initializers have left goroutines. That of a local package can write
// its own variables, and those of the local packages that preceded it.
func (p *processState) listInitGroups() []initGroup {
	p.mu.Lock()
	inits := maps.Clone(p.inits)
	groups := slices.Clone(p.thirdPartyInits)
	p.mu.Unlock()
	for _, initializers := range inits {
		if !initializers.group.IsRunning() && !initializers.group.GetActivity().HasCallbacks.Load() {
			continue
		}
		backgroundGroups.addGroup(initializers.groupID, initializers.group)
		group := initGroup{id: initializers.groupID}
		for _, other := range inits {
			if other.groupID >= initializers.groupID { // the ids decrease
				group.importPaths = append(group.importPaths, other.versionPath)
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// listNotebookRoots returns the variables that belong to no package.
func (p *processState) listNotebookRoots() (roots []snapshot.Root) {
	table := p.worker.symbolTable
	table.mu.Lock()
	defer table.mu.Unlock()
	for _, v := range table.vars {
		if v.bindings != nil {
			roots = append(roots, snapshot.Root{Pointer: v.pointer})
		}
	}
	return roots
}

// stopInitWork stops the goroutines and closes the listeners of the initializers of previous, and prints a notice.
func (p *processState) stopInitWork(importPath string, previous *packageInit) {
	hasGoroutines := previous.group.IsRunning()
	previous.group.Stop()
	addresses := p.worker.closeListeners(previous.groupID)
	waitForGroups(previous.group)
	if hasGoroutines || len(addresses) > 0 {
		fmt.Fprintf(os.Stderr, "Stopped the background work that the previous init of %s started.\n", importPath)
	}
}

// endPackageInit follows the initializers of a package. It undoes them, and returns an error, if they may
// have doubled an effect.
func (p *processState) endPackageInit() error {
	run := p.runningInit
	if run == nil {
		return nil
	}
	p.runningInit = nil
	taskgroup.EndDelegation()
	return run.commit()
}

// abortPackageInit undoes the writes of initializers that did not complete, if there are any.
func (p *processState) abortPackageInit() {
	if p.runningInit != nil {
		p.runningInit.rollBack()
		p.runningInit = nil
	}
}

// listLocalRoots returns the variables of the latest version of each local package.
func (p *processState) listLocalRoots() []snapshot.Root {
	var paths []string
	for _, latest := range p.inits {
		paths = append(paths, latest.versionPath)
	}
	slices.Sort(paths)
	return p.worker.listRoots(p.listPackageVariables(paths))
}
