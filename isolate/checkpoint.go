package isolate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/suggest"
	"gotestcell/internal/wire"
)

// A Checkpoint is a named state with all values and definitions, so it does not depend on any undo step.
type Checkpoint struct {
	savepoint
	Name string
}

// SaveCheckpoint saves the current state as name, and replaces any checkpoint of that name. label is the
// prompt of the current cell, and mark the state of the log.
func (u *UndoStack) SaveCheckpoint(ctx context.Context, name, label string, mark history.Mark) (*Checkpoint, error) {
	u.discardIfWorkerChanged()
	checkpoint := &Checkpoint{savepoint: u.newSavepoint(label, mark), Name: name}
	namespace := u.session.Namespace()
	bindings := namespace.CopyBindings()
	var uses []effects.Use
	for _, def := range namespace.ListDefs() {
		if isVariable(def) && def.Key != check.LastResult {
			uses = append(uses, effects.Use{Var: def, Access: effects.Write, UsesResources: true})
		}
		if def.Kind == check.Import {
			u.writtenPackages[libmodel.State(def.Path)] = true
		}
	}
	// A stored closure may use a variable that no name is bound to.
	for _, use := range u.session.Effects().AnalyzeStoredCode(namespace).Uses {
		if bound := bindings[use.Var.Key]; bound == nil || bound.Storage != use.Var.Storage {
			uses = append(uses, effects.Use{Var: use.Var, Access: effects.Write, ViaDynamicCall: true})
		}
	}
	stateEffects := newStateEffects(slices.Concat(magicStates, slices.Sorted(maps.Keys(u.writtenPackages))))
	stateEffects.StoredValues = u.session.Effects().ListValueHolders()
	checkpoint.transaction.includeState(stateEffects)
	checkpoint.transaction.process.includesAllStandard = true
	if err := checkpoint.transaction.Save(ctx, uses); err != nil {
		return nil, errors.Join(err, checkpoint.transaction.Commit(ctx))
	}
	checkpoint.Bytes = checkpoint.transaction.countSavedBytes()
	for key, def := range bindings {
		u.addBinding(&checkpoint.savepoint, key, def)
	}
	var err error
	if replaced, findErr := u.FindCheckpoint(name); findErr == nil {
		err = u.DeleteCheckpoint(ctx, replaced)
	}
	delete(u.lostCheckpoints, name)
	u.checkpoints = append(u.checkpoints, checkpoint)
	return checkpoint, err
}

// DeleteCheckpoint frees checkpoint.
func (u *UndoStack) DeleteCheckpoint(ctx context.Context, checkpoint *Checkpoint) error {
	u.checkpoints = slices.DeleteFunc(u.checkpoints, func(other *Checkpoint) bool { return other == checkpoint })
	return u.release(ctx, &checkpoint.savepoint)
}

// ListCheckpoints returns the checkpoints in order of creation. The caller must not modify the slice.
func (u *UndoStack) ListCheckpoints() []*Checkpoint {
	u.discardIfWorkerChanged()
	return u.checkpoints
}

// FindCheckpoint returns the checkpoint name, or an error that explains its absence.
func (u *UndoStack) FindCheckpoint(name string) (*Checkpoint, error) {
	var names []string
	for _, checkpoint := range u.ListCheckpoints() {
		if checkpoint.Name == name {
			return checkpoint, nil
		}
		names = append(names, checkpoint.Name)
	}
	if u.lostCheckpoints[name] {
		return nil, fmt.Errorf("checkpoint %s was lost when %s", name, workerRestartCauses)
	}
	return nil, fmt.Errorf("unknown checkpoint %s%s; %%checkpoint lists them", name, suggest.Hint(name, names))
}

// Restore returns to checkpoint, which remains valid. The current step records the inverse.
func (u *UndoStack) Restore(ctx context.Context, checkpoint *Checkpoint) (Reversal, error) {
	if step := u.current; step.isRecording() {
		step.isRestore = true
		u.includePackages(newStateEffects(slices.Sorted(maps.Keys(u.writtenPackages))))
		if err := u.saveUses(ctx, nil); err != nil {
			return Reversal{}, err
		}
		for _, source := range checkpoint.transaction.snapshots {
			id := wire.SnapshotID(lastSnapshotID.Add(1))
			request := wire.InverseRequest{ID: id, Source: source, Background: u.session.ListBackgroundAccess()}
			byteCount, err := u.worker.SaveInverse(context.WithoutCancel(ctx), request)
			if err != nil {
				return Reversal{}, err
			}
			step.transaction.snapshots = append(step.transaction.snapshots, id)
			step.Bytes += byteCount
		}
		if len(u.listRunningGroups(checkpoint.lastGroupID)) > 0 {
			step.addExternalEffects("the stopping of goroutines by %restore")
		}
	}
	bindings := u.session.Namespace().DiffBindings(checkpoint.bindings)
	delete(bindings, check.LastResult)
	return u.revert(ctx, &checkpoint.savepoint, bindings, true)
}
