//go:build linkname

package goruntime

import (
	"crypto/x509"
	"database/sql/driver"
	"expvar"
	"hash"
	"log/slog"
	"math/rand"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"unsafe"

	// These packages define the variables.
	_ "archive/zip"
	_ "database/sql"
	_ "encoding/gob"
	_ "image"
	_ "mime"
	_ "os/signal"
)

//go:linkname logLevel log/slog.logLoggerLevel
var logLevel slog.LevelVar

//go:linkname sqlDrivers database/sql.drivers
var sqlDrivers map[string]driver.Driver

//go:linkname sqlDriversMu database/sql.driversMu
var sqlDriversMu sync.RWMutex

//go:linkname imageFormats image.atomicFormats
var imageFormats atomic.Value

//go:linkname expvars expvar.vars
var expvars expvar.Map

//go:linkname gobTypes encoding/gob.nameToConcreteType
var gobTypes sync.Map

//go:linkname gobNames encoding/gob.concreteTypeToName
var gobNames sync.Map

//go:linkname zipCompressors archive/zip.compressors
var zipCompressors sync.Map

//go:linkname zipDecompressors archive/zip.decompressors
var zipDecompressors sync.Map

//go:linkname mimeTypes mime.mimeTypes
var mimeTypes sync.Map

//go:linkname mimeTypesLower mime.mimeTypesLower
var mimeTypesLower sync.Map

//go:linkname mimeExtensions mime.extensions
var mimeExtensions sync.Map

//go:linkname profiles runtime/pprof.profiles
var profiles profileRegistry

//go:linkname reflectTypeCache reflect.lookupCache
var reflectTypeCache sync.Map

//go:linkname pointerTypeCache reflect.ptrMap
var pointerTypeCache sync.Map

//go:linkname funcTypeCache reflect.funcLookupCache
var funcTypeCache bucketCache

//go:linkname structTypeCache reflect.structLookupCache
var structTypeCache bucketCache

//go:linkname listTypelinks runtime.moduleTypelinks
func listTypelinks(*module) []*typeHeader

//go:linkname signalHandlers os/signal.handlers
var signalHandlers SignalHandlers

//go:linkname hashes crypto.hashes
var hashes []func() hash.Hash

//go:linkname globalRandom math/rand.globalRandGenerator
var globalRandom atomic.Pointer[rand.Rand]

//go:linkname blockProfileRate runtime.blockprofilerate
var blockProfileRate atomic.Uint64

//go:linkname tracebackLevel runtime.traceback_cache
var tracebackLevel atomic.Uint32

//go:linkname crashDescriptor runtime.crashFD
var crashDescriptor atomic.Uintptr

//go:linkname cpuProfile runtime/pprof.cpu
var cpuProfile cpuProfileState

//go:linkname systemRoots crypto/x509.systemRoots
var systemRoots *x509.CertPool

//go:linkname systemRootsOnce crypto/x509.once
var systemRootsOnce sync.Once

//go:linkname systemRootsMu crypto/x509.systemRootsMu
var systemRootsMu sync.RWMutex

//go:linkname hasFallbackRoots crypto/x509.fallbacksSet
var hasFallbackRoots bool

//go:linkname profiler runtime.cpuprof
var profiler profilerState

//go:linkname readProfile runtime/pprof.readProfile
func readProfile() (data []uint64, tags []unsafe.Pointer, isEOF bool)

//go:linkname isTracing runtime.traceEnabled
func isTracing() bool

//go:linkname cgoTraceback runtime.cgoTraceback
var cgoTraceback unsafe.Pointer

//go:linkname cgoContext runtime.cgoContext
var cgoContext unsafe.Pointer

//go:linkname cgoSymbolizer runtime.cgoSymbolizer
var cgoSymbolizer unsafe.Pointer

//go:linkname serveHook net/http.testHookServerServe
var serveHook func(*http.Server, net.Listener)
