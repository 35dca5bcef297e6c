package workerclient

import (
	"context"

	"gotestcell/internal/wire"
)

// SampleVariables calls wire.SampleVariables.
func (c *Client) SampleVariables(ctx context.Context, request wire.SampleRequest) ([]wire.Sample, error) {
	return c.call(ctx, wire.SampleVariables, request)
}

// DigestLibraries calls wire.DigestLibraries.
func (c *Client) DigestLibraries(ctx context.Context) ([]uint64, error) {
	return c.call(ctx, wire.DigestLibraries, wire.None{})
}

// CollectReads returns the files and environment variables that notebook code has read since the
// previous call. The reply omits the environment if its hash equals environHash.
func (c *Client) CollectReads(ctx context.Context, environHash string) (wire.Observation, error) {
	return c.call(ctx, wire.CollectReads, environHash)
}

// HasPendingReads reports whether CollectReads may return anything new. A caller saves a round
// trip by testing it first.
func (c *Client) HasPendingReads() bool { return !c.noPendingReads.Load() }

// AssumePendingReads makes HasPendingReads true until the next run.
func (c *Client) AssumePendingReads() { c.noPendingReads.Store(false) }

// FingerprintVariables computes digests and aliasing of variables.
func (c *Client) FingerprintVariables(ctx context.Context, request wire.FingerprintRequest) ([]wire.VariableFingerprint, error) {
	return c.call(ctx, wire.FingerprintVariables, request)
}

// DigestPackage returns the digest of a local package's variables, or "" if there is none.
func (c *Client) DigestPackage(ctx context.Context, request wire.PackageDigestRequest) (string, error) {
	return c.call(ctx, wire.DigestPackage, request)
}
