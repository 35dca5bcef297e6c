package goruntime

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"gotestcell/internal/wire"
)

// check exercises one dependency on Go's internals.
type check struct {
	name string
	run  func() error
}

// checks are ordered so that each uses only dependencies that come before it.
var checks = []check{
	{"heap objects (runtime.findObject, runtime.newarray, mspan.elemsize)", checkHeapObjects},
	{"untyped allocation (runtime.mallocgc)", checkUntypedAllocation},
	{"typed copy (runtime.typedslicecopy) and slice layout", checkTypedCopy},
	{"map lookup (runtime.mapaccess2)", checkMapLookup},
	{"map layout (internal/runtime/maps.Map)", checkMapLayout},
	{"channel layout (runtime.hchan)", checkChannelLayout},
	{"interface layout (runtime.eface, runtime.iface)", checkInterfaceLayout},
	{"closure layout (runtime.funcval, order of captured variables)", checkClosureLayout},
	{"closure types (runtime.moduledata, the code that allocates a closure)", checkClosureTypes},
	{"names of instances and methods (runtime.funcname, reflect.rtype.exportedMethods)", checkNames},
	{"pointer bitmaps (runtime.mspan.typePointersOf)", checkPointerBitmaps},
	{"module digests (the pointer masks of runtime.moduledata)", checkModuleDigest},
	{"timer layout (runtime.timeTimer)", checkTimerLayout},
	{"itab layout (runtime.getitab, internal/abi.ITab)", checkItabLayout},
	{"profiler labels (runtime_getProfLabel, runtime_setProfLabel)", checkLabels},
	{"goroutine layout (runtime.g)", checkGoroutineLayout},
	{"scheduler state (runtime.stopTheWorldGC, runtime.forEachGRace, g.waitsince)", checkWaitMarks},
	{"cancellation (runtime.sudog, runtime.gostartcall, runtime.sigpanic)", checkCancellation},
	{"cancellation in package sync (runtime.semaRoot, notifyList, sync.Mutex, RWMutex, WaitGroup)", checkSemaphoreWaits},
	{"coroutines (runtime.coro, the frame of runtime.corostart)", checkCoroutines},
	{"exit without deferred calls (runtime.goexit)", checkExitWithoutDefers},
	{"race detector (runtime.racecall, g.racectx, ThreadIgnoreBegin)", checkUntracked},
	{"traceback format of goroutines", checkGoroutineTracebacks},
	{"traceback format of a fatal error", checkCrashReport},
	{"unexported fields of package testing", VerifyTestingFields},
	{"unexported fields of other standard packages", checkLibraryFields},
	{"test mode (testing.testBinary)", checkTestMode},
	{"exit hooks (internal/runtime/exithook) and the traceback of os.Exit", checkExitHook},
	{"file access log (internal/testlog.SetLogger) and the callers of os.OpenFile", checkAccessLog},
}

// checkTimeout limits one check. A broken dependency may block forever.
const checkTimeout = time.Minute

// RunSelfCheck runs all checks and exits the process; see wire.SelfCheckFlag. The arguments are
// those after the flag. The checks change process-wide state, so the process can do nothing else.
func RunSelfCheck(arguments []string) {
	if slices.Equal(arguments, []string{crashArgument}) {
		causeFatalError()
	}
	allChecks := slices.Clone(checks)
	for _, path := range arguments {
		allChecks = append(allChecks, check{"plugin loading (object file format, itab patching)", func() error { return checkPlugin(path) }})
	}
	for _, c := range allChecks {
		fmt.Fprintln(os.Stderr, wire.SelfCheckPrefix+c.name)
		result := make(chan error, 1)
		go func() { result <- c.run() }()
		var err error
		select {
		case err = <-result:
		case <-time.After(checkTimeout):
			err = fmt.Errorf("timeout after %v", checkTimeout)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1) // os.Exit may be intercepted by now
		}
	}
	syscall.Exit(0)
}

// expectEqual returns an error that names subject if actual differs from expected.
func expectEqual[T comparable](subject string, actual, expected T) error {
	if actual != expected {
		return fmt.Errorf("%s is %v, expected %v", subject, actual, expected)
	}
	return nil
}
