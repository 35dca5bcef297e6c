package workerclient

import (
	"context"

	"gotestcell/internal/bug"
	"gotestcell/internal/wire"
)

// call waits for startup, sends request and waits for the reply. Canceling ctx cancels the
// handler in the worker; call still returns the handler's reply.
func (c *Client) call[Request, Reply any](ctx context.Context, op wire.Op[Request, Reply], request Request) (Reply, error) {
	if err := c.WaitForStart(ctx); err != nil {
		var zero Reply
		return zero, err
	}
	c.AssumePendingReads()
	return c.process.conn.Call(ctx, op, request)
}

// callVoid is call for an operation with an empty reply.
func (c *Client) callVoid[Request any](ctx context.Context, op wire.Op[Request, wire.None], request Request) error {
	_, err := c.call(ctx, op, request)
	return err
}

// post sends request without waiting for a reply. The worker handles it before any later message.
func (c *Client) post[Request, Reply any](op wire.Op[Request, Reply], request Request) {
	<-c.started
	if c.startErr == nil {
		c.process.conn.Post(op, request)
	}
}

// Load opens a plugin and publishes functions. It runs no statement of a cell.
func (c *Client) Load(ctx context.Context, request wire.LoadRequest) (wire.Outcome, error) {
	return c.call(ctx, wire.Load, request)
}

// Reenter is Load for a plugin that the worker has open. That cannot fail, so it does not wait for a reply.
func (c *Client) Reenter(pluginPath string) { c.post(wire.Load, wire.LoadRequest{Plugin: pluginPath}) }

// Run runs the body of the most recently loaded plugin.
func (c *Client) Run(ctx context.Context, request wire.RunRequest) (wire.Outcome, error) {
	defer c.gate.adjust(1)()
	outcome, err := c.call(ctx, wire.Run, request)
	c.noPendingReads.Store(outcome.NoPendingReads)
	return outcome, err
}

// Interpret runs a program in yaegi, unless the worker rejects it before any of it has run.
func (c *Client) Interpret(ctx context.Context, request wire.InterpretRequest) (wire.InterpretReply, error) {
	reply, err := c.call(ctx, wire.Interpret, request)
	c.noPendingReads.Store(reply.Outcome.NoPendingReads)
	if reply.PanicStack != "" {
		bug.Reportf("the worker panicked while it loaded a program into yaegi: %s\n%s", reply.RejectReason, reply.PanicStack)
	}
	return reply, err
}

// Declare evaluates file in the persistent interpreter. diagnostic is the interpreter's error message, if any.
func (c *Client) Declare(ctx context.Context, file wire.File) (diagnostic string, err error) {
	return c.call(ctx, wire.Declare, file)
}

// RunDeclared runs the body of the most recently declared file.
func (c *Client) RunDeclared(ctx context.Context, request wire.RunRequest) (wire.Outcome, error) {
	outcome, err := c.call(ctx, wire.RunDeclared, request)
	c.noPendingReads.Store(outcome.NoPendingReads)
	return outcome, err
}

// RegisterDebugHandlers adds the HTTP handlers that importing the package with this path registers.
func (c *Client) RegisterDebugHandlers(ctx context.Context, path string) error {
	return c.callVoid(ctx, wire.RegisterDebugHandlers, path)
}

// FindHolders returns the names of the variables that hold a value of request.Types in an interface.
func (c *Client) FindHolders(ctx context.Context, request wire.FindHoldersRequest) ([]string, error) {
	return c.call(ctx, wire.FindHolders, request)
}

// Retype migrates interface values to new versions of their types. It returns the names of the
// variables that still hold an old version.
func (c *Client) Retype(ctx context.Context, request wire.RetypeRequest) ([]string, error) {
	return c.call(ctx, wire.Retype, request)
}

// ReleaseVariables frees variables asynchronously.
func (c *Client) ReleaseVariables(request wire.ReleaseRequest) {
	c.post(wire.ReleaseVariables, request)
}

// StopGroups stops the goroutines of the task groups with these ids, and closes their listeners.
func (c *Client) StopGroups(ctx context.Context, ids []int) (wire.StopReply, error) {
	return c.call(ctx, wire.StopGroups, ids)
}

// BeginInsertions starts to record what a cell inserts into libraries' containers.
func (c *Client) BeginInsertions(ctx context.Context, request wire.InsertionRequest) error {
	_, err := c.call(ctx, wire.BeginInsertions, request)
	return err
}

// EndInsertions ends that, and reports whether any run of the cell has inserted an entry.
func (c *Client) EndInsertions(ctx context.Context) (bool, error) {
	return c.call(ctx, wire.EndInsertions, wire.None{})
}

// DescribeGroups returns the task groups that have a goroutine or a listener, by id.
func (c *Client) DescribeGroups(ctx context.Context) (map[int]wire.BackgroundWork, error) {
	return c.call(ctx, wire.DescribeGroups, wire.None{})
}

// RunCommand runs argv with the worker's working directory, environment and streams.
func (c *Client) RunCommand(ctx context.Context, argv []string) error {
	return c.callVoid(ctx, wire.RunCommand, argv)
}

// Configure changes the worker's working directory and environment, and returns their new values.
func (c *Client) Configure(ctx context.Context, change wire.Environment) (wire.Environment, error) {
	return c.call(ctx, wire.Configure, change)
}

// SetArguments sets os.Args[1:] for programs.
func (c *Client) SetArguments(ctx context.Context, args []string) error {
	return c.callVoid(ctx, wire.SetArguments, args)
}

// ParseFlags parses the arguments from SetArguments with the flags that cells have defined.
func (c *Client) ParseFlags(ctx context.Context) error {
	return c.callVoid(ctx, wire.ParseFlags, wire.None{})
}

// FormatValues returns the value of each selected variable as text, or the reason why it is unavailable.
func (c *Client) FormatValues(ctx context.Context, selection wire.Selection) ([]string, error) {
	c.hasFormatted.Store(true)
	return c.call(ctx, wire.FormatValues, selection)
}

// ListMapKeys returns keys of a map variable, or none if a running goroutine may be writing it.
func (c *Client) ListMapKeys(ctx context.Context, request wire.MapKeysRequest) ([]string, error) {
	return c.call(ctx, wire.ListMapKeys, request)
}

// MeasureSizes returns the size in bytes of each selected variable, or -1 if it is unknown.
func (c *Client) MeasureSizes(ctx context.Context, selection wire.Selection) ([]int64, error) {
	return c.call(ctx, wire.MeasureSizes, selection)
}

// TimeLoop benchmarks request.Loop.
func (c *Client) TimeLoop(ctx context.Context, request wire.TimeRequest) (wire.Timing, error) {
	defer c.gate.adjust(1)()
	return c.call(ctx, wire.TimeLoop, request)
}

// RunTest runs one loaded test function.
func (c *Client) RunTest(ctx context.Context, request wire.TestRequest) (wire.TestOutcome, error) {
	defer c.gate.adjust(1)()
	return c.call(ctx, wire.RunTest, request)
}

// GetFuzzProgress returns the progress of a concurrent RunTest that generates inputs.
func (c *Client) GetFuzzProgress(ctx context.Context) (wire.FuzzProgress, error) {
	return c.call(ctx, wire.GetFuzzProgress, wire.None{})
}

// CollectCoverage returns the indexes of the statements that have run since the previous call,
// keyed by the file name of their cell.
func (c *Client) CollectCoverage(ctx context.Context) (map[string][]int, error) {
	return c.call(ctx, wire.CollectCoverage, wire.None{})
}

// StopTests calls wire.StopTests.
func (c *Client) StopTests(ctx context.Context) error {
	return c.callVoid(ctx, wire.StopTests, wire.None{})
}
