//go:build !linkname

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
)

var (
	signalHandlers   SignalHandlers
	logLevel         slog.LevelVar
	sqlDrivers       map[string]driver.Driver
	sqlDriversMu     sync.RWMutex
	imageFormats     atomic.Value
	expvars          expvar.Map
	gobTypes         sync.Map
	gobNames         sync.Map
	zipCompressors   sync.Map
	zipDecompressors sync.Map
	mimeTypes        sync.Map
	mimeTypesLower   sync.Map
	mimeExtensions   sync.Map
	profiles         profileRegistry
	reflectTypeCache sync.Map
	pointerTypeCache sync.Map
	funcTypeCache    bucketCache
	structTypeCache  bucketCache
	hashes           []func() hash.Hash
	globalRandom     atomic.Pointer[rand.Rand]
	blockProfileRate atomic.Uint64
	tracebackLevel   atomic.Uint32
	crashDescriptor  atomic.Uintptr
	cpuProfile       cpuProfileState
	systemRoots      *x509.CertPool
	systemRootsOnce  sync.Once
	systemRootsMu    sync.RWMutex
	hasFallbackRoots bool
	profiler         profilerState
	cgoTraceback     unsafe.Pointer
	cgoContext       unsafe.Pointer
	cgoSymbolizer    unsafe.Pointer
	serveHook        func(*http.Server, net.Listener) //nolint:unused // package net/http reads the original
)

func readProfile() {}

func isTracing() bool { return false }

func listTypelinks(*module) []*typeHeader { return nil }
