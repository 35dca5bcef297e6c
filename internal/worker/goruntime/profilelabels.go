package goruntime

import (
	"context"
	"runtime/pprof"
	"unsafe"
)

// pprof.SetGoroutineLabels replaces the goroutine's set of profiler labels, whose address is its Label.
// SetProfileLabels stores that Label in the spare capacity of the new set, which profiles do not read.

// profileLabel mirrors internal/runtime/pprof/label.Label.
type profileLabel struct{ key, value string }

// ownerKey marks the element whose value has the address of the original Label.
const ownerKey = "gotestcell owner"

// SetProfileLabels is pprof.SetGoroutineLabels, but does not change the result of GetLabel.
func SetProfileLabels(ctx context.Context) {
	owner := GetLabel()
	if owner == nil {
		pprof.SetGoroutineLabels(ctx)
		return
	}
	var labels []profileLabel
	pprof.ForLabels(ctx, func(key, value string) bool {
		labels = append(labels, profileLabel{key, value})
		return true
	})
	labels = append(labels, profileLabel{ownerKey, unsafe.String((*byte)(owner), 1)})
	labels = labels[:len(labels)-1]
	setProfLabel(unsafe.Pointer(&labels))
}

// resolveLabel returns the Label of a goroutine whose set of profiler labels is at address set.
func resolveLabel(set unsafe.Pointer) Label {
	if set == nil {
		return nil
	}
	labels := *(*[]profileLabel)(set)
	if spare := labels[len(labels):cap(labels)]; len(spare) > 0 && spare[0].key == ownerKey {
		return Label(unsafe.StringData(spare[0].value))
	}
	return Label(set)
}
