//go:build linkname

package goruntime

import (
	"archive/zip"
	"cmp"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"encoding/gob"
	"expvar"
	"image"
	"io"
	"log/slog"
	"math/rand"
	"mime"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"syscall"
)

func init() {
	checks = append(checks,
		check{"the type caches of package reflect", checkTypeTables},
		check{"registries of the standard library", checkRegistries},
		check{"settings of the standard library", checkSettings})
}

// checkRegistries calls each public setter, and verifies its effect in the private variable.
func checkRegistries() error {
	const name = "selfcheck"
	const zipMethod = uint16(4242)
	type registered struct{ driver.Driver }
	formats := imageFormats.Load()
	signals := make(chan os.Signal, 1)

	slog.SetLogLoggerLevel(slog.LevelError)
	sql.Register(name, registered{})
	image.RegisterFormat(name, name, nil, nil)
	published := expvar.NewInt(name)
	gob.RegisterName(name, registered{})
	zip.RegisterCompressor(zipMethod, nil)
	zip.RegisterDecompressor(zipMethod, nil)
	profile := pprof.NewProfile(name)
	signal.Notify(signals, os.Interrupt)
	defer signal.Stop(signals)
	if err := mime.AddExtensionType("."+name, "application/"+name); err != nil {
		return err
	}

	return cmp.Or(
		expectEqual("log/slog.logLoggerLevel", logLevel.Level(), slog.LevelError),
		expectEqual[driver.Driver]("the entry of database/sql.drivers", sqlDrivers[name], registered{}),
		expectEqual("the length of image.atomicFormats", countElements(imageFormats.Load()), countElements(formats)+1),
		expectEqual[expvar.Var]("the entry of expvar.vars", expvars.Get(name), published),
		expectEqual("the entry of runtime/pprof.profiles", profiles.m[name], profile),
		expectEqual("the mask of a channel in os/signal.handlers", signalHandlers.Channels[signals][0], 1<<syscall.SIGINT),
		expectKey("encoding/gob.nameToConcreteType", &gobTypes, name),
		expectKey("encoding/gob.concreteTypeToName", &gobNames, reflect.TypeFor[registered]()),
		expectKey("archive/zip.compressors", &zipCompressors, zipMethod),
		expectKey("archive/zip.decompressors", &zipDecompressors, zipMethod),
		expectKey("mime.mimeTypes", &mimeTypes, "."+name),
		expectKey("mime.mimeTypesLower", &mimeTypesLower, "."+name),
		expectKey("mime.extensions", &mimeExtensions, "application/"+name),
	)
}

// checkSettings is checkRegistries for the variables that hold one value.
func checkSettings() error {
	previousLevel := tracebackLevel.Load()
	debug.SetTraceback("crash")
	defer tracebackLevel.Store(previousLevel)
	runtime.SetBlockProfileRate(1)
	crypto.RegisterHash(crypto.MD4, sha256.New)
	x509.SetFallbackRoots(x509.NewCertPool())
	hadFallbackRoots := HasFallbackRoots()
	ClearFallbackRoots()
	x509.SetFallbackRoots(x509.NewCertPool()) // it panics on a second call
	_ = rand.Int()
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return cmp.Or(
		expectEqual("the crash bit of runtime.traceback_cache", tracebackLevel.Load()&1 != 0, true),
		expectEqual("runtime.blockprofilerate", blockProfileRate.Load(), 1),
		expectEqual("runtime.crashFD", crashDescriptor.Load(), ^uintptr(0)),
		expectEqual("the presence of a function in crypto.hashes", hashes[crypto.MD4] != nil, true),
		expectEqual("crypto/x509.fallbacksSet", hadFallbackRoots, true),
		expectEqual("the presence of math/rand.globalRandGenerator", globalRandom.Load() != nil, true),
		expectEqual("runtime/pprof.cpu.profiling", IsProfilingCPU(), true),
	)
}

// countElements returns the length of slice, or 0 if it is nil.
func countElements(slice any) int {
	if slice == nil {
		return 0
	}
	return reflect.ValueOf(slice).Len()
}

func expectKey(subject string, registry *sync.Map, key any) error {
	_, isPresent := registry.Load(key)
	return expectEqual("the presence of the key in "+subject, isPresent, true)
}

func checkTypeTables() (err error) {
	array := reflect.ArrayOf(4242, reflect.TypeFor[check]())
	constructed := []reflect.Type{
		array, reflect.PointerTo(array), reflect.FuncOf(nil, []reflect.Type{array}, false), reflect.StructOf([]reflect.StructField{{Name: "A", Type: array}}),
	}
	isCached := map[reflect.Type]bool{}
	forEachCachedType(func(created reflect.Type, _ *sync.Map, _ any) { isCached[created] = true })
	for _, typ := range constructed {
		err = cmp.Or(err, expectEqual("the presence of "+typ.String()+" in a cache", isCached[typ], true))
	}
	return err
}
