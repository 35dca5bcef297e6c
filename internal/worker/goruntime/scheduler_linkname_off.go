//go:build !linkname

package goruntime

import "unsafe"

// Without -checklinkname=0, as under go test, the world is not stopped and no goroutine is listed.

func stopTheWorld(uint8) worldStop { return worldStop{} }

func startTheWorld(worldStop) {}

func forEachGoroutine(func(*goroutineState)) {}

func stopGoroutines(uint8) worldStop { return worldStop{} }

func startGoroutines(worldStop) {}

func getCallers(*goroutineState, int, []uintptr) int { return 0 }

func dequeueWaiter(*waitQueue, *channelWaiter) {}

func unblockTimerChannel(*channelQueues) {}

func pushCall(*[6]uintptr, unsafe.Pointer, unsafe.Pointer) {}

func makeRunnable(*goroutineState, int) {}

var collectorSettings collectorState

func releaseSemaphore(*uint32, bool, int) {}

func acquireMutexSemaphore(*uint32, bool, int) {}

var semaphoreRoots semaphoreRoot

func getSymbolName(funcInfo) string { return "" }

func iteratePointers(unsafe.Pointer, uintptr, uintptr) pointerIterator { return pointerIterator{} }

const hasPointerBitmaps = false

func iterateObject(unsafe.Pointer, uintptr) pointerIterator { return pointerIterator{} }

func findNextPointer(iterator pointerIterator, _ uintptr) (pointerIterator, uintptr) {
	return iterator, 0
}

func listExportedMethods(Type) []methodEntry { return nil }

func resolveName(Type, int32) *byte { return nil }

func decodeName(*byte) string { return "" }
