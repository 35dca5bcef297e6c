package worker

import (
	"context"
	"errors"
	"reflect"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/yaegihost"
)

func (w *worker) registerInterpreterHandlers() {
	w.conn.Handle(wire.Interpret, w.interpretProgram)
	restoreHandlers := yaegihost.HideDefaultHandlers()
	w.conn.Handle(wire.RegisterDebugHandlers, func(_ context.Context, path string) (wire.None, error) {
		defer procstate.KeepChanges()()
		restoreHandlers(path)
		return wire.None{}, nil
	})
	interpreter := &yaegihost.PersistentInterpreter{}
	w.conn.Handle(wire.Declare, func(_ context.Context, file wire.File) (errorMessage string, _ error) {
		if err := interpreter.Declare(file); err != nil {
			errorMessage = err.Error()
		}
		return errorMessage, nil
	})
	w.conn.Handle(wire.RunDeclared, func(ctx context.Context, request wire.RunRequest) (wire.Outcome, error) {
		return w.runDeclared(ctx, request, interpreter), nil
	})
}

// runDeclared runs the interpreter's current cell body. It stores the last result itself, because the
// displayed value may be only a description of it.
func (w *worker) runDeclared(ctx context.Context, request wire.RunRequest, interpreter *yaegihost.PersistentInterpreter) wire.Outcome {
	last := request.LastResult
	body := interpreter.Run
	request.LastResult = nil
	outcome := w.runBody(ctx, request, func() {
		body()
		if last != nil && interpreter.FirstResult.IsValid() {
			w.getCallerExecution().updateOutcome(func(outcome *wire.Outcome) {
				w.declareVariable(*last, interpreter.FirstResult.Type()).Elem().Set(interpreter.FirstResult)
				outcome.DeclaredVars++
			})
		}
	})
	interpreter.RewriteFrames(outcome.Fault)
	return outcome
}

func (w *worker) interpretProgram(ctx context.Context, request wire.InterpretRequest) (reply wire.InterpretReply, _ error) {
	defer collectGarbageEarly()
	m, loadErr := yaegihost.Load(request.Program, w.symbolTable)
	if loadErr != nil {
		reply.RejectReason = loadErr.Error()
		if panicErr, ok := errors.AsType[*yaegihost.PanicError](loadErr); ok {
			reply.PanicStack = panicErr.Stack
		}
	} else if request.ValidateOnly {
		m.Discard()
	} else {
		reply.Outcome = w.runBody(ctx, request.Run, m.Run)
		m.RewriteFrames(reply.Outcome.Fault)
	}
	return reply, nil
}

// GetOrCreateVariable implements yaegihost.SymbolTable.
func (t *symbolTable) GetOrCreateVariable(v wire.Variable, typ reflect.Type) reflect.Value {
	if pointer, ok := t.lookupVariable(v); ok {
		return pointer
	}
	return t.declareVariable(v, typ)
}

// LookupFunction implements yaegihost.SymbolTable.
func (t *symbolTable) LookupFunction(symbol string) any {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.funcs[symbol]
}

// LookupNamedType implements yaegihost.SymbolTable.
func (t *symbolTable) LookupNamedType(symbol string) reflect.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.types[symbol]
}
