package dataflow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// An undo can make a stale result valid again. A change that an undo may revert therefore only suspends
// a watch: it keeps the tested value of what changed, and stays indexed under everything else. After a
// revert, a watch resumes if each of those has its tested value again.

// testedValue identifies what a name was bound to when the tests ran.
type testedValue struct {
	// hash is watchedName.hash.
	hash string
	// digest and versions are set for a variable. The versions also determine its aliases.
	digest   string
	versions []*history.Version
}

// listProbedValues returns the variables that t.probes have a complete digest of, by key. The probed
// segments must not be committed.
func (t *Tracker) listProbedValues() map[string]testedValue {
	if len(t.probes) == 0 {
		return nil
	}
	values := map[string]testedValue{}
	for _, probe := range slices.Backward(t.probes) {
		for i, key := range probe.keys {
			if before := probe.before[i]; before.Digest != "" && !before.Opaque {
				values[key] = testedValue{digest: before.Digest, versions: t.listChangingVersions(key)}
			} else if !before.Unreachable {
				delete(values, key)
			}
		}
	}
	return values
}

// listChangingVersions returns the versions that reach the variable key, without the writes that changed nothing.
func (t *Tracker) listChangingVersions(key string) (versions []*history.Version) {
	for _, version := range t.log.VariableVersions(key) {
		if changingVersion := skipUnchanged(version, key); changingVersion != nil {
			versions = append(versions, changingVersion)
		}
	}
	return versions
}

// suspendName makes the watches under watchedKey stale with reason. previous is the variable before the
// change. If that has no digest, they are stale permanently.
func (t *Tracker) suspendName(watchedKey string, previous testedValue, reason string) {
	name := t.watchedNames[watchedKey]
	if name.def.Kind == check.Var && previous.digest == "" {
		t.invalidate(name.watches, reason)
		return
	}
	previous.hash = name.hash
	for watch := range name.watches {
		watch.changedNames[watchedKey] = previous
		watch.unindexName(watchedKey)
		watch.suspend(reason)
	}
}

// suspendInput makes the watches of input stale. previous is the version before the change if input is
// package state without a fingerprint.
func (t *Tracker) suspendInput(input history.Input, previous *history.Version) {
	for watch := range t.watchedInputs[input] {
		watch.changedInputs[input] = previous
		watch.unindexInput(input)
		watch.suspend(t.describeInput(input) + " changed")
	}
}

func (w *Watch) suspend(reason string) {
	if w.Reason == "" {
		w.Reason = reason
		w.tracker.changedWatches = append(w.tracker.changedWatches, w)
	}
}

// resumeWatches makes valid the suspended watches whose changes have all been reverted.
func (t *Tracker) resumeWatches() {
	for watch := range t.watches {
		if watch.Reason == "" || !watch.hasTestedValues() {
			continue
		}
		keys := slices.Collect(maps.Keys(watch.changedNames))
		inputs := slices.Collect(maps.Keys(watch.changedInputs))
		clear(watch.changedNames)
		clear(watch.changedInputs)
		for _, key := range keys {
			isSpeculative := watch.speculative[key]
			watch.addName(key, t.findWatchedDef(key))
			if isSpeculative {
				watch.speculative[key] = true
			}
		}
		watch.addInputs(inputs)
		watch.Reason = ""
		t.changedWatches = append(t.changedWatches, watch)
	}
	t.sampleBackground(context.Background())
}

// findWatchedDef returns the definition for watchedKey, which may start with testPrefix, or nil.
func (t *Tracker) findWatchedDef(watchedKey string) *check.Def {
	return t.namespace.Get(strings.TrimPrefix(watchedKey, testPrefix))
}

func (w *Watch) hasTestedValues() bool {
	t := w.tracker
	for input, previous := range w.changedInputs {
		isLogged := input == newStateInput(input.Path)
		if t.hasChanged(input, nil) || (isLogged && (t.log.CurrentVersion(input.Resource()) != previous || !isRestorable(input.Path))) {
			return false
		}
	}
	var digests []string
	request := wire.FingerprintRequest{Concurrent: t.session.ConcurrentVariables(), IncludesCapacity: w.extendsSlices}
	for key, testedValue := range w.changedNames {
		def := t.findWatchedDef(key)
		switch {
		case def == nil || (testedValue.hash != "" && hashDefinition(def) != testedValue.hash):
			return false
		case def.Kind != check.Var:
		case !slices.Equal(t.listChangingVersions(key), testedValue.versions):
			return false
		default:
			digests = append(digests, testedValue.digest)
			request.Variables = append(request.Variables, session.Variable(def))
			request.DirectCount++
		}
	}
	if len(digests) == 0 {
		return true
	}
	current, _ := t.session.Worker().FingerprintVariables(context.Background(), request) // nil means that all differ
	return slices.EqualFunc(current, digests, func(value wire.VariableFingerprint, digest string) bool {
		return value.Digest == digest && !value.Opaque
	})
}

// isRestorable reports whether an undo restores all of the package state named name.
func isRestorable(name string) bool {
	return history.IsStandardState(name) && libmodel.State(name) != libmodel.Stdin
}
