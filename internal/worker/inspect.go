package worker

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/debughost"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/snapshot"
)

const (
	// previewTimeout bounds the calls of String methods. previewValueLimit bounds the search for
	// concurrently written memory.
	previewTimeout    = 500 * time.Millisecond
	previewValueLimit = 1 << 20
)

func (w *worker) registerInspectionHandlers() {
	w.conn.Handle(wire.FormatValues, w.previewVariables)
	w.conn.Handle(wire.MeasureSizes, w.measureSizes)
	w.conn.Handle(wire.ListMapKeys, w.listMapKeys)
	w.conn.Handle(wire.TimeLoop, w.measureLoop)
	w.conn.Handle(wire.SetArguments, commandLine.setArgs)
	w.conn.Handle(wire.ParseFlags, w.parseFlags)
}

func (w *worker) previewVariables(ctx context.Context, selection wire.Selection) ([]string, error) {
	texts := make([]string, len(selection.Variables))
	for i, v := range selection.Variables {
		pointer, ok := w.lookupVariable(v)
		switch {
		case !ok:
		case w.mayBeWritten(v, pointer, selection.Concurrent):
			texts[i] = debughost.HiddenText
		default:
			texts[i] = w.formatValue(ctx, pointer.Elem().Interface())
		}
	}
	return texts, nil
}

// mayBeWritten reports whether v, at pointer, may share memory with the variables in concurrent.
func (w *worker) mayBeWritten(v wire.Variable, pointer reflect.Value, concurrent []wire.Variable) bool {
	roots := w.listRoots(concurrent)
	return len(roots) > 0 && pointer.Elem().Kind() > reflect.Complex128 &&
		(slices.Contains(concurrent, v) || !snapshot.FindRegions(snapshot.Root{Pointer: pointer}, previewValueLimit, roots...).Complete)
}

func (w *worker) listMapKeys(_ context.Context, request wire.MapKeysRequest) (keys []string, err error) {
	const maxKeyCount = 1000
	pointer, ok := w.lookupVariable(request.Root)
	if !ok || w.mayBeWritten(request.Root, pointer, request.Concurrent) {
		return nil, nil
	}
	selected := render.SelectStringMap(pointer.Elem(), request.Path)
	if !selected.IsValid() {
		return nil, nil
	}
	for key := range selected.Seq() {
		if strings.HasPrefix(key.String(), request.Prefix) {
			keys = append(keys, key.String())
		}
	}
	slices.Sort(keys)
	return keys[:min(len(keys), maxKeyCount)], nil
}

func (w *worker) formatValue(ctx context.Context, value any) string {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	rendered := make(chan string, 1)
	w.runSupervised(ctx, previewGroupID, false, func(*execution) {
		goruntime.BeginIgnoreAccesses() // as in showResult
		defer goruntime.EndIgnoreAccesses()
		rendered <- render.Text(value)
	})
	if len(rendered) == 0 {
		return "(not shown: its String or Error method did not return)"
	}
	return <-rendered
}

func (w *worker) measureSizes(ctx context.Context, selection wire.Selection) ([]int64, error) {
	sizes := make([]int64, len(selection.Variables))
	concurrent := w.listRoots(selection.Concurrent)
	for i, v := range selection.Variables {
		sizes[i] = -1
		if pointer, ok := w.lookupVariable(v); ok && !slices.Contains(selection.Concurrent, v) && ctx.Err() == nil {
			sizes[i] = snapshot.MeasureSize(snapshot.Root{Name: v.Name, Pointer: pointer}, concurrent...)
		}
	}
	return sizes, nil
}
