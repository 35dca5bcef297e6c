package isolate

import (
	"cmp"
	"context"

	"gotestcell/internal/analysis/effects"
)

// RunAndRollback saves the variables and the package state that callEffects write, calls run, and ends
// the transaction with Rollback. It does not call run if the snapshot fails.
func (t *Transaction) RunAndRollback(ctx context.Context, callEffects effects.Effects, run func() error) error {
	t.includeState(callEffects)
	err := t.Save(ctx, callEffects.Uses)
	if err == nil {
		err = run()
	}
	_, rollbackErr := t.Rollback(ctx, RollbackOptions{})
	return cmp.Or(err, rollbackErr)
}
