package goruntime

// collectorState mirrors the first fields of runtime.gcControllerState.
//
//nolint:unused // the runtime reads the fields
type collectorState struct {
	percent     int32
	memoryLimit int64
	heapMinimum uint64
}

// ScaleHeapMinimum multiplies the heap size below which the garbage collector does not run, from the
// end of the next collection on. Call it before that starts. debug.SetGCPercent resets it.
func ScaleHeapMinimum(factor uint64) { collectorSettings.heapMinimum *= factor }
