package worker

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/debughost"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/taskgroup"
	"gotestcell/internal/worker/testhost"
)

// debugHandlers serves the debugger's operations, and implements debughost.Host and debughost.Heap.
type debugHandlers struct {
	worker   *worker
	debugger *debughost.Debugger
	// inspectingGroups is the set of the task groups of runInspection.
	inspectingGroups sync.Map
}

func (w *worker) registerDebuggerHandlers() {
	h := &debugHandlers{worker: w}
	h.debugger = debughost.Install(h)
	handleVoid(w.conn, wire.ConfigureDebugger, h.debugger.Configure)
	handleVoid(w.conn, wire.Pause, func(wire.None) { h.debugger.Pause() })
	handleVoid(w.conn, wire.Resume, h.debugger.Resume)
	w.conn.Handle(wire.ListStacks, func(context.Context, wire.None) ([]wire.Stack, error) { return h.debugger.ListStacks(), nil })
	w.conn.Handle(wire.ListUninstrumentedCalls, func(context.Context, wire.None) ([]wire.RunningFunc, error) {
		return h.debugger.ListUninstrumentedCalls(), nil
	})
	w.conn.Handle(wire.DescribeValues, func(_ context.Context, request wire.DescribeRequest) ([]wire.Value, error) {
		return h.debugger.Describe(h, request)
	})
	w.conn.Handle(wire.RenderValue, h.renderValue)
	handleVoid(w.conn, wire.DropHandles, func(wire.None) { h.debugger.DropHandles() })
	w.conn.Handle(wire.FormatLocalType, h.formatLocalType)
	w.conn.Handle(wire.BindLocals, h.bindLocals)
	w.conn.Handle(wire.CallEvaluator, h.callEvaluator)
}

func handleVoid[Request any](conn *wire.Conn, op wire.Op[Request, wire.None], handler func(Request)) {
	conn.Handle(op, func(_ context.Context, request Request) (wire.None, error) {
		handler(request)
		return wire.None{}, nil
	})
}

func (h *debugHandlers) ReportDebugEvent(event wire.DebugEvent) {
	w := h.worker
	if r := w.getCurrentExecution(); r != nil {
		r.mu.Lock()
		event.DeclaredVars = r.outcome.DeclaredVars
		r.mu.Unlock()
	}
	w.conn.Post(wire.ReportDebugEvent, event)
}

func (h *debugHandlers) GetCurrentTest() debughost.Test { return testhost.GetCurrentTest() }

func (h *debugHandlers) IsInspecting(group *taskgroup.Group) bool {
	_, isInspecting := h.inspectingGroups.Load(group)
	h.worker.mu.Lock()
	defer h.worker.mu.Unlock()
	return isInspecting || h.worker.groups[previewGroupID] == group
}

func (h *debugHandlers) LookupVariable(v wire.Variable) (reflect.Value, bool) {
	return h.worker.lookupVariable(v)
}

func (h *debugHandlers) MayBeWritten(v wire.Variable, pointer reflect.Value, concurrent []wire.Variable) bool {
	return h.worker.mayBeWritten(v, pointer, concurrent)
}

// runInspection runs fn in a task group of its own, which no breakpoint stops and which ends with fn. It
// returns nil only if fn has returned. Unlike runSupervised, it can overlap the run of a cell.
func (h *debugHandlers) runInspection(ctx context.Context, fn func()) *wire.Fault {
	results := make(chan *wire.Fault, 1)
	reportResult := func(fault *wire.Fault) {
		select {
		case results <- fault:
		default:
		}
	}
	group := taskgroup.New(taskgroup.Options{OnFault: func(fault *taskgroup.Fault) { reportResult(convertFault(fault)) }})
	h.inspectingGroups.Store(group, true)
	defer h.inspectingGroups.Delete(group)
	defer waitForGroups(group)
	defer group.Stop()
	go group.Run(func() {
		fn()
		reportResult(nil)
	})
	select {
	case fault := <-results:
		return fault
	case <-ctx.Done():
		return &wire.Fault{Kind: wire.Interrupted}
	}
}

func (h *debugHandlers) renderValue(ctx context.Context, request wire.DescribeRequest) (output.Bundle, error) {
	return h.debugger.Render(h, request, func(value any) output.Bundle {
		var bundle output.Bundle
		if h.runInspection(ctx, func() { bundle = render.Bundle(value) }) != nil {
			return output.Text("(not shown: a method that formats it did not return)")
		}
		return bundle
	})
}

func (h *debugHandlers) formatLocalType(_ context.Context, handle int) ([]string, error) {
	value, err := h.debugger.GetValue(handle)
	if err != nil {
		return nil, err
	}
	return []string{render.FormatSourceType(value.Type()), render.FormatStructure(value.Type())}, nil
}

func (h *debugHandlers) bindLocals(_ context.Context, bindings []wire.LocalBinding) (wire.None, error) {
	table := h.worker.symbolTable
	for _, binding := range bindings {
		value, err := h.debugger.GetValue(binding.Handle)
		if err != nil {
			return wire.None{}, err
		}
		pointer := value.Addr()
		if binding.IsBoxed {
			pointer = reflect.ValueOf(new(value.Interface()))
		}
		table.mu.Lock()
		table.vars[binding.Variable.ID] = &variable{pointer: pointer, bindings: map[*unsafe.Pointer]bool{}}
		table.mu.Unlock()
	}
	return wire.None{}, nil
}

func (h *debugHandlers) callEvaluator(ctx context.Context, request wire.EvaluateRequest) (wire.Evaluation, error) {
	table := h.worker.symbolTable
	table.mu.Lock()
	evaluator := table.funcs[request.Symbol].(func(wire.ShowFunc))
	var err error
	for _, local := range request.Locals {
		actual := table.vars[local.ID].pointer.Type().Elem()
		if render.FormatStructure(actual) != render.FormatStructure(table.types[local.Symbol]) {
			err = fmt.Errorf("the type of %s has been redefined since its function was called", local.Name)
		}
	}
	table.mu.Unlock()
	if err != nil {
		return wire.Evaluation{}, err
	}
	var values []any
	if fault := h.runInspection(ctx, func() { evaluator(func(shown ...any) { values = shown }) }); fault != nil {
		return wire.Evaluation{Fault: fault}, nil
	}
	var evaluation wire.Evaluation
	for _, value := range values {
		evaluation.Handles = append(evaluation.Handles, h.debugger.AddHandle(value))
	}
	return evaluation, nil
}
