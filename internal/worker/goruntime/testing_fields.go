package goruntime

import (
	"math"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

// This file has every access to the unexported fields of package testing. The functions require
// that VerifyTestingFields returns nil.

// listTestingFields returns the fields that this file accesses, each after those on its path.
func listTestingFields() []privateField {
	var fields []privateField
	for _, owner := range []reflect.Type{reflect.TypeFor[testing.T](), reflect.TypeFor[testing.F]()} {
		fields = append(fields,
			privateField{owner, "tstate", "*testing.testState"},
			privateField{owner, "tstate.deadline", "time.Time"},
			privateField{owner, "tstate.isFuzzing", "bool"})
	}
	for _, owner := range []reflect.Type{reflect.TypeFor[testing.T](), reflect.TypeFor[testing.F](), reflect.TypeFor[testing.B]()} {
		fields = append(fields,
			privateField{owner, "mu", "sync.RWMutex"},
			privateField{owner, "done", "bool"},
			privateField{owner, "lastRaceErrors", "atomic.Int64"},
			privateField{owner, "output", "[]uint8"},
			privateField{owner, "isSynctest", "bool"},
			privateField{owner, "chatty", "*testing.chattyPrinter"},
			privateField{owner, "parent", "*testing.common"},
			privateField{owner, "helperPCs", "map[uintptr]struct {}"})
	}
	return append(fields,
		privateField{reflect.TypeFor[testing.T](), "cleanups", "[]func()"},
		privateField{reflect.TypeFor[testing.T](), "sub", "[]*testing.T"},
		privateField{reflect.TypeFor[testing.T](), "isParallel", "bool"})
}

// VerifyTestingFields returns an error that names the first unexported field of package testing
// that is missing or has an unexpected type.
var VerifyTestingFields = sync.OnceValue(func() error { return verifyFields(listTestingFields()) })

// EnableTestMode makes testing.Testing return true until restore is called. It also resets
// the number of failed tests.
func EnableTestMode() (restore func()) {
	previous := testBinary
	testBinary = "1"
	failedTestCount.Store(0) // -test.failfast would count the failures of earlier runs
	return func() { testBinary = previous }
}

func checkTestMode() error {
	if !hasRestrictedLinknames {
		return nil
	}
	restore := EnableTestMode()
	defer restore()
	return expectEqual("testing.Testing()", testing.Testing(), true)
}

// ConfigureTest sets the deadline of t, a *testing.T or *testing.F, since -test.timeout would
// terminate the process. It also enables the mode in which a panic only fails its test, which
// covers subtests that a library starts.
func ConfigureTest(t testing.TB, deadline time.Time) {
	state := reflect.ValueOf(t).Elem().FieldByName("tstate")
	*getFieldPointer[time.Time](state, "deadline") = deadline
	*getFieldPointer[bool](state, "isFuzzing") = true
}

// SilenceTest lets a logger or goroutine use t after it has completed. Package testing would
// panic; now it appends the text to the buffer that TakeTestOutput reads.
func SilenceTest(t testing.TB) {
	for test := reflect.ValueOf(t); test.IsValid() && !test.IsNil(); test = test.Elem().FieldByName("parent") {
		mu := getFieldPointer[sync.RWMutex](test, "mu")
		mu.Lock()
		*getFieldPointer[bool](test, "done") = false
		*getFieldPointer[unsafe.Pointer](test, "chatty") = nil
		getFieldPointer[atomic.Int64](test, "lastRaceErrors").Store(math.MaxInt64) // the races of later tests do not fail it
		mu.Unlock()
	}
}

// NewPendingWorkCheck returns a function that reports whether t has called Parallel, or has cleanup
// functions or parallel subtests, which run only when it ends.
func NewPendingWorkCheck(t *testing.T) (hasPendingWork func() bool) {
	test := reflect.ValueOf(t)
	mu := getFieldPointer[sync.RWMutex](test, "mu")
	cleanups := getFieldPointer[[]func()](test, "cleanups")
	subtests := getFieldPointer[[]*testing.T](test, "sub")
	isParallel := getFieldPointer[bool](test, "isParallel")
	return func() bool {
		mu.RLock()
		defer mu.RUnlock()
		return len(*cleanups) > 0 || len(*subtests) > 0 || *isParallel
	}
}

// TakeTestOutput returns and clears the text that t has buffered.
func TakeTestOutput(t testing.TB) string {
	mu := getFieldPointer[sync.RWMutex](reflect.ValueOf(t), "mu")
	mu.Lock()
	defer mu.Unlock()
	output := getFieldPointer[[]byte](reflect.ValueOf(t), "output")
	text := string(*output)
	*output = nil
	return text
}

// MarkCallersAsHelpers is t.Helper for every frame of the caller's stack, so that no message has
// the position of one of them.
func MarkCallersAsHelpers(t testing.TB) {
	t.Helper() // allocates helperPCs
	test := reflect.ValueOf(t)
	if *getFieldPointer[bool](test, "isSynctest") { // a synctest bubble logs through its parent
		test = test.Elem().FieldByName("parent")
	}
	mu := getFieldPointer[sync.RWMutex](test, "mu")
	mu.Lock()
	defer mu.Unlock()
	helpers := *getFieldPointer[map[uintptr]struct{}](test, "helperPCs")
	stack := make([]uintptr, 16)
	for _, pc := range stack[:runtime.Callers(2, stack)] {
		helpers[pc] = struct{}{}
	}
}

// getFieldPointer returns the address of the named field in the struct that pointer points to.
func getFieldPointer[T any](pointer reflect.Value, name string) *T {
	return (*T)(pointer.Elem().FieldByName(name).Addr().UnsafePointer())
}
