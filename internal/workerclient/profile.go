package workerclient

import (
	"context"

	"gotestcell/internal/wire"
)

// StartProfile starts profiling the worker. It fails if a profile is in progress.
func (c *Client) StartProfile(ctx context.Context, kind wire.ProfileKind) error {
	return c.callVoid(ctx, wire.StartProfile, kind)
}

// StopProfile ends the profile in progress, and returns it.
func (c *Client) StopProfile(ctx context.Context) (wire.Profile, error) {
	return c.call(ctx, wire.StopProfile, wire.None{})
}

// ResolveAddresses implements wire.ResolveAddresses.
func (c *Client) ResolveAddresses(ctx context.Context, addresses []uint64) ([][]wire.Frame, error) {
	return c.call(ctx, wire.ResolveAddresses, addresses)
}
