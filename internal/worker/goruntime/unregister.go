package goruntime

import (
	"flag"
	"net/rpc"
	"reflect"
	"runtime/pprof"
	"sync"
)

// profileRegistry mirrors the type of runtime/pprof.profiles.
type profileRegistry struct {
	mu sync.Mutex
	m  map[string]*pprof.Profile
}

// UnregisterExpvar removes the variable name from package expvar.
func UnregisterExpvar(name string) { expvars.Delete(name) }

// UnregisterDriver removes the driver name from package database/sql.
func UnregisterDriver(name string) {
	sqlDriversMu.Lock()
	defer sqlDriversMu.Unlock()
	delete(sqlDrivers, name)
}

// UnregisterProfile removes the profile name from package runtime/pprof.
func UnregisterProfile(name string) {
	profiles.mu.Lock()
	defer profiles.mu.Unlock()
	delete(profiles.m, name)
}

// UnregisterCompressor removes the compressor for method from package archive/zip.
func UnregisterCompressor(method uint16) { zipCompressors.Delete(method) }

// UnregisterDecompressor removes the decompressor for method from package archive/zip.
func UnregisterDecompressor(method uint16) { zipDecompressors.Delete(method) }

// UnregisterFlag removes the flag name from flags.
func UnregisterFlag(flags *flag.FlagSet, name string) {
	for _, field := range []string{"formal", "actual"} {
		delete(*(*map[string]*flag.Flag)(reflect.ValueOf(flags).Elem().FieldByName(field).Addr().UnsafePointer()), name)
	}
}

// UnregisterService removes the service name from server.
func UnregisterService(server *rpc.Server, name string) {
	(*sync.Map)(reflect.ValueOf(server).Elem().FieldByName("serviceMap").Addr().UnsafePointer()).Delete(name)
}

// UnregisterGobName lets package encoding/gob register name for typ, which is base or a pointer to it. Values
// of the type that had the name can still be encoded.
func UnregisterGobName(name string, typ, base reflect.Type) {
	if registered, _ := gobTypes.Load(name); registered == typ {
		return // package gob accepts the repetition, and another goroutine may be using the entry
	}
	gobTypes.Delete(name)
	gobNames.Delete(base)
}
