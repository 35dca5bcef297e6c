package goruntime

import (
	"database/sql/driver"
	"expvar"
	"hash"
	"log/slog"
	"math/rand"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Registries points to the private variables of the standard library that have a setter and no getter.
type Registries struct {
	LogLevel       *slog.LevelVar
	SQLDrivers     *map[string]driver.Driver
	SQLDriversMu   *sync.RWMutex
	ImageFormats   *atomic.Value
	Expvars        *expvar.Map
	Gob, Zip, MIME []*sync.Map
	Signals        *SignalHandlers
	Hashes         *[]func() hash.Hash
	Random         *atomic.Pointer[rand.Rand]
	// Profiles are the custom and predefined profiles, which ProfilesMu guards.
	Profiles   *map[string]*pprof.Profile
	ProfilesMu *sync.Mutex
	// These are plain words, which their setters store atomically.
	BlockProfileRate *atomic.Uint64
	TracebackLevel   *atomic.Uint32
	CrashDescriptor  *atomic.Uintptr
}

// cpuProfileState mirrors the first fields of runtime/pprof.cpu.
type cpuProfileState struct {
	sync.Mutex
	isProfiling bool
}

// IsProfilingCPU reports whether pprof.StartCPUProfile is in effect. It takes no lock, since StopCPUProfile
// holds that forever if the profile's writer has panicked.
//
//go:norace
func IsProfilingCPU() bool { return cpuProfile.isProfiling }

// profilerState mirrors the first fields of runtime.cpuProfile.
type profilerState struct {
	_ uintptr
	_ bool
	// buffer is not nil from runtime.SetCPUProfileRate until the profile has been read.
	buffer unsafe.Pointer
}

// HasCPUProfileBuffer reports whether a profile has started, and has not been read to its end.
//
//go:norace
func HasCPUProfileBuffer() bool { return profiler.buffer != nil }

// DiscardCPUProfile reverts runtime.SetCPUProfileRate.
func DiscardCPUProfile() {
	runtime.SetCPUProfileRate(0)
	for HasCPUProfileBuffer() {
		readProfile()
	}
}

// IsTracing reports whether runtime.StartTrace is in effect.
func IsTracing() bool { return isTracing() }

// HasCgoTraceback reports whether runtime.SetCgoTraceback has set a function.
func HasCgoTraceback() bool { return cgoTraceback != nil || cgoContext != nil || cgoSymbolizer != nil }

// ClearCgoTraceback reverts runtime.SetCgoTraceback.
func ClearCgoTraceback() {
	cgoTraceback = nil
	cgoContext = nil
	cgoSymbolizer = nil
	runtime.SetCgoTraceback(0, nil, nil, nil) // the C side has a copy
}

// ObserveServers makes http.Server.Serve call observe first.
func ObserveServers(observe func(*http.Server, net.Listener)) { serveHook = observe }

// HasFallbackRoots reports whether x509.SetFallbackRoots was called.
func HasFallbackRoots() bool {
	systemRootsMu.RLock()
	defer systemRootsMu.RUnlock()
	return hasFallbackRoots
}

// ClearFallbackRoots reverts x509.SetFallbackRoots. The next verification loads the system's roots again.
func ClearFallbackRoots() {
	systemRootsMu.Lock()
	defer systemRootsMu.Unlock()
	systemRootsOnce = sync.Once{}
	systemRoots = nil
	hasFallbackRoots = false
}

// SignalCount is os/signal.numSig.
const SignalCount = 65

// SignalHandlers mirrors the first fields of os/signal.handlers.
type SignalHandlers struct {
	sync.Mutex
	// Channels has a bit for each signal number that a channel receives.
	Channels map[chan<- os.Signal]*[(SignalCount + 31) / 32]uint32
}

// GetRegistries returns the standard library's variables. Without -checklinkname=0 it returns unused ones.
func GetRegistries() Registries {
	return Registries{
		LogLevel: &logLevel, SQLDrivers: &sqlDrivers, SQLDriversMu: &sqlDriversMu, ImageFormats: &imageFormats, Expvars: &expvars,
		Signals: &signalHandlers, Hashes: &hashes, Random: &globalRandom, Profiles: &profiles.m, ProfilesMu: &profiles.mu,
		BlockProfileRate: &blockProfileRate, TracebackLevel: &tracebackLevel, CrashDescriptor: &crashDescriptor,
		Gob:  []*sync.Map{&gobTypes, &gobNames},
		Zip:  []*sync.Map{&zipCompressors, &zipDecompressors},
		MIME: []*sync.Map{&mimeTypes, &mimeTypesLower, &mimeExtensions},
	}
}
