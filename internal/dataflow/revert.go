package dataflow

import (
	"context"
	"maps"
	"slices"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
)

// Revert calls restore, which returns the session to the state that it had at mark, and then reverts
// the log. It invalidates the watches whose variables or package state changed; Poll does so for
// definitions, and resumes the watches whose changes were reverted.
func (t *Tracker) Revert(ctx context.Context, mark history.Mark, restore func() error) error {
	removed, added := t.log.Revert(mark)
	t.hasReverted = true
	clear(t.packageDigests)
	isWritten := map[string]bool{}
	var stateVersions []*history.Version
	for _, execution := range slices.Concat(removed, added) {
		for _, version := range execution.Writes {
			switch version.Kind {
			case history.Variable:
				isWritten[version.Name] = true
			case history.PackageState:
				stateVersions = append(stateVersions, version)
				t.probeLibraries(ctx, []libmodel.State{libmodel.State(version.Name)})
			}
		}
	}

	// A checkpoint also reverts the writes that the log lacks, such as a goroutine's, so every
	// watched variable is compared.
	var keys []string
	for key, name := range t.watchedNames {
		if name.isVariable() {
			keys = append(keys, key)
		}
	}
	noAliases := t.log.FindAliases(nil)
	probe := t.takeDigests(ctx, keys, nil, noAliases, noAliases)
	err := restore()
	areLibrariesUnchanged := t.compareLibraries(context.WithoutCancel(ctx))
	for _, version := range stateVersions {
		if t.changesWatchedState(version, areLibrariesUnchanged) {
			input := newStateInput(version.Name)
			t.invalidate(t.watchedInputs[input], t.describeInput(input)+" changed")
		}
	}
	if probe == nil {
		return err
	}
	// A variable without a digest counts as changed only if the log has a write to it or to an alias.
	aliases := t.log.FindAliases(slices.Collect(maps.Keys(isWritten)))
	evidence := history.Evidence{Differs: map[string]bool{}}
	t.compareDigests(context.WithoutCancel(ctx), probe, evidence, nil)
	for _, key := range slices.Sorted(slices.Values(keys)) {
		hasDigest := probe.before[slices.Index(probe.keys, key)].Digest != ""
		differs := evidence.Differs[key] || (!hasDigest && (isWritten[key] || aliases.Contains(key)))
		name := t.watchedNames[key]
		current := t.namespace.Get(key)
		switch {
		case name == nil:
		case differs:
			t.invalidate(name.watches, name.def.Name+" changed")
		case hasDigest && current != nil && hashDefinition(current) == name.hash: // an equal declaration may have been undone
			name.def = current
		}
	}
	return err
}
