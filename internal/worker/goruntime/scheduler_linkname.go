//go:build linkname

package goruntime

import "unsafe"

//go:linkname stopTheWorld runtime.stopTheWorldGC
func stopTheWorld(reason uint8) worldStop

//go:linkname startTheWorld runtime.startTheWorldGC
func startTheWorld(worldStop)

//go:linkname forEachGoroutine runtime.forEachGRace
func forEachGoroutine(visit func(*goroutineState))

//go:linkname stopGoroutines runtime.stopTheWorld
func stopGoroutines(reason uint8) worldStop

//go:linkname startGoroutines runtime.startTheWorld
func startGoroutines(worldStop)

//go:linkname getCallers runtime.gcallers
func getCallers(g *goroutineState, skipCount int, stack []uintptr) int

//go:linkname dequeueWaiter runtime.(*waitq).dequeueSudoG
func dequeueWaiter(*waitQueue, *channelWaiter)

//go:linkname unblockTimerChannel runtime.unblockTimerChan
func unblockTimerChannel(*channelQueues)

//go:linkname pushCall runtime.gostartcall
func pushCall(registers *[6]uintptr, code, closure unsafe.Pointer)

//go:linkname makeRunnable runtime.goready
func makeRunnable(g *goroutineState, traceSkipCount int)

//go:linkname collectorSettings runtime.gcController
var collectorSettings collectorState

//go:linkname releaseSemaphore sync.runtime_Semrelease
func releaseSemaphore(semaphore *uint32, isHandoff bool, traceSkipCount int)

//go:linkname acquireMutexSemaphore internal/sync.runtime_SemacquireMutex
func acquireMutexSemaphore(semaphore *uint32, isFirst bool, traceSkipCount int)

//go:linkname semaphoreRoots runtime.semtable
var semaphoreRoots semaphoreRoot

//go:linkname getSymbolName runtime.funcname
func getSymbolName(funcInfo) string

//go:linkname iteratePointers runtime.(*mspan).typePointersOf
func iteratePointers(span unsafe.Pointer, address, size uintptr) pointerIterator

const hasPointerBitmaps = true

//go:linkname iterateObject runtime.(*mspan).typePointersOfUnchecked
func iterateObject(span unsafe.Pointer, start uintptr) pointerIterator

//go:linkname findNextPointer runtime.typePointers.next
func findNextPointer(iterator pointerIterator, limit uintptr) (pointerIterator, uintptr)

//go:linkname listExportedMethods reflect.(*rtype).exportedMethods
func listExportedMethods(Type) []methodEntry

//go:linkname resolveName reflect.(*rtype).nameOff
func resolveName(typ Type, offset int32) *byte

//go:linkname decodeName internal/abi.Name.Name
func decodeName(*byte) string
