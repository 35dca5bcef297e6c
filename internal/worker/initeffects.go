package worker

import (
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/worker/snapshot"
)

// The initializers of a local package may write the variables of other local packages. When they run again,
// one of two rules keeps those writes from being doubled:
//
//  1. If nothing has changed the written variables since, and no other variable shares their memory, the
//     earlier writes are undone first. The result is that of a new process.
//  2. Otherwise the new run must leave the content of those variables unchanged, apart from replacing
//     functions and types by their new versions. If it does not, it is rolled back and fails.

// initEffects describes the writes of a package's initializers.
type initEffects struct {
	written []snapshot.Root
	// undo reverts the writes, and result has written as they left it. Both are nil if the writes of an
	// earlier version remain.
	undo, result *snapshot.Snapshot
}

// initRun is a run of a package's initializers.
type initRun struct {
	effects *initEffects
	roots   []snapshot.Root
	// before has roots at the start of the run. redo reverts the undo that preceded it, if not nil.
	before, redo *snapshot.Snapshot
	// retained are the variables that still have earlier writes, and contentHashes their hashes.
	retained      []snapshot.Root
	contentHashes []string
}

const (
	// maxInitDigestBytes and maxSharingVisits limit the traversal of one variable. A larger variable counts as
	// changed, or as shared.
	maxInitDigestBytes = 256 << 20
	maxSharingVisits   = 1 << 20
)

// beginInit starts a run that can write roots, the variables of the other local packages.
func (e *initEffects) beginInit(roots, notebookRoots []snapshot.Root) (run *initRun, err error) {
	run = &initRun{effects: e, roots: roots}
	// A reloaded package has new variables, without the earlier writes.
	run.retained = slices.DeleteFunc(slices.Clone(e.written), func(root snapshot.Root) bool { return !containsRoot(roots, root) })
	options := snapshot.Options{Limit: snapshot.GetUsableMemory()}
	snapshot.Pause(func() {
		if len(run.retained) > 0 && e.canUndo(slices.Concat(roots, notebookRoots)) {
			run.redo, _ = e.undo.SaveInverse()
			run.retained = nil
			e.undo.Restore()
		}
		for _, root := range run.retained {
			run.contentHashes = append(run.contentHashes, hashContent(root))
		}
		if run.before, err = snapshot.Save(roots, options); err != nil && run.redo != nil {
			run.redo.Restore()
		}
	})
	if err != nil {
		return nil, err
	}
	return run, nil
}

func containsRoot(roots []snapshot.Root, root snapshot.Root) bool {
	return slices.ContainsFunc(roots, func(other snapshot.Root) bool { return other.Pointer.Equal(root.Pointer) })
}

// hashContent returns a hash of root that omits addresses and versions, or "" if it cannot be computed.
func hashContent(root snapshot.Root) string {
	content, _, _ := strings.Cut(snapshot.ComputeDigest(root, maxInitDigestBytes).Hash, ".")
	return content
}

// canUndo reports whether rule 1 applies. variables are all those of the notebook and of local packages.
func (e *initEffects) canUndo(variables []snapshot.Root) bool {
	if e.undo == nil || len(e.result.ListChangedRoots()) > 0 {
		return false
	}
	var writtenRegions []snapshot.Regions
	for _, root := range e.written {
		writtenRegions = append(writtenRegions, snapshot.FindRegions(root, maxSharingVisits))
	}
	return !slices.ContainsFunc(variables, func(variable snapshot.Root) bool {
		if containsRoot(e.written, variable) {
			return false
		}
		regions := snapshot.FindRegions(variable, maxSharingVisits)
		return slices.ContainsFunc(writtenRegions, func(rootRegions snapshot.Regions) bool {
			return !rootRegions.Complete || !regions.Complete || rootRegions.Overlaps(regions)
		})
	})
}

// commit records the effects of the run, or rolls it back and returns an error if it violates rule 2.
func (run *initRun) commit() error {
	var next initEffects
	var repeatedNames []string
	options := snapshot.Options{Limit: snapshot.GetUsableMemory()}
	snapshot.Pause(func() {
		changedNames := run.before.ListChangedRoots()
		for index, root := range run.retained {
			hash := run.contentHashes[index]
			if slices.Contains(changedNames, root.Name) && (hash == "" || hash != hashContent(root)) {
				repeatedNames = append(repeatedNames, root.Name)
			}
		}
		next.written = slices.DeleteFunc(slices.Clone(run.roots), func(root snapshot.Root) bool {
			return !slices.Contains(changedNames, root.Name) && !containsRoot(run.retained, root)
		})
		if len(run.retained) > 0 {
			return
		}
		if result, err := snapshot.Save(next.written, options); err == nil { // otherwise rule 2 applies
			next.result = result
			next.undo = run.before.ExtractChanges()
		}
	})
	if len(repeatedNames) > 0 {
		run.rollBack()
		return fmt.Errorf("it would change %s a second time, and the first change cannot be undone", strings.Join(slices.Compact(repeatedNames), " and "))
	}
	*run.effects = next
	return nil
}

func (run *initRun) rollBack() {
	snapshot.Pause(func() {
		run.before.Restore()
		if run.redo != nil {
			run.redo.Restore()
		}
	})
}
