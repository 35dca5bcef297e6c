package workerclient

import (
	"context"

	"gotestcell/internal/wire"
)

// DiffSnapshots compares snapshots with the current state.
func (c *Client) DiffSnapshots(ctx context.Context, request wire.DiffRequest) (wire.DiffReply, error) {
	return c.call(ctx, wire.Diff, request)
}

// SaveInverse saves the memory that restoring request.Source would overwrite, and returns its size in bytes.
func (c *Client) SaveInverse(ctx context.Context, request wire.InverseRequest) (int64, error) {
	return c.call(ctx, wire.SaveInverse, request)
}

// SaveSnapshot takes a snapshot.
func (c *Client) SaveSnapshot(ctx context.Context, request wire.SaveRequest) (wire.SaveReply, error) {
	return c.call(ctx, wire.Save, request)
}

// RestoreSnapshots stops task groups, and then restores and releases snapshots.
func (c *Client) RestoreSnapshots(ctx context.Context, request wire.RestoreRequest) (wire.RestoreReply, error) {
	return c.call(ctx, wire.Restore, request)
}

// RestoreSnapshotsAsync is RestoreSnapshots without a reply. It blocks the worker's connection
// while it runs, so the snapshots must be small.
func (c *Client) RestoreSnapshotsAsync(request wire.RestoreRequest) { c.post(wire.Restore, request) }

// WaitForRestores blocks until every deferred restore has finished.
func (c *Client) WaitForRestores(ctx context.Context) error {
	return c.callVoid(ctx, wire.WaitForRestores, wire.None{})
}

// SetUnusedHandler makes handler serve wire.FindUnused until stop is called. stop waits for a call in progress, which
// can outlast a worker that exits.
func (c *Client) SetUnusedHandler(handler func(wire.RegionActivity) wire.UnusedVariables) (stop func()) {
	swapHandler := func() {
		c.unusedMu.Lock()
		defer c.unusedMu.Unlock()
		c.unusedHandler, handler = handler, c.unusedHandler
	}
	swapHandler()
	return swapHandler
}

func (c *Client) findUnused(_ context.Context, activity wire.RegionActivity) (wire.UnusedVariables, error) {
	c.unusedMu.Lock()
	defer c.unusedMu.Unlock()
	if c.unusedHandler == nil {
		return wire.UnusedVariables{}, nil
	}
	return c.unusedHandler(activity), nil
}
