package workerclient

import (
	"context"
	"sync"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

// runGate lets another goroutine use the session while its owner waits for notebook code.
type runGate struct {
	mu sync.Mutex
	// waitCount is the number of runs in progress, minus the inline magics that they wait for.
	waitCount int // guarded by mu
}

// adjust changes waitCount by delta until revert is called. Both wait for RunWhileWaiting.
func (g *runGate) adjust(delta int) (revert func()) {
	add := func(delta int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.waitCount += delta
	}
	add(delta)
	return func() { add(-delta) }
}

// RunWhileWaiting calls fn and returns true if the client's user is waiting for a cell, a test or a timed
// loop. That call does not return before fn does.
func (c *Client) RunWhileWaiting(fn func()) bool {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	if c.gate.waitCount > 0 {
		fn()
	}
	return c.gate.waitCount > 0
}

// ConfigureDebugger replaces the breakpoints asynchronously.
func (c *Client) ConfigureDebugger(settings wire.DebugSettings) {
	c.post(wire.ConfigureDebugger, settings)
}

// Pause requests a stop asynchronously.
func (c *Client) Pause() { c.post(wire.Pause, wire.None{}) }

// Resume ends a stop asynchronously.
func (c *Client) Resume(request wire.ResumeRequest) { c.post(wire.Resume, request) }

// ListStacks returns the shadow stacks of the current stop.
func (c *Client) ListStacks(ctx context.Context) ([]wire.Stack, error) {
	return c.call(ctx, wire.ListStacks, wire.None{})
}

// ListUninstrumentedCalls returns the notebook functions that are running without the debugger's hooks.
func (c *Client) ListUninstrumentedCalls(ctx context.Context) ([]wire.RunningFunc, error) {
	return c.call(ctx, wire.ListUninstrumentedCalls, wire.None{})
}

// DescribeValues formats values without running notebook code.
func (c *Client) DescribeValues(ctx context.Context, request wire.DescribeRequest) ([]wire.Value, error) {
	return c.call(ctx, wire.DescribeValues, request)
}

// RenderValue formats a value as the result of a cell.
func (c *Client) RenderValue(ctx context.Context, request wire.DescribeRequest) (output.Bundle, error) {
	c.hasFormatted.Store(true)
	return c.call(ctx, wire.RenderValue, request)
}

// DropHandles frees the values that have been described, asynchronously.
func (c *Client) DropHandles() { c.post(wire.DropHandles, wire.None{}) }

// FormatLocalType returns source texts of types with the layout of the value of handle.
func (c *Client) FormatLocalType(ctx context.Context, handle int) ([]string, error) {
	return c.call(ctx, wire.FormatLocalType, handle)
}

// BindLocals makes locals available as notebook variables.
func (c *Client) BindLocals(ctx context.Context, bindings []wire.LocalBinding) error {
	return c.callVoid(ctx, wire.BindLocals, bindings)
}

// CallEvaluator calls a loaded function that shows the values of an expression.
func (c *Client) CallEvaluator(ctx context.Context, request wire.EvaluateRequest) (wire.Evaluation, error) {
	return c.call(ctx, wire.CallEvaluator, request)
}
