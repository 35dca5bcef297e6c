package worker

import (
	"archive/zip"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"encoding/gob"
	"expvar"
	"flag"
	"maps"
	"net/rpc"
	"reflect"
	"runtime/pprof"
	"sync"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// A library's registry panics on a duplicate name, so a cell that registers one could run only once.
// These replacements first remove an earlier cell's entry. A duplicate within one cell still panics.

func init() {
	maps.Copy(interceptedFuncs, map[string]any{
		"expvar.Publish":   wrapPublish(expvar.Publish),
		"expvar.NewInt":    wrapConstructor("expvar", expvar.NewInt, goruntime.UnregisterExpvar),
		"expvar.NewFloat":  wrapConstructor("expvar", expvar.NewFloat, goruntime.UnregisterExpvar),
		"expvar.NewMap":    wrapConstructor("expvar", expvar.NewMap, goruntime.UnregisterExpvar),
		"expvar.NewString": wrapConstructor("expvar", expvar.NewString, goruntime.UnregisterExpvar),

		"runtime/pprof.NewProfile":         wrapNewProfile(pprof.NewProfile),
		"database/sql.Register":            wrapRegisterDriver(sql.Register),
		"archive/zip.RegisterCompressor":   wrapRegisterCompressor(zip.RegisterCompressor),
		"archive/zip.RegisterDecompressor": wrapRegisterDecompressor(zip.RegisterDecompressor),

		"encoding/gob.Register":     registerGobType,
		"encoding/gob.RegisterName": wrapRegisterGobName(gob.RegisterName),
	})
}

// interceptLibraryRegistrations extends the replacements to the calls that lowering does not rewrite, such as
// those that rpc.HandleHTTP makes.
func interceptLibraryRegistrations() {
	goruntime.InterceptCalls(expvar.Publish, wrapPublish)
	goruntime.InterceptCalls(pprof.NewProfile, wrapNewProfile)
	goruntime.InterceptCalls(sql.Register, wrapRegisterDriver)
	goruntime.InterceptCalls(zip.RegisterCompressor, wrapRegisterCompressor)
	goruntime.InterceptCalls(zip.RegisterDecompressor, wrapRegisterDecompressor)
	goruntime.InterceptCalls(gob.RegisterName, wrapRegisterGobName)
	goruntime.InterceptCalls((*flag.FlagSet).Var, wrapDefineFlag)
	goruntime.InterceptCalls(x509.SetFallbackRoots, wrapSetFallbackRoots)
	goruntime.InterceptServices(wrapRegisterService)
	goruntime.InterceptRoutes(wrapRegisterRoute)
}

var (
	wrapPublish              = newRegisterWrapper[string, expvar.Var]("expvar", goruntime.UnregisterExpvar)
	wrapRegisterDriver       = newRegisterWrapper[string, driver.Driver]("driver", goruntime.UnregisterDriver)
	wrapRegisterCompressor   = newRegisterWrapper[uint16, zip.Compressor]("compressor", goruntime.UnregisterCompressor)
	wrapRegisterDecompressor = newRegisterWrapper[uint16, zip.Decompressor]("decompressor", goruntime.UnregisterDecompressor)
)

type registryKey struct {
	// registry is a name, or the address of a registry that the key must not keep alive.
	registry any
	name     any
}

// registryOwners maps a registryKey to the task group that last registered it.
var registryOwners sync.Map

// replaceEntry calls register, after unregister if another task group registered one of keys.
func replaceEntry(register, unregister func(), keys ...registryKey) {
	group := taskgroup.Current()
	for _, key := range keys {
		if owner, ok := registryOwners.Load(key); ok && owner != group {
			unregister()
		}
	}
	register()
	for _, key := range keys {
		registryOwners.Store(key, group)
	}
}

func newRegisterWrapper[K comparable, V any](registry string, unregister func(K)) func(register func(K, V)) func(K, V) {
	return func(register func(K, V)) func(K, V) {
		return func(name K, value V) {
			replaceEntry(func() { register(name, value) }, func() { unregister(name) }, registryKey{registry, name})
		}
	}
}

func wrapConstructor[V any](registry string, construct func(string) V, unregister func(string)) func(string) V {
	return func(name string) (value V) {
		replaceEntry(func() { value = construct(name) }, func() { unregister(name) }, registryKey{registry, name})
		return value
	}
}

// registerGobType replaces gob.Register, which names a type by its package path and name, or else by
// its string.
func registerGobType(value any) {
	typ := reflect.TypeOf(value)
	name := typ.String()
	if typ.Name() != "" && typ.PkgPath() != "" {
		name = typ.PkgPath() + "." + typ.Name()
	}
	wrapRegisterGobName(gob.RegisterName)(name, value)
}

func wrapRegisterGobName(register func(string, any)) func(string, any) {
	return func(name string, value any) {
		typ := reflect.TypeOf(value)
		base := typ
		for base.Kind() == reflect.Pointer && base.Elem() != base {
			base = base.Elem()
		}
		replaceEntry(func() { register(name, value) }, func() { goruntime.UnregisterGobName(name, typ, base) },
			registryKey{"gob name", name}, registryKey{"gob type", base})
	}
}

func wrapNewProfile(construct func(string) *pprof.Profile) func(string) *pprof.Profile {
	return wrapConstructor("profile", construct, goruntime.UnregisterProfile)
}

func wrapSetFallbackRoots(setRoots func(*x509.CertPool)) func(*x509.CertPool) {
	return func(roots *x509.CertPool) {
		replaceEntry(func() { setRoots(roots) }, goruntime.ClearFallbackRoots, registryKey{registry: "fallback roots"})
	}
}

type defineFlag = func(flags *flag.FlagSet, value flag.Value, name, usage string)

func wrapDefineFlag(define defineFlag) defineFlag {
	return func(flags *flag.FlagSet, value flag.Value, name, usage string) {
		replaceEntry(func() { define(flags, value, name, usage) }, func() { goruntime.UnregisterFlag(flags, name) },
			registryKey{reflect.ValueOf(flags).Pointer(), name})
	}
}

func wrapRegisterService(register goruntime.RegisterService) goruntime.RegisterService {
	return func(server *rpc.Server, receiver any, name string, usesName bool) (err error) {
		serviceName := name
		if !usesName {
			serviceName = reflect.Indirect(reflect.ValueOf(receiver)).Type().Name()
		}
		replaceEntry(func() { err = register(server, receiver, name, usesName) }, func() { goruntime.UnregisterService(server, serviceName) },
			registryKey{reflect.ValueOf(server).Pointer(), serviceName})
		return err
	}
}
