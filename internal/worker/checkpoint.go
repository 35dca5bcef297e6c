package worker

import (
	"maps"
	"slices"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/snapshot"
)

// extendCheckpoints adds to each checkpoint the packages' variables that it lacks. It must run between a
// load, which registers them, and the code that can write them.
func (s *snapshotStore) extendCheckpoints() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpointIDs = slices.DeleteFunc(s.checkpointIDs, func(id wire.SnapshotID) bool { return s.snapshots[id] == nil })
	for _, id := range s.checkpointIDs {
		checkpoint := s.snapshots[id]
		var roots []snapshot.Root
		var variableIDs []string
		for _, variable := range s.worker.process.listAllPackageVariables() {
			if pointer, ok := s.worker.lookupVariable(variable); ok && !checkpoint.packageVariables[variable.ID] {
				checkpoint.packageVariables[variable.ID] = true
				roots = append(roots, snapshot.Root{Name: variable.Name, Pointer: pointer})
				variableIDs = append(variableIDs, variable.ID)
			}
		}
		if len(roots) == 0 {
			continue
		}
		// A package whose initial state does not fit in memory is not restored.
		if extension, err := takeSnapshot(roots, slices.Concat(checkpoint.background, s.worker.resolveGroups(nil)), snapshot.Options{}, nil); err == nil {
			extension.variableIDs = variableIDs
			checkpoint.extensions = append(checkpoint.extensions, extension)
		}
	}
}

func (p *processState) listAllPackageVariables() []wire.Variable {
	p.mu.Lock()
	importPaths := slices.Sorted(maps.Keys(p.packageVariables))
	p.mu.Unlock()
	return p.listPackageVariables(importPaths)
}
