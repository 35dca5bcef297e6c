package goruntime

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

func checkClosureTypes() error {
	_, cancel := context.WithCancel(context.Background())
	defer cancel()
	heapSink = cancel
	heapSink = new(strings.Builder).String
	formatCapture := func(function any) string {
		typ := FindClosureType(GetInterfaceData(function))
		if typ == nil {
			return "unknown"
		}
		return typ.Field(1).Type.String()
	}
	return errors.Join(
		expectEqual("the type that a cancel function captures", formatCapture(cancel), "*context.cancelCtx"),
		expectEqual("the receiver type of a method value", formatCapture(heapSink), "*strings.Builder"))
}

func checkNames() error {
	if !hasRestrictedLinknames {
		return nil
	}
	entry := reflect.ValueOf(reflect.TypeFor[time.Month]).Pointer()
	return errors.Join(
		expectEqual("the name of an instance", GetInstanceName(entry), "reflect.TypeFor[time.Month]"),
		expectEqual("the presence of Month.String", slices.Contains(listMethodNames(reflect.TypeFor[time.Month]()), "String"), true))
}

func checkTimerLayout() error {
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	timer, ok := GetTimer(GetChannel(reflect.ValueOf(ticker.C).UnsafePointer()).Timer)
	if !ok || timer.GetAddress() != unsafe.Pointer(ticker) {
		return errors.New("the channel of a ticker does not point to its timer")
	}
	schedule := timer.GetSchedule()
	ticker.Stop()
	stopped := timer.GetSchedule()
	timer.SetSchedule(Schedule{when: 1})
	<-ticker.C
	return errors.Join(
		expectEqual("the period", schedule.period, int64(time.Hour)),
		expectEqual("the schedule after Stop", stopped, Schedule{}))
}

func checkPointerBitmaps() error {
	if !hasPointerBitmaps {
		return nil
	}
	mixed := &struct {
		_ int
		_ *int
		_ [2]int
		_ string
	}{}
	heapSink = mixed
	address := unsafe.Pointer(mixed)
	large := new([128]string)
	heapSink = large
	headerType, first := FindHeaderType(FindObjectStart(unsafe.Pointer(large)))
	return errors.Join(
		expectEqual("the type in the header of an array", headerType, reflect.TypeOf(*large)),
		expectEqual("the address of its value", first, unsafe.Pointer(large)),
		expectEqual("the pointer offsets of a struct", fmt.Sprint(ListPointerOffsets(address, unsafe.Sizeof(*mixed))), "[8 32]"),
		expectEqual("whether it is pointer-free", IsPointerFree(address), false))
}
