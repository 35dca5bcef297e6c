package dataflow

import (
	"context"
	"slices"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/wire"
)

// The state of a local package is compared by a digest of its variables. That of other non-standard
// packages is compared as raw memory, before and after each cell that calls into a watched one. Without a
// digest, each call that may write the state counts as a change.

// observeState returns the input for state. It has a fingerprint only if state has a digest.
func (t *Tracker) observeState(state libmodel.State) history.Input {
	input := newStateInput(string(state))
	if !state.IsStandard() && t.session.Workspace().RegistersVariables(input.Path) {
		input.Fingerprint = t.digestPackage(input.Path)
	}
	return input
}

// digestPackage returns the current digest of the variables of the local package importPath, or "".
func (t *Tracker) digestPackage(importPath string) string {
	if digest, found := t.packageDigests[importPath]; found {
		return digest
	}
	request := wire.PackageDigestRequest{ImportPath: importPath, GroupIDs: t.session.ListStateWriters(libmodel.State(importPath))}
	digest, _ := t.session.Worker().DigestPackage(context.Background(), request) // no digest counts as a change
	if len(request.GroupIDs) == 0 {
		t.packageDigests[importPath] = digest
	}
	return digest
}

// mayWritePackages reports whether segment, whose effects write stateWrites, can change a variable of
// a non-standard package. It can do so through a pointer that the package has returned.
func mayWritePackages(segment *history.Segment, stateWrites []libmodel.State) bool {
	return slices.ContainsFunc(segment.Targets, func(target history.Target) bool { return target.IsIndirect }) ||
		slices.ContainsFunc(stateWrites, func(state libmodel.State) bool { return !state.IsStandard() })
}

// probeLibraries takes the digests of the libraries before code that has stateWrites, if a watch depends
// on the state of one.
func (t *Tracker) probeLibraries(ctx context.Context, stateWrites []libmodel.State) {
	isWatchedLibrary := func(state libmodel.State) bool {
		return t.isWatchedState(string(state)) && t.isLibraryState(state)
	}
	if !t.hasProbedLibraries && slices.ContainsFunc(stateWrites, isWatchedLibrary) {
		t.libraryDigests, _ = t.session.Worker().DigestLibraries(ctx) // no digest counts as a change
		t.hasProbedLibraries = true
	}
}

// compareLibraries reports whether the libraries that probeLibraries hashed are known to be unchanged.
func (t *Tracker) compareLibraries(ctx context.Context) (isUnchanged bool) {
	before := t.libraryDigests
	t.libraryDigests = nil
	t.hasProbedLibraries = false
	if len(before) == 0 {
		return false
	}
	after, _ := t.session.Worker().DigestLibraries(ctx) // no digest counts as a change
	return len(after) >= len(before) && slices.Equal(before, after[:len(before)])
}

// isWatchedState reports whether a watch depends on the package state name, and has no digest of it.
func (t *Tracker) isWatchedState(name string) bool {
	return len(t.watchedInputs[newStateInput(name)]) > 0
}

// isLibraryState reports whether state belongs to a third-party package, or to a local one that the go
// command builds.
func (t *Tracker) isLibraryState(state libmodel.State) bool {
	return !state.IsStandard() && !t.session.Workspace().RegistersVariables(string(state)) && !t.isStandardPackage(string(state))
}

// changesWatchedState reports whether version may change package state that a watch has no digest of.
// areLibrariesUnchanged is the result of compareLibraries.
func (t *Tracker) changesWatchedState(version *history.Version, areLibrariesUnchanged bool) bool {
	state := libmodel.State(version.Name)
	switch {
	case !t.isWatchedState(version.Name):
		return false
	case version.IsExplicit || state.IsStandard(): // a setter may also write the memory of C code
		return true
	case t.isLibraryState(state):
		return !areLibrariesUnchanged || len(t.session.ListStateWriters(state)) > 0
	}
	return !t.isStandardPackage(version.Name) // generated code imports the kernel's runtime
}
