package isolate

import (
	"context"
	"errors"

	"gotestcell/internal/history"
	"gotestcell/internal/wire"
)

// rewindCheckpointName cannot be typed as the name of a checkpoint.
const rewindCheckpointName = " rewind"

// Rewind gives the variables the values that they had before the cell with this label, until the returned
// function is called. It changes no definition. If that cell is not the last to have changed anything, or the
// current values are too large to save, it changes nothing and returns nil.
func (u *UndoStack) Rewind(ctx context.Context, label string) (restore func() error, err error) {
	u.discardIfWorkerChanged()
	if len(u.steps) == 0 || u.steps[len(u.steps)-1].Label != label {
		return nil, nil
	}
	checkpoint, err := u.SaveCheckpoint(ctx, rewindCheckpointName, label, history.Mark{})
	if _, isTooLarge := errors.AsType[*TooLargeError](err); isTooLarge {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	restore = func() error {
		return errors.Join(checkpoint.transaction.restoreAndKeep(ctx), u.DeleteCheckpoint(ctx, checkpoint))
	}
	if err := u.steps[len(u.steps)-1].transaction.restoreAndKeep(ctx); err != nil {
		return nil, errors.Join(err, restore())
	}
	return restore, nil
}

// restoreAndKeep reverts the writes of t, which stays open.
func (t Transaction) restoreAndKeep(ctx context.Context) error {
	request := wire.RestoreRequest{Restore: t.snapshots}
	t.snapshots = nil                             // end releases these
	t.groups = []int{t.session.LastGroupID() + 1} // an unused id makes the request synchronous
	_, err := t.end(ctx, request)
	return err
}
