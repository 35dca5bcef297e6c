package dataflow

import (
	"context"
	"go/ast"
	"go/token"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// maxCellDigestBytes limits the memory that is hashed before or after one cell. A larger value is
// assumed to change with every write.
const maxCellDigestBytes = 128 << 10

// value is what is known about the content of a version.
type value struct {
	// digest is equal for equal values and for equivalent declarations. It is empty if unknown.
	digest string
	// isNoOp is true for a possible update that changed nothing.
	isNoOp bool
	// effective is skipNoOps of the previous version, if isNoOp is true.
	effective *history.Version
	// isShared is true if the variable had an alias while the version was current.
	isShared bool
}

// Recording collects the facts that a CellGraph needs about an execution in progress.
type Recording struct {
	// IsConsole is true if code without a cell ID replaces the earlier code that declares the same names.
	IsConsole bool

	graph     *CellGraph
	execution *history.Execution
	// rerunNode is the cell that the scheduler runs again, or nil.
	rerunNode *cellNode
	// digestsBefore has the variables that the execution can update, by key.
	digestsBefore map[string]string
	// digestsAfter has those that the last segment wrote, unless other code may have run since.
	digestsAfter map[string]string
	// pendingBefore and pendingAfter are the variables whose digests the running segment returns.
	pendingBefore, pendingAfter []*check.Def
	// assignedKeys are the variables that a top-level statement replaces as a whole.
	assignedKeys map[string]bool
	// unchangedInputs are the inputs that were valid before the execution. It is nil until ProbeInputs.
	unchangedInputs map[history.Input]bool
}

// Begin starts the recording of execution. rerun is nil unless the scheduler requested the execution.
func (g *CellGraph) Begin(execution *history.Execution, rerun *Rerun) *Recording {
	recording := &Recording{graph: g, execution: execution, digestsBefore: map[string]string{}, assignedKeys: map[string]bool{}}
	if rerun != nil {
		recording.rerunNode = rerun.node
	}
	return recording
}

// ProbeSegment observes what cell, whose summary is segment, can overwrite. Call it before cell runs.
func (r *Recording) ProbeSegment(cell *check.Cell, segment *history.Segment) {
	r.pendingBefore = nil
	r.pendingAfter = nil
	// A write through a variable may go to an open file, and a third-party package may write any file.
	writesIndirectly := slices.ContainsFunc(segment.Targets, func(target history.Target) bool { return target.IsIndirect })
	usesPackage := slices.ContainsFunc(r.execution.Inputs, func(input history.Input) bool { return !isWritableInput(input) })
	if segment.OutputNames != nil || r.execution.ChangesProcess || writesIndirectly || usesPackage {
		r.ProbeInputs()
	}
	if segment.Persistence == history.RolledBack {
		return
	}
	for _, statement := range cell.Syntax.Stmts {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.ASSIGN {
			for _, operand := range assignment.Lhs {
				if ident, ok := operand.(*ast.Ident); ok {
					r.assignedKeys[ident.Name] = true
				}
			}
		}
	}
	var targets []*check.Def
	for _, target := range segment.Targets {
		targets = append(targets, target.Def)
	}
	r.pendingAfter = r.graph.selectDigestible(targets)
	for _, def := range r.pendingAfter {
		if _, isProbed := r.digestsBefore[def.Key]; !isProbed && def.Syntax != cell.Syntax && !r.assignedKeys[def.Key] {
			r.pendingBefore = append(r.pendingBefore, def)
		}
	}
	for _, def := range targets {
		r.digestsBefore[def.Key] += "" // a later segment must not replace it
	}
}

// RequestDigests makes the run of the probed segment return the digests of its targets.
func (r *Recording) RequestDigests(options *session.RunOptions) {
	options.DigestBefore = newDigestRequest(r.pendingBefore)
	options.DigestAfter = newDigestRequest(r.pendingAfter)
}

// AddDigests records the digests in outcome, which is that of the probed segment.
func (r *Recording) AddDigests(outcome session.Outcome) {
	maps.Copy(r.digestsBefore, indexDigests(r.pendingBefore, outcome.DigestsBefore))
	r.digestsAfter = indexDigests(r.pendingAfter, outcome.DigestsAfter)
	r.pendingBefore = nil // the segment may be that of an inline magic, within another one
	r.pendingAfter = nil
}

// DiscardDigests must be called if a variable may change after the last segment.
func (r *Recording) DiscardDigests() { r.digestsAfter = nil }

// ProbeInputs observes the external inputs of all cells. Call it before code that may write them.
func (r *Recording) ProbeInputs() {
	if r.unchangedInputs != nil {
		return
	}
	r.unchangedInputs = map[history.Input]bool{}
	for node := range r.graph.inputReaders {
		for _, input := range node.inputs {
			if _, isProbed := r.unchangedInputs[input]; !isProbed && isWritableInput(input) {
				r.unchangedInputs[input] = !r.graph.tracker.hasChanged(input, nil)
			}
		}
	}
}

func isWritableInput(input history.Input) bool {
	return input.ResourceKind == history.File || input.ResourceKind == history.EnvironmentVariable
}

// acceptExternalWrites updates the inputs of writer and of the cells above it for what writer did
// to them, since a run from top to bottom may overwrite a file after reading it.
func (g *CellGraph) acceptExternalWrites(writer *cellNode, recording *Recording) {
	isWritten := map[history.Resource]bool{}
	for _, version := range writer.execution.Writes {
		if version.Kind == history.File || version.Kind == history.EnvironmentVariable {
			isWritten[version.Resource] = true
		}
	}
	if len(isWritten) == 0 && recording.unchangedInputs == nil {
		return
	}
	for node := range g.inputReaders {
		if node.position > writer.position {
			continue
		}
		for index, input := range node.inputs {
			wasUnchanged, wasProbed := recording.unchangedInputs[input]
			isAccepted := node == writer || wasUnchanged || (!wasProbed && isWritten[input.Resource()])
			switch {
			case !isAccepted || !isWritableInput(input) || !g.tracker.hasChanged(input, nil):
			case input.ResourceKind == history.File:
				node.inputs[index] = g.tracker.newFileInput(input.Path, input.Kind)
			default:
				node.inputs[index] = g.tracker.newEnvironmentInput(input.Path)
			}
		}
	}
}

// selectDigestible returns those of the variables defs that no goroutine can be writing.
func (g *CellGraph) selectDigestible(defs []*check.Def) []*check.Def {
	concurrent := g.tracker.session.ConcurrentVariables()
	return slices.DeleteFunc(slices.Clone(defs), func(def *check.Def) bool {
		if def == nil || def.Kind != check.Var || def.Err != nil || def.Key == check.LastResult {
			return true
		}
		// To exclude what goroutines write would take a walk of all the memory that they reach.
		return len(concurrent) > 0 && (effects.HasMutablePointers(def.Object.Type()) || def.Storage.Escapes || slices.Contains(concurrent, session.Variable(def)))
	})
}

// newDigestRequest returns nil if defs is empty.
func newDigestRequest(defs []*check.Def) *wire.FingerprintRequest {
	if len(defs) == 0 {
		return nil
	}
	request := &wire.FingerprintRequest{MaxBytes: maxCellDigestBytes}
	for _, def := range defs {
		request.Variables = append(request.Variables, session.Variable(def))
	}
	return request
}

// indexDigests returns the digest of each of defs by key, or nil if fingerprints is not the reply for
// defs. A variable that is not small and fully visible has an empty digest.
func indexDigests(defs []*check.Def, fingerprints []wire.VariableFingerprint) map[string]string {
	if len(fingerprints) != len(defs) {
		return nil
	}
	digests := map[string]string{}
	for index, def := range defs {
		digests[def.Key] = ""
		if fingerprint := fingerprints[index]; fingerprint.Digest != "" && !fingerprint.Opaque {
			digests[def.Key] = identifyCode(def) + " " + fingerprint.Digest
		}
	}
	return digests
}

// computeDigests returns the current digests of the variables keys. It calls the worker only for those
// that recording lacks.
func (g *CellGraph) computeDigests(ctx context.Context, recording *Recording, keys []string) map[string]string {
	live := g.tracker.session
	digests := map[string]string{}
	var defs []*check.Def
	for _, key := range keys {
		if digest, found := recording.digestsAfter[key]; found {
			digests[key] = digest
		} else {
			defs = append(defs, live.Namespace().Get(key))
		}
	}
	defs = g.selectDigestible(defs)
	if len(defs) > 0 && !live.Worker().HasExited() {
		fingerprints, _ := live.Worker().FingerprintVariables(ctx, *newDigestRequest(defs)) // without a digest, a write counts as a change
		maps.Copy(digests, indexDigests(defs, fingerprints))
	}
	return digests
}

// recordValues describes the versions that the execution of recording wrote.
func (g *CellGraph) recordValues(ctx context.Context, recording *Recording) {
	execution := recording.execution
	lastVersions := map[history.Resource]*history.Version{}
	var keys []string
	for _, version := range execution.Writes {
		if version.Kind == history.Variable && lastVersions[version.Resource] == nil {
			keys = append(keys, version.Name)
		}
		lastVersions[version.Resource] = version
	}
	var digests map[string]string
	if !execution.Failed { // an interrupted statement may still be running
		digests = g.computeDigests(context.WithoutCancel(ctx), recording, keys)
	}

	// A heap is unchanged if every aliased variable that the execution wrote is unchanged.
	changesHeap := false
	for _, version := range execution.Writes {
		switch key := version.Name; version.Kind {
		case history.Definition:
			if def := g.tracker.namespace.Get(key); def != nil {
				g.values[version] = value{digest: identifyCode(def)}
			}
		case history.Variable:
			writtenValue := value{isShared: g.isAliased(key)}
			if lastVersions[version.Resource] == version {
				writtenValue.digest = digests[key]
			}
			isEqual := writtenValue.digest != "" && writtenValue.digest == recording.digestsBefore[key]
			writtenValue.isNoOp = isEqual && !version.IsDeclaration && version.Previous != nil && version.Previous.Writer != execution
			writtenValue.effective = g.skipNoOps(version.Previous)
			changesHeap = changesHeap || (writtenValue.isShared && !writtenValue.isNoOp && key != check.LastResult)
			g.values[version] = writtenValue
		}
	}
	for _, version := range execution.Writes {
		if version.Kind == history.Heap {
			g.values[version] = value{isNoOp: !changesHeap, effective: g.skipNoOps(version.Previous)}
		}
	}
	for _, read := range g.owners[execution].reads {
		if read.isAliased && read.Version != nil {
			shared := g.values[read.Version]
			shared.isShared = true
			g.values[read.Version] = shared
		}
	}
}

// skipNoOps returns the latest version in the chain of version that can have changed the value, or
// nil. In a projection it also skips foreign updates.
func (g *CellGraph) skipNoOps(version *history.Version) *history.Version {
	for version != nil {
		switch writtenValue := g.values[version]; {
		case writtenValue.isNoOp:
			version = writtenValue.effective
		case !version.IsDeclaration && g.isForeign(version):
			version = version.Previous
		default:
			return version
		}
	}
	return nil
}

// listWrites returns the versions that the execution of node wrote and that later cells can depend on.
func (g *CellGraph) listWrites(node *cellNode) []*history.Version {
	return slices.DeleteFunc(slices.Clone(node.execution.Writes), func(version *history.Version) bool {
		return !isNotebookWrite(version) || g.values[version].isNoOp
	})
}

// hasEqualDigest reports whether a and b are known to hold equal values.
func (g *CellGraph) hasEqualDigest(a, b *history.Version) bool {
	return g.values[a].digest != "" && g.values[a].digest == g.values[b].digest
}

// isInterchangeable reports whether a cell that runs now cannot distinguish a from b.
func (g *CellGraph) isInterchangeable(a, b *history.Version) bool {
	return a == b || (g.hasEqualDigest(a, b) && !g.values[a].isShared && !g.values[b].isShared)
}
