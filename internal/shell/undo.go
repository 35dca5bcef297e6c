package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gotestcell/internal/history"
	"gotestcell/isolate"
	"gotestcell/magic"
)

// This file connects the pipeline to the undo stack, and implements magic.UndoHost.

// beginUndoStep starts the cell's step. A replay records none.
func (e *execution) beginUndoStep() {
	if e.cursor == nil {
		sh := e.shell
		e.UndoStack().BeginStep(e.logged.Label(), sh.tracker.Log().Mark(), sh.magicState.Settings.UndoBudget())
	}
}

// endUndoStep ends the step of the recorded cell, which ended with err, and returns the cell's error.
func (e *execution) endUndoStep(ctx context.Context, err error) error {
	if e.cursor != nil {
		return err
	}
	sh := e.shell
	for _, checkpoint := range e.trailingCheckpoints {
		checkpoint.Mark = sh.tracker.Log().Mark()
	}
	var writtenFiles []string
	if !e.logged.IsIsolated() || e.logged.IsPersistent() {
		for _, write := range e.logged.FileWrites {
			writtenFiles = append(writtenFiles, write.Path)
		}
	}
	if undoErr := e.UndoStack().EndStep(ctx, writtenFiles, sh.magicState.Settings.UndoBudget()); undoErr != nil {
		return cmp.Or(err, sh.Session.Finish(undoErr))
	}
	return err
}

// describeFileMagic describes the effects of row, a magic that writes files.
func describeFileMagic(row *magic.Magic) string {
	if row.Argument == magic.FileArgument {
		return "the file of " + row.Name
	}
	return "any effects of shell commands"
}

func (e *execution) UndoStack() *isolate.UndoStack {
	state := e.shell.magicState
	if state.UndoStack == nil {
		state.UndoStack = isolate.NewUndoStack(e.shell.Session)
	}
	return state.UndoStack
}

func (e *execution) HasEffects() bool { return len(e.logged.Segments) > 0 || e.logged.HasProcessMagic }

func (e *execution) SaveCheckpoint(ctx context.Context, name string) (*isolate.Checkpoint, error) {
	checkpoint, err := e.UndoStack().SaveCheckpoint(ctx, name, e.logged.Label(), e.shell.tracker.Log().Mark())
	if tooLarge, isTooLarge := errors.AsType[*isolate.TooLargeError](err); isTooLarge {
		return nil, fmt.Errorf("%%checkpoint: %s was not saved: %w", name, tooLarge)
	}
	if checkpoint != nil && e.HasEffects() {
		e.trailingCheckpoints = append(e.trailingCheckpoints, checkpoint)
	}
	return checkpoint, err
}

func (e *execution) Undo(ctx context.Context, step *isolate.UndoStep) (reversal isolate.Reversal, err error) {
	defer e.beginUndoStep()
	err = e.revertLog(ctx, step.Mark, func() (err error) {
		reversal, err = e.UndoStack().Undo(ctx)
		return err
	})
	return reversal, err
}

func (e *execution) Restore(ctx context.Context, checkpoint *isolate.Checkpoint) (reversal isolate.Reversal, err error) {
	err = e.revertLog(ctx, checkpoint.Mark, func() (err error) {
		reversal, err = e.UndoStack().Restore(ctx, checkpoint)
		return err
	})
	return reversal, err
}

// revertLog calls restore and returns the log to mark.
func (e *execution) revertLog(ctx context.Context, mark history.Mark, restore func() error) error {
	sh := e.shell
	sh.lastReplay = nil
	return sh.tracker.Revert(ctx, mark, restore)
}
