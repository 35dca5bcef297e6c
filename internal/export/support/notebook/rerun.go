package notebook

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// undoLastRun is nil until a run has ended.
var undoLastRun func()

// BeginRun undoes the previous run's changes to the state that SaveProcess covers, except where the
// caller has made another change since. The caller defers endRun.
func BeginRun(pointers ...any) (endRun func()) {
	if undoLastRun != nil {
		undoLastRun()
	}
	before := saveProcessState(pointers)
	return func() {
		after := saveProcessState(pointers)
		undoLastRun = func() { revertProcessState(before, after) }
	}
}

// revertProcessState is a three-way merge: it restores from before each part of the state that still equals after.
func revertProcessState(before, after processState) {
	changedByCaller := map[region]bool{}
	for _, saved := range after.memory.regions {
		changedByCaller[saved.region] = !saved.isUnchanged()
	}
	for _, saved := range before.memory.regions {
		if !changedByCaller[saved.region] && !saved.isUnchanged() {
			saved.restore()
		}
	}
	for i, table := range processTables {
		current := table.Load()
		merged := maps.Clone(current)
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(before.tables[i])), maps.Keys(after.tables[i])) {
			if !isEqual(current[key], after.tables[i][key]) {
				continue
			}
			delete(merged, key)
			if value, existed := before.tables[i][key]; existed {
				merged[key] = value
			}
		}
		if !maps.EqualFunc(merged, current, isEqual) {
			table.Store(merged)
		}
	}
}

// isUnchanged reports whether the memory of r still has the bits of its copy.
func (r savedRegion) isUnchanged() bool {
	if r.live.Kind() != reflect.Map {
		return bytes.Equal(getBits(r.live), getBits(r.old))
	}
	for key, old := range r.old.Seq2() {
		if live := r.live.MapIndex(key); !live.IsValid() || !bytes.Equal(getBits(copyToPointer(live)), getBits(copyToPointer(old))) {
			return false
		}
	}
	return r.live.Len() == r.old.Len()
}

// getBits returns the memory that v, a pointer or a slice, refers to.
func getBits(v reflect.Value) []byte {
	size := int(v.Type().Elem().Size())
	if v.Kind() == reflect.Slice {
		size *= v.Len()
	}
	return unsafe.Slice((*byte)(v.UnsafePointer()), size)
}
