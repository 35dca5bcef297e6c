// Package worker is the process that holds a notebook's values and runs its code.
//
// It links only the standard library, yaegi and this module's small packages: a plugin cannot load
// beside another version of a package, and notebooks may import any version of any module.
package worker

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"

	"gotestcell/internal/display/hook"
	"gotestcell/internal/output"
	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
	"gotestcell/internal/worker/testhost"
)

// worker serves the kernel's requests, and implements rt.Host for generated code.
type worker struct {
	conn *wire.Conn
	*symbolTable
	shells    shellGroups
	stdin     stdin
	streams   []*stream
	accesses  accessLog
	snapshots *snapshotStore
	process   *processState

	// mu guards body, current, groups and failedPlugins.
	mu      goruntime.UntrackedMutex
	body    func()
	current *execution
	groups  map[int]*taskgroup.Group
	// failedPlugins is the set of plugins whose initializers did not return. Reopening one would
	// deadlock.
	failedPlugins map[string]bool
	// entryPoints is keyed by plugin path. It needs no lock: only one unit is loaded at a time.
	entryPoints map[string]func()
}

// Main serves the kernel that started the process, and exits when the connection closes. The arguments
// are the descriptors of the connection's two pipes, and the secret of the stream marker.
func Main() {
	if len(os.Args) > 1 && os.Args[1] == wire.SelfCheckFlag {
		goruntime.RunSelfCheck(os.Args[2:])
	}
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "gotestcell-worker must be started by gotestcell: expected 3 arguments, got", len(os.Args)-1)
		os.Exit(2)
	}
	w := &worker{
		conn:        wire.NewConn(openInheritedPipe(os.Args[1]), openInheritedPipe(os.Args[2])),
		symbolTable: newSymbolTable(), groups: map[int]*taskgroup.Group{}, failedPlugins: map[string]bool{}, entryPoints: map[string]func(){},
	}
	w.streams = []*stream{newStream(os.Stdout), newStream(os.Stderr)}
	marker := wire.NewMarker(os.Args[3])
	w.conn.BeforeSend = func() {
		for _, s := range w.streams {
			_, _ = s.private.Write(marker)
		}
	}
	w.conn.BeforeHandle = goruntime.GrowStack
	os.Args = []string{"main"}
	// Notebook code calls replacements of os.Exit and log.Fatal, but a library calls the real functions.
	goruntime.InterceptExit(taskgroup.Exit)
	goruntime.InterceptFatalPanics(reportNotebookPanic)
	goruntime.AcceleratePluginOpen()
	goruntime.InterceptProcessWaits(terminateOnCancel)
	goruntime.EnableIOAborts()
	interceptLibraryRegistrations()
	// Each collection also marks the worker's own data, so a small heap would be collected at several
	// times the cost that it has in a program.
	goruntime.ScaleHeapMinimum(4)
	rt.Host = w
	rt.Print = fmt.Print
	rt.Println = fmt.Println
	rt.Printf = fmt.Printf
	hook.SetSink(kernelSink{w.conn})
	taskgroup.OnUnownedFault = w.reportFault
	taskgroup.IsUserFunction = isUserFunction
	w.trackProcessState()
	w.configureRaceDetector()
	w.accesses.IsExcluded = testhost.IsRetainedGoroutine
	w.accesses.Start()
	w.registerHandlers()
	w.conn.Serve()
	w.shells.killAll()
	exitWithChildren()
}

func (w *worker) registerHandlers() {
	w.conn.Handle(wire.Load, w.loadUnit)
	w.conn.Handle(wire.Run, w.runCell)
	w.conn.Handle(wire.StopGroups, w.stopBackgroundWork)
	w.conn.Handle(wire.BeginInsertions, w.beginInsertions)
	w.conn.Handle(wire.EndInsertions, endInsertions)
	w.conn.Handle(wire.DescribeGroups, w.describeBackgroundWork)
	w.conn.Handle(wire.Retype, w.retypeVariables)
	w.conn.Handle(wire.FindHolders, w.findHolders)
	w.conn.Handle(wire.ReleaseVariables, w.releaseVariables)
	w.conn.Handle(wire.RunCommand, w.runShellCommand)
	w.conn.Handle(wire.Configure, configureProcess)
	w.conn.Handle(wire.CollectCoverage, takeCoverage)
	w.registerInterpreterHandlers()
	w.registerSnapshotHandlers()
	w.registerTestHandlers()
	w.registerDependencyHandlers()
	w.registerProfileHandlers()
	w.registerDebuggerHandlers()
	w.registerInspectionHandlers()
}

func openInheritedPipe(argument string) *os.File {
	descriptor, _ := strconv.ParseUint(argument, 10, 64)
	return openNonblocking(uintptr(descriptor))
}

// kernelSink sends notebook code's displays to the kernel. A call blocks until the kernel has received
// the display.
type kernelSink struct{ conn *wire.Conn }

func (s kernelSink) Stream(name, text string) {
	stream := os.Stdout
	if name == output.Stderr {
		stream = os.Stderr
	}
	_, _ = stream.WriteString(text)
}

func (s kernelSink) Display(bundle output.Bundle) { notifyKernel(s.conn, wire.Display, bundle) }
func (s kernelSink) Result(bundle output.Bundle)  { notifyKernel(s.conn, wire.Display, bundle) }
func (s kernelSink) Update(bundle output.Bundle)  { notifyKernel(s.conn, wire.Update, bundle) }
func (s kernelSink) Clear(wait bool)              { notifyKernel(s.conn, wire.Clear, wait) }

func (s kernelSink) Input(ctx context.Context, prompt string) (string, error) {
	line, err := s.conn.Call(ctx, wire.Input, prompt)
	if err != nil || line == nil {
		return "", io.EOF
	}
	return *line, nil
}

// notifyKernel calls op and ignores its error: the worker exits when the connection closes.
func notifyKernel[Request any](conn *wire.Conn, op wire.Op[Request, wire.None], request Request) {
	_, _ = conn.Call(context.Background(), op, request)
}
