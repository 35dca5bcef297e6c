package goruntime

import (
	"go/types"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/symbol"
)

func TestSchedulerConstantsMatchGOROOT(t *testing.T) {
	for name, expected := range map[string]int{
		"_Gsyscall": statusSyscall, "_Gwaiting": statusWaiting, "_Gleaked": statusLeaked, "_Gdead": statusDead, "waitReasonIOWait": waitReasonIO,
		"waitReasonChanReceiveNilChan": firstChannelWaitReason, "waitReasonChanSend": lastChannelWaitReason,
	} {
		constant, isConstant := lookupInGOROOT(t, "runtime."+name).(*types.Const)
		require.True(t, isConstant, name)
		assert.Equal(t, strconv.Itoa(expected), constant.Val().String(), name)
	}
}

func TestGoroutineStateMatchesGOROOT(t *testing.T) {
	original, isStruct := lookupInGOROOT(t, "runtime.g").Type().Underlying().(*types.Struct)
	require.True(t, isStruct)
	fields := slices.Collect(original.Fields())
	offsets := types.SizesFor("gc", runtime.GOARCH).Offsetsof(fields)
	for mirrorName, name := range map[string]string{
		"status": "atomicstatus", "id": "goid", "waitSince": "waitsince", "waitReason": "waitreason", "startPC": "startpc", "labels": "labels",
		"registers": "sched", "hasStackWaiters": "activeStackChans", "faultAddress": "sigcode1", "waiting": "waiting", "isInterrupted": "asyncSafePoint", "raceContext": "racectx",
		"pollWord": "sigpc", "creatorPC": "gopc",
	} {
		index := slices.IndexFunc(fields, func(field *types.Var) bool { return field.Name() == name })
		require.GreaterOrEqual(t, index, 0, name)
		mirror, _ := reflect.TypeFor[goroutineState]().FieldByName(mirrorName)
		assert.EqualValues(t, offsets[index], mirror.Offset, "offset of %s", name)
	}
	bufferIndex := slices.IndexFunc(fields, func(field *types.Var) bool { return field.Name() == "writebuf" })
	assert.EqualValues(t, offsets[bufferIndex]+int64(unsafe.Offsetof(Slice{}.Cap)), unsafe.Offsetof(goroutineState{}.cancelWord))
	assert.EqualValues(t, offsets[bufferIndex]+int64(unsafe.Offsetof(Slice{}.Len)), unsafe.Offsetof(goroutineState{}.owner))
	assert.EqualValues(t, symbol.CancelWordOffset, unsafe.Offsetof(goroutineState{}.cancelWord))
	assert.EqualValues(t, symbol.GoroutineIDOffset, unsafe.Offsetof(goroutineState{}.id))
	assert.EqualValues(t, symbol.PanicOffset, unsafe.Offsetof(panicState{}.record))
	assert.EqualValues(t, symbol.TopFrameOffset, unsafe.Offsetof(goroutineState{}.raceContext))
}
