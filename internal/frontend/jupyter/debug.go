package jupyter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/google/go-dap"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/debugger"
	"gotestcell/internal/shell"
	"gotestcell/internal/wire"
	"gotestcell/kernel"
	"gotestcell/magic"
)

// debugAdapter implements kernel.Debugger: the Debug Adapter Protocol, with Jupyter's additional requests.
type debugAdapter struct {
	debugger *debugger.Debugger
	server   *kernel.Server
	// lastSequence numbers responses and events.
	lastSequence atomic.Int64
	// codeByPath has the cells that a client has dumped, or has seen in a stack. pathByText is its inverse,
	// by normalized text.
	codeByPath, pathByText map[string]string
	pathPrefix             string
	isJupyterLab           bool
}

// RegisterDebugger makes server serve a debugger for sh.
func RegisterDebugger(server *kernel.Server, sh *shell.Shell) {
	a := &debugAdapter{server: server, pathPrefix: newCellPathPrefix(), codeByPath: map[string]string{}, pathByText: map[string]string{}}
	a.debugger = debugger.New(debugger.Options{Session: sh.Session, ResolveMagic: magic.Resolve, RunIfIdle: server.RunIfIdle, OnEvent: a.publishEvent})
	server.SetDebugger(a)
}

type object = map[string]any

// A debugHandler decodes the arguments of a request, and returns the body of its response.
type debugHandler func(a *debugAdapter, ctx context.Context, arguments json.RawMessage) (any, error)

func newDebugHandler[Arguments any](handle func(*debugAdapter, context.Context, Arguments) (any, error)) debugHandler {
	return func(a *debugAdapter, ctx context.Context, encoded json.RawMessage) (any, error) {
		var arguments Arguments
		if len(encoded) > 0 {
			if err := json.Unmarshal(encoded, &arguments); err != nil {
				return nil, fmt.Errorf("malformed arguments: %w", err)
			}
		}
		return handle(a, ctx, arguments)
	}
}

// newStepHandler ignores the thread id, because JupyterLab's may be that of no goroutine.
func newStepHandler(step wire.Step) debugHandler {
	return func(a *debugAdapter, _ context.Context, _ json.RawMessage) (any, error) {
		return dap.ContinueResponseBody{AllThreadsContinued: true}, a.debugger.Resume(step)
	}
}

// newCommandHandler returns the handler of a request that has no arguments and no result.
func newCommandHandler(run func(*debugger.Debugger, context.Context)) debugHandler {
	return func(a *debugAdapter, ctx context.Context, _ json.RawMessage) (any, error) {
		run(a.debugger, ctx)
		return object{}, nil
	}
}

var debugHandlers = map[string]debugHandler{
	"debugInfo":               newDebugHandler((*debugAdapter).getDebugInfo),
	"initialize":              newDebugHandler((*debugAdapter).initialize),
	"attach":                  newDebugHandler((*debugAdapter).attach),
	"disconnect":              newCommandHandler((*debugger.Debugger).Detach),
	"configurationDone":       newCommandHandler(func(*debugger.Debugger, context.Context) {}),
	"pause":                   newCommandHandler(func(d *debugger.Debugger, _ context.Context) { d.Pause() }),
	"dumpCell":                newDebugHandler((*debugAdapter).dumpCell),
	"source":                  newDebugHandler((*debugAdapter).getSource),
	"setBreakpoints":          newDebugHandler((*debugAdapter).setBreakpoints),
	"setExceptionBreakpoints": newDebugHandler((*debugAdapter).setExceptionBreakpoints),
	"continue":                newStepHandler(wire.NoStep),
	"next":                    newStepHandler(wire.StepOver),
	"stepIn":                  newStepHandler(wire.StepInto),
	"stepOut":                 newStepHandler(wire.StepOut),
	"modules":                 newDebugHandler((*debugAdapter).listModules),
	"threads":                 newDebugHandler((*debugAdapter).listThreads),
	"stackTrace":              newDebugHandler((*debugAdapter).getStackTrace),
	"exceptionInfo":           newDebugHandler((*debugAdapter).getExceptionInfo),
	"scopes":                  newDebugHandler((*debugAdapter).listScopes),
	"variables":               newDebugHandler((*debugAdapter).listVariables),
	"evaluate":                newDebugHandler((*debugAdapter).evaluate),
	"inspectVariables":        newDebugHandler((*debugAdapter).listGlobals),
	"richInspectVariables":    newDebugHandler((*debugAdapter).renderVariable),
}

// HandleRequest implements kernel.Debugger.
func (a *debugAdapter) HandleRequest(ctx context.Context, encoded json.RawMessage) any {
	var request struct {
		dap.Request
		Arguments json.RawMessage
	}
	var body any
	err := json.Unmarshal(encoded, &request)
	if handle := debugHandlers[request.Command]; err == nil && handle != nil {
		body, err = handle(a, ctx, request.Arguments)
	} else if err == nil {
		err = fmt.Errorf("the debug command %q is not supported", request.Command)
	}
	response := object{"type": "response", "seq": a.lastSequence.Add(1), "request_seq": request.Seq, "command": request.Command, "success": err == nil}
	if err != nil {
		response["message"] = err.Error()
		body = object{}
	}
	response["body"] = body
	return response
}

// Interrupt implements kernel.Debugger.
func (a *debugAdapter) Interrupt() { a.debugger.Interrupt() }

func (a *debugAdapter) publishEvent(event wire.DebugEvent) {
	if event.Reason == "" {
		a.publish("continued", dap.ContinuedEventBody{ThreadId: event.GoroutineID, AllThreadsContinued: true})
		return
	}
	a.publish("stopped", dap.StoppedEventBody{
		Reason: string(event.Reason), ThreadId: event.GoroutineID, AllThreadsStopped: true, Description: event.Message, Text: event.Message,
	})
}

func (a *debugAdapter) publish(name string, body any) {
	a.server.PublishDebugEvent(object{"type": "event", "seq": a.lastSequence.Add(1), "event": name, "body": body})
}

// getDebugInfo returns the state from which a reloaded page restores itself.
func (a *debugAdapter) getDebugInfo(context.Context, struct{}) (any, error) {
	breakpoints := []object{}
	linesByCode := a.debugger.ListBreakpoints()
	for _, code := range slices.Sorted(maps.Keys(linesByCode)) {
		var lines []dap.SourceBreakpoint
		for _, line := range linesByCode[code] {
			lines = append(lines, dap.SourceBreakpoint{Line: line})
		}
		breakpoints = append(breakpoints, object{"source": makeCellPath(a.pathPrefix, code), "breakpoints": lines})
	}
	stoppedThreads := []int{}
	if stop, isStopped := a.debugger.GetStop(); isStopped {
		stoppedThreads = append(stoppedThreads, stop.GoroutineID)
	}
	return object{
		"isStarted": a.debugger.IsAttached(), "breakpoints": breakpoints, "stoppedThreads": stoppedThreads,
		"hashMethod": "Murmur2", "hashSeed": uint32(cellHashSeed), "tmpFilePrefix": a.pathPrefix, "tmpFileSuffix": cellPathSuffix,
		"richRendering": true, "copyToGlobals": false, "exceptionPaths": []string{},
	}, nil
}

// The ids of the exception filters.
const (
	panicFilter     = "uncaught"
	assertionFilter = "assertion"
)

func (a *debugAdapter) initialize(_ context.Context, arguments dap.InitializeRequestArguments) (any, error) {
	a.isJupyterLab = arguments.ClientID == "jupyterlab"
	return dap.Capabilities{
		SupportsConfigurationDoneRequest: true, SupportsEvaluateForHovers: true, SupportsExceptionInfoRequest: true,
		ExceptionBreakpointFilters: []dap.ExceptionBreakpointsFilter{
			{Filter: panicFilter, Label: "Panics", Description: "Stop on a panic that is not recovered"},
			{Filter: assertionFilter, Label: "Failed assertions", Description: "Stop when assert fails, and on the first failure of a test"},
		},
	}, nil
}

// attach publishes the event "initialized", on which JupyterLab builds its menu of exception filters. An event
// from initialize could arrive before the reply that has those filters.
func (a *debugAdapter) attach(ctx context.Context, _ struct{}) (any, error) {
	a.debugger.Attach(ctx)
	a.publish("initialized", object{})
	return object{}, nil
}

func (a *debugAdapter) setExceptionBreakpoints(_ context.Context, arguments dap.SetExceptionBreakpointsArguments) (any, error) {
	a.debugger.SetExceptions(debugger.Exceptions{
		Panics: slices.Contains(arguments.Filters, panicFilter), Assertions: slices.Contains(arguments.Filters, assertionFilter),
	})
	return object{}, nil
}

func (a *debugAdapter) registerCell(code string) (path string) {
	path = makeCellPath(a.pathPrefix, code)
	a.codeByPath[path] = code
	a.pathByText[cellsyntax.NewSource(code).Text] = path
	return path
}

func (a *debugAdapter) findCell(source *dap.Source) (code string, err error) {
	if source == nil {
		return "", errors.New("the request has no source")
	}
	code, isKnown := a.codeByPath[source.Path]
	if !isKnown {
		return "", fmt.Errorf("the path %q is not a result of dumpCell", source.Path)
	}
	return code, nil
}

func (a *debugAdapter) dumpCell(_ context.Context, arguments struct{ Code string }) (any, error) {
	return object{"sourcePath": a.registerCell(arguments.Code)}, nil
}

func (a *debugAdapter) getSource(_ context.Context, arguments dap.SourceArguments) (any, error) {
	code, err := a.findCell(arguments.Source)
	return dap.SourceResponseBody{Content: code, MimeType: "text/x-go"}, err
}

func (a *debugAdapter) setBreakpoints(ctx context.Context, arguments dap.SetBreakpointsArguments) (any, error) {
	var lines []int
	for _, requested := range arguments.Breakpoints {
		lines = append(lines, requested.Line)
	}
	breakpoints := []dap.Breakpoint{}
	code, err := a.findCell(&arguments.Source)
	if err != nil { // after a restart, JupyterLab sends the paths of cells that have been edited since
		return object{"breakpoints": breakpoints}, nil
	}
	previousLines := a.debugger.ListBreakpoints()[code]
	for _, breakpoint := range a.debugger.SetBreakpoints(ctx, code, lines) {
		if breakpoint.UnverifiedReason == debugger.RunningCodeReason && !slices.Contains(previousLines, breakpoint.Line) { // for the extension
			a.publish("output", dap.OutputEventBody{Category: "important", Output: breakpoint.UnverifiedReason})
		}
		breakpoints = append(breakpoints, dap.Breakpoint{
			Line: breakpoint.Line, Verified: breakpoint.UnverifiedReason == "", Message: breakpoint.UnverifiedReason, Source: &arguments.Source,
		})
	}
	return object{"breakpoints": breakpoints}, nil
}

// listModules returns none, since libraries have no breakpoints. JupyterLab sends the request regardless, and throws on an error.
func (a *debugAdapter) listModules(context.Context, struct{}) (any, error) {
	return dap.ModulesResponseBody{Modules: []dap.Module{}}, nil
}

func (a *debugAdapter) listThreads(ctx context.Context, _ struct{}) (any, error) {
	threads, err := a.debugger.ListThreads(ctx)
	if errors.Is(err, debugger.ErrNotStopped) { // a client needs an id to request a pause
		return dap.ThreadsResponseBody{Threads: []dap.Thread{{Id: 1, Name: "notebook"}}}, nil
	}
	var body dap.ThreadsResponseBody
	for _, thread := range threads {
		body.Threads = append(body.Threads, dap.Thread{Id: thread.ID, Name: "goroutine " + strconv.Itoa(thread.ID)})
	}
	return body, err
}

// getStackTrace treats an unknown thread id as that of the goroutine that caused the stop.
func (a *debugAdapter) getStackTrace(ctx context.Context, arguments dap.StackTraceArguments) (any, error) {
	body := dap.StackTraceResponseBody{StackFrames: []dap.StackFrame{}}
	threads, err := a.debugger.ListThreads(ctx)
	if errors.Is(err, debugger.ErrNotStopped) { // JupyterLab also sends it after an evaluation
		return body, nil
	}
	if err != nil {
		return nil, err
	}
	index := max(0, slices.IndexFunc(threads, func(thread debugger.Thread) bool { return thread.ID == arguments.ThreadId }))
	frames := threads[index].Frames
	body.TotalFrames = len(frames)
	frames = frames[min(max(arguments.StartFrame, 0), len(frames)):]
	if arguments.Levels > 0 {
		frames = frames[:min(arguments.Levels, len(frames))]
	}
	for _, frame := range frames {
		text := frame.Syntax.Source.Text
		if a.pathByText[text] == "" {
			a.registerCell(text)
		}
		body.StackFrames = append(body.StackFrames, dap.StackFrame{
			Id: frame.ID, Name: cmp.Or(frame.Function, "<cell>"), Line: frame.Line, Column: frame.Column,
			Source: &dap.Source{Name: frame.Label, Path: a.pathByText[text]},
		})
	}
	return body, nil
}

func (a *debugAdapter) getExceptionInfo(context.Context, struct{}) (any, error) {
	stop, _ := a.debugger.GetStop()
	if stop.Reason != wire.StopException {
		return nil, errors.New("the notebook is not stopped on a failure")
	}
	return dap.ExceptionInfoResponseBody{ExceptionId: "failure", Description: stop.Message, BreakMode: "unhandled"}, nil
}

func (a *debugAdapter) listScopes(ctx context.Context, arguments dap.ScopesArguments) (any, error) {
	scopes, err := a.debugger.ListScopes(ctx, arguments.FrameId)
	var body dap.ScopesResponseBody
	for _, scope := range scopes {
		body.Scopes = append(body.Scopes, dap.Scope{Name: scope.Name, VariablesReference: scope.Reference})
	}
	return body, err
}

func (a *debugAdapter) convertVariables(variables []debugger.Variable) dap.VariablesResponseBody {
	body := dap.VariablesResponseBody{Variables: []dap.Variable{}}
	for _, variable := range variables {
		converted := dap.Variable{Name: variable.Name, Type: variable.Type, Value: variable.Text, VariablesReference: variable.Reference}
		if a.isJupyterLab && variable.Reference == 0 && !showsValueInTree(variable) {
			converted.Type = ""
		}
		body.Variables = append(body.Variables, converted)
	}
	return body
}

// showsValueInTree reports whether JupyterLab's tree shows the value of variable. For most types it shows
// the type instead, unless there is none, and it converts an int to a float64.
func showsValueInTree(variable debugger.Variable) bool {
	_, err := strconv.ParseInt(variable.Text, 10, 53)
	return variable.Type == "bool" || (variable.Type == "int" && err == nil)
}

func (a *debugAdapter) listVariables(ctx context.Context, arguments dap.VariablesArguments) (any, error) {
	variables, err := a.debugger.ListChildren(ctx, arguments.VariablesReference)
	return a.convertVariables(variables), err
}

func (a *debugAdapter) listGlobals(ctx context.Context, _ struct{}) (any, error) {
	variables, err := a.debugger.ListGlobals(ctx)
	return a.convertVariables(variables), err
}

type richInspectArguments struct {
	VariableName string
	FrameID      int
}

func (a *debugAdapter) renderVariable(ctx context.Context, arguments richInspectArguments) (any, error) {
	bundle, err := a.debugger.RenderVariable(ctx, arguments.VariableName, arguments.FrameID)
	metadata := object{}
	maps.Copy(metadata, bundle.Metadata)
	return object{"data": bundle.Data, "metadata": metadata}, err
}

func (a *debugAdapter) evaluate(ctx context.Context, arguments dap.EvaluateArguments) (any, error) {
	result, err := a.debugger.Evaluate(ctx, arguments.Expression, arguments.FrameId)
	if err != nil && a.isJupyterLab { // JupyterLab discards the message of a failed request
		return dap.EvaluateResponseBody{Result: err.Error()}, nil
	}
	return dap.EvaluateResponseBody{Result: result.Text, Type: result.Type, VariablesReference: result.Reference}, err
}
