package goruntime

import (
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sourcePackages = map[string]*types.Package{}

// lookupInGOROOT type-checks the source of a standard package and returns one of its declarations.
func lookupInGOROOT(t *testing.T, qualifiedName string) types.Object {
	path, name, _ := strings.Cut(qualifiedName, ".")
	if sourcePackages[path] == nil {
		listed, err := build.Import(path, "", 0)
		require.NoError(t, err)
		fileSet := token.NewFileSet()
		var files []*ast.File
		for _, base := range listed.GoFiles {
			file, err := parser.ParseFile(fileSet, filepath.Join(listed.Dir, base), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
		config := types.Config{Importer: importer.ForCompiler(fileSet, "source", nil), IgnoreFuncBodies: true}
		sourcePackages[path], err = config.Check(path, fileSet, files, nil)
		require.NoError(t, err)
	}
	object := sourcePackages[path].Scope().Lookup(name)
	require.NotNil(t, object, "%s is not declared in GOROOT", qualifiedName)
	return object
}

func TestMirroredLayoutsMatchGOROOT(t *testing.T) {
	sizes := types.SizesFor("gc", runtime.GOARCH)
	for _, c := range []struct {
		original string
		mirror   any
		fields   string // the original's names of the mirror's fields
		isPrefix bool   // the original may have more fields
	}{
		{"runtime.g", goroutine{}, "stack", true},
		{"runtime.stack", stackBounds{}, "lo hi", false},
		{"runtime.slice", Slice{}, "array len cap", false},
		{"runtime.eface", Interface{}, "_type data", false},
		{"runtime.iface", Interface{}, "tab data", false},
		{"runtime.funcval", closureHeader{}, "fn", false},
		{"runtime.hchan", channelHeader{}, "qcount dataqsiz buf elemsize closed timer elemtype sendx recvx", true},
		{"runtime.sudog", channelWaiter{}, "g next prev elem acquiretime releasetime ticket isSelect success waiters parent waitlink waittail c", false},
		{"runtime.gcControllerState", collectorState{}, "gcPercent memoryLimit heapMinimum", true},
		{"runtime.typePointers", pointerIterator{}, "elem addr mask typ", false},
		{"runtime.notifyList", notifyList{}, "wait notify lock head tail", false},
		{"runtime.semaRoot", semaphoreRoot{}, "lock treap nwait", false},
		{"sync.RWMutex", readWriteMutexState{}, "w writerSem readerSem readerCount readerWait", false},
		{"reflect.Value", reflectValue{}, "typ_ ptr flag", false},
		{"reflect.makeFuncImpl", reflectFunc{}, "makeFuncCtxt ftyp fn", false},
		{"reflect.methodValue", reflectMethod{}, "makeFuncCtxt method rcvr", false},
		{"runtime.cpuprof", profilerState{}, "lock on log", true},
		{"internal/sync.Mutex", mutexState{}, "state sema", false},
		{"sync.WaitGroup", waitGroupState{}, "noCopy state sema", false},
		{"runtime.waitq", waitQueue{}, "first last", false},
		{"runtime.timer", timerState{}, "mu astate state isChan isFake blocked rand when period", true},
		{"runtime.funcInfo", funcInfo{}, "_func datap", false},
		{"runtime.cleanupFn", cleanupCall{}, "call fn arg", false},
		{"runtime.Cleanup", cleanupHandle{}, "id ptr", false},
		{"runtime.bitvector", bitVector{}, "n bytedata", false},
		{"runtime.worldStop", worldStop{}, "reason startedStopping finishedStopping stoppingCPUTime", false},
		{"runtime/pprof.profiles", profileRegistry{}, "mu m", false},
		{"runtime/pprof.cpu", cpuProfileState{}, "Mutex profiling", true},
		{"os/signal.handlers", SignalHandlers{}, "Mutex m", true},
		{"internal/runtime/pprof/label.Label", profileLabel{}, "Key Value", false},
		{"internal/abi.ITab", Itab{}, "Inter Type Hash Fun", false},
		{"internal/abi.Type", typeSizes{}, "Size_ PtrBytes", true},
		{"internal/runtime/exithook.Hook", exitHook{}, "F RunOnFailure", false},
		{"internal/runtime/maps.Map", mapHeader{}, "used seed dirPtr dirLen globalDepth globalShift writing tombstonePossible clearSeq", false},
	} {
		t.Run(c.original, func(t *testing.T) {
			original, isStruct := lookupInGOROOT(t, c.original).Type().Underlying().(*types.Struct)
			require.True(t, isStruct)
			mirror := reflect.TypeOf(c.mirror)
			var fields []*types.Var
			for field := range original.Fields() {
				fields = append(fields, field)
			}
			if c.isPrefix {
				fields = fields[:min(len(fields), mirror.NumField())]
			}
			require.Len(t, fields, mirror.NumField())
			offsets := sizes.Offsetsof(fields)
			for index, name := range strings.Fields(c.fields) {
				assert.Equal(t, name, fields[index].Name())
				assert.EqualValues(t, offsets[index], mirror.Field(index).Offset, "offset of %s", name)
				assert.EqualValues(t, sizes.Sizeof(fields[index].Type()), mirror.Field(index).Type.Size(), "size of %s", name)
			}
		})
	}
}

func TestMirroredOffsetsMatchGOROOT(t *testing.T) {
	for target, expected := range map[[2]string]uintptr{
		{"runtime.moduledata", "text"}:       unsafe.Offsetof(module{}.text),
		{"runtime.moduledata", "etext"}:      unsafe.Offsetof(module{}.etext),
		{"runtime.moduledata", "noptrdata"}:  unsafe.Offsetof(module{}.noptrdata),
		{"runtime.moduledata", "data"}:       unsafe.Offsetof(module{}.data),
		{"runtime.moduledata", "bss"}:        unsafe.Offsetof(module{}.bss),
		{"runtime.moduledata", "noptrbss"}:   unsafe.Offsetof(module{}.noptrbss),
		{"runtime.moduledata", "gcdatamask"}: unsafe.Offsetof(module{}.gcdatamask),
		{"runtime.moduledata", "gcbssmask"}:  unsafe.Offsetof(module{}.gcbssmask),
		{"runtime.moduledata", "end"}:        unsafe.Offsetof(module{}.end),
		{"runtime.moduledata", "types"}:      unsafe.Offsetof(module{}.types),
		{"runtime.moduledata", "etypes"}:     unsafe.Offsetof(module{}.etypes),
		{"runtime.moduledata", "gofunc"}:     unsafe.Offsetof(module{}.gofunc),
		{"runtime.moduledata", "next"}:       unsafe.Offsetof(module{}.next),
		{"runtime.timeTimer", "init"}:        unsafe.Offsetof(timerHeader{}.isInitialized),
		{"runtime.timeTimer", "timer"}:       unsafe.Offsetof(timerHeader{}.timer),
	} {
		fields := slices.Collect(lookupInGOROOT(t, target[0]).Type().Underlying().(*types.Struct).Fields())
		index := slices.IndexFunc(fields, func(field *types.Var) bool { return field.Name() == target[1] })
		require.NotEqual(t, -1, index, target)
		assert.EqualValues(t, expected, types.SizesFor("gc", runtime.GOARCH).Offsetsof(fields)[index], target)
	}
	moduleSize := types.SizesFor("gc", runtime.GOARCH).Sizeof(lookupInGOROOT(t, "runtime.moduledata").Type())
	assert.EqualValues(t, unsafe.Offsetof(builtInModule{}.variables), moduleSize)
}

// The linker does not compare the types of a linkname and its target.
func TestLinknameTargetsMatchGOROOT(t *testing.T) {
	for target, expected := range map[string]string{
		"runtime.findObject":                            "func(p uintptr, refBase uintptr, refOff uintptr) (base uintptr, s *mspan, objIndex uintptr)",
		"runtime.preprintpanics":                        "func(p *_panic)",
		"runtime.findfunc":                              "func(pc uintptr) funcInfo",
		"runtime.addCleanup":                            "func(p Pointer, c cleanupFn) uint64",
		"runtime.canpanic":                              "func() bool",
		"runtime.gcallers":                              "func(gp *g, skip int, pcbuf []uintptr) int",
		"runtime.gostartcall":                           "func(buf *gobuf, fn Pointer, ctxt Pointer)",
		"runtime.sync_runtime_Semrelease":               "func(addr *uint32, handoff bool, skipframes int)",
		"runtime.internal_sync_runtime_SemacquireMutex": "func(addr *uint32, lifo bool, skipframes int)",
		"runtime.funcname":                              "func(f funcInfo) string",
		"runtime.traceEnabled":                          "func() bool",
		"runtime.cgoTraceback":                          "Pointer",
		"net/http.testHookServerServe":                  "func(*Server, Listener)",
		"runtime.goready":                               "func(gp *g, traceskip int)",
		"runtime.unblockTimerChan":                      "func(c *hchan)",
		"runtime.stopTimer":                             "func(t *timeTimer) bool",
		"runtime.resetTimer":                            "func(t *timeTimer, when int64, period int64) bool",
		"runtime.newarray":                              "func(typ *_type, n int) Pointer",
		"runtime.mallocgc":                              "func(size uintptr, typ *_type, needzero bool) Pointer",
		"runtime.typedslicecopy":                        "func(typ *_type, dstPtr Pointer, dstLen int, srcPtr Pointer, srcLen int) int",
		"runtime.mapaccess2":                            "func(t *MapType, m *Map, key Pointer) (Pointer, bool)",
		"runtime.getitab":                               "func(inter *interfacetype, typ *_type, canfail bool) *itab",
		"runtime.iterate_itabs":                         "func(fn func(*itab))",
		"runtime.runtime_getProfLabel":                  "func() Pointer",
		"runtime.runtime_setProfLabel":                  "func(labels Pointer)",
		"internal/runtime/exithook.hooks":               "[]Hook",
		"internal/runtime/exithook.locked":              "struct{noCopy noCopy; value int32}",
		"runtime.blockprofilerate":                      "uint64",
		"runtime.traceback_cache":                       "uint32",
		"os/signal.handler":                             "struct{mask [3]uint32}",
		"crypto.hashes":                                 "[]func() Hash",
		"crypto/x509.systemRoots":                       "*CertPool",
		"crypto/x509.fallbacksSet":                      "bool",
		"syscall.copyenv":                               "func()",
		"syscall.forkExec":                              "func(argv0 string, argv []string, attr *ProcAttr) (pid int, err error)",
		"testing.testBinary":                            "string",
		"internal/testlog.SetLogger":                    "func(impl Interface)",
		"internal/testlog.Interface":                    "interface{Chdir(dir string); Getenv(key string); Open(file string); Stat(file string)}",
	} {
		actual := types.TypeString(lookupInGOROOT(t, target).Type().Underlying(), func(*types.Package) string { return "" })
		assert.Equal(t, expected, strings.ReplaceAll(actual, "unsafe.", ""), target)
	}
}

func TestMirroredConstantsMatchGOROOT(t *testing.T) {
	for target, expected := range map[string]int{
		"runtime.waitReasonCoroutine":         waitReasonCoroutine,
		"runtime.waitReasonSyncMutexLock":     mutexWaitReason,
		"runtime.waitReasonSyncCondWait":      condWaitReason,
		"runtime.waitReasonSyncWaitGroupWait": waitGroupWaitReason,
		"runtime.waitReasonSyncRWMutexRLock":  readerWaitReason,
		"runtime.waitReasonSyncRWMutexLock":   writerWaitReason,
		"runtime.waitReasonSelect":            selectWaitReason,
		"runtime._Gdead":                      statusDead,
		"runtime._Gpreempted":                 statusPreempted,
		"runtime.semTabSize":                  semaphoreRootCount,
		"sync.rwmutexMaxReaders":              maxReaderCount,
		"internal/sync.mutexStarving":         mutexStarving,
		"reflect.flagMethod":                  reflectFlagMethod,
		"reflect.flagMethodShift":             reflectMethodShift,
		"reflect.flagRO":                      reflectFlagsReadOnly,
		"reflect.flagIndir":                   reflectFlagIndirect,
	} {
		assert.Equal(t, strconv.Itoa(expected), lookupInGOROOT(t, target).(*types.Const).Val().String(), target)
	}
}
