package dataflow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// probe holds the digests of some watched variables before code that can change them.
type probe struct {
	keys      []string
	variables []wire.Variable
	before    []wire.VariableFingerprint
	// isWritable is false for a variable that is probed only to detect that another one gains or
	// loses it as an alias.
	isWritable []bool
	// isPersistent is false if the code's writes are rolled back.
	isPersistent bool
	// includesCapacity is wire.FingerprintRequest.IncludesCapacity.
	includesCapacity bool
}

// probeTargets takes the digests of the watched variables that segment can change.
func (t *Tracker) probeTargets(ctx context.Context, segment *history.Segment) {
	if len(t.watchedNames) == 0 || len(segment.Targets) == 0 {
		return
	}
	var directKeys, indirectKeys []string
	var indirectTargets []history.Target
	for _, target := range segment.Targets {
		directKeys = append(directKeys, target.Def.Key)
		if target.IsIndirect {
			indirectKeys = append(indirectKeys, target.Def.Key)
			indirectTargets = append(indirectTargets, target)
		}
	}
	probe := t.takeDigests(ctx, directKeys, indirectKeys, t.log.FindTargetAliases(segment.Targets), t.log.FindTargetAliases(indirectTargets))
	if probe != nil {
		probe.isPersistent = segment.Persistence == history.Persistent
		t.probes = append(t.probes, probe)
	}
}

// takeDigests probes the watched variables among directKeys and in the classes aliases. The
// code writes through the variables indirect, whose classes are writable. It returns nil if the
// code cannot change a watched variable.
func (t *Tracker) takeDigests(ctx context.Context, directKeys, indirect []string, aliases, writable history.AliasSet) *probe {
	result := &probe{}
	isProbed := map[string]bool{}
	addIfWatched := func(key string, isWritable bool) {
		name := t.watchedNames[key]
		if !name.isVariable() || isProbed[key] {
			return
		}
		isProbed[key] = true
		result.includesCapacity = result.includesCapacity || name.readsCapacity()
		result.keys = append(result.keys, key)
		result.variables = append(result.variables, session.Variable(name.def))
		result.isWritable = append(result.isWritable, isWritable)
	}
	for _, key := range directKeys {
		addIfWatched(key, true)
	}
	directCount := len(result.keys)
	if !aliases.IsEmpty() && (directCount > 0 || !writable.IsEmpty()) {
		for key := range t.watchedNames {
			if aliases.Contains(key) {
				addIfWatched(key, writable.Contains(key))
			}
		}
	}
	if len(result.keys) == 0 {
		return nil
	}

	request := wire.FingerprintRequest{Variables: result.variables, DirectCount: directCount, Concurrent: t.session.ConcurrentVariables()}
	request.IncludesCapacity = result.includesCapacity
	for _, key := range indirect {
		if def := t.namespace.Get(key); def != nil && def.Kind == check.Var {
			request.Written = append(request.Written, session.Variable(def))
		}
	}
	var err error
	result.before, err = t.session.Worker().FingerprintVariables(ctx, request)
	if err != nil {
		result.before = make([]wire.VariableFingerprint, len(result.keys)) // without a digest, a write counts as a change
	}
	return result
}

// compareDigests adds to evidence.Differs whether each writable variable of probe changed. previous
// is the previous execution of the same cell, or nil.
func (t *Tracker) compareDigests(ctx context.Context, probe *probe, evidence history.Evidence, previous *history.Execution) {
	request := wire.FingerprintRequest{Variables: probe.variables, IncludesCapacity: probe.includesCapacity}
	for _, before := range probe.before {
		request.NeedsDigest = append(request.NeedsDigest, before.Digest != "")
	}
	var after []wire.VariableFingerprint
	if slices.Contains(request.NeedsDigest, true) {
		request.Concurrent = t.session.ConcurrentVariables()
		after, _ = t.session.Worker().FingerprintVariables(ctx, request) // nil means that all differ
	}
	for i, before := range probe.before {
		key := probe.keys[i]
		if !probe.isWritable[i] {
			continue
		}
		isEqual := after != nil && before.Digest != "" && slices.Equal(before.Aliases, after[i].Aliases)
		if isEqual && before.Digest != after[i].Digest {
			// The suffix of a digest identifies the code of closures, which an edited comment relocates.
			content, _, _ := strings.Cut(before.Digest, ".")
			isEqual = evidence.IsRepeat && t.hasInitialValue(key, previous) && strings.HasPrefix(after[i].Digest, content)
		}
		// A rollback is assumed to be complete unless a digest shows otherwise.
		isRolledBack := !probe.isPersistent && key != check.LastResult && before.Digest == ""
		differs := !before.Unreachable && (before.Opaque || (!isEqual && !isRolledBack))
		if differs {
			t.opaqueKeys[key] = isEqual && (t.opaqueKeys[key] || !evidence.Differs[key])
		}
		evidence.Differs[key] = evidence.Differs[key] || differs
	}
}

// hasInitialValue reports whether declarer declared the variable key, and nothing changed it since.
func (t *Tracker) hasInitialValue(key string, declarer *history.Execution) bool {
	versions := t.log.VariableVersions(key)
	if len(versions) == 0 {
		return false
	}
	version := skipUnchanged(versions[0], key)
	return version != nil && version.IsDeclaration && version.Writer == declarer
}

// skipUnchanged returns the latest version in the chain of version that can have changed the
// variable key, or nil.
func skipUnchanged(version *history.Version, key string) *history.Version {
	for version != nil && !version.IsDeclaration && version.Writer.Unchanged[key] {
		version = version.Previous
	}
	return version
}

// Probe takes the digests of the variables keys before a test whose writes to them cannot be rolled
// back. Call compare after the test, to invalidate the watches of the variables that changed.
func (t *Tracker) Probe(ctx context.Context, keys []string) (compare func()) {
	aliases := t.log.FindAliases(keys)
	probe := t.takeDigests(ctx, keys, keys, aliases, aliases)
	return func() {
		if probe == nil {
			return
		}
		evidence := history.Evidence{Differs: map[string]bool{}}
		clear(t.opaqueKeys)
		t.compareDigests(context.WithoutCancel(ctx), probe, evidence, nil)
		for _, key := range slices.Sorted(maps.Keys(evidence.Differs)) {
			switch name := t.watchedNames[key]; {
			case name == nil || !evidence.Differs[key]:
			case t.opaqueKeys[key]:
				t.invalidate(name.listCertainWatches(), "a test changed "+name.def.Name)
			default:
				t.invalidate(name.watches, "a test changed "+name.def.Name)
			}
		}
	}
}
