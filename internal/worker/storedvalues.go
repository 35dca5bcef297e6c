package worker

import (
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"weak"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/snapshot"
)

// The standard library can hold the only reference to a value of the notebook: a handler, a log writer
// or a flag's value. Such values are snapshot roots too.

// servers is the set of weak pointers to each http.Server that has served.
var servers sync.Map

func init() {
	snapshot.IsLocalPackage = render.IsUserPackage
	goruntime.ObserveServers(func(server *http.Server, _ net.Listener) {
		goruntime.BeginUntracked()
		defer goruntime.EndUntracked()
		servers.Store(weak.Make(server), true)
	})
}

// listStoredRoots returns the roots of the values that states, which are libmodel.State values, hold.
func listStoredRoots(states []string) (roots []snapshot.Root) {
	addRoot := func(name string, values []any) {
		values = slices.DeleteFunc(values, isWorkerValue)
		roots = append(roots, snapshot.Root{Name: name, Pointer: reflect.ValueOf(&values), IsIndirect: true})
	}
	for _, state := range states {
		if state == wire.ServerHandlers {
			addRoot("a server's handler", listServerHandlers())
			continue
		}
		values := procstate.ListStoredValues(state)
		if state == "net/http" {
			for _, root := range listRouteRoots() {
				values = append(values, root.Pointer.Elem().Interface())
			}
		}
		addRoot("a value in package "+state, values)
	}
	return roots
}

// isWorkerValue reports whether the worker declares the type of value, or of its target.
func isWorkerValue(value any) bool {
	typ := reflect.TypeOf(value)
	if typ != nil && typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	return typ != nil && strings.HasPrefix(typ.PkgPath(), reflect.TypeFor[worker]().PkgPath())
}

func listServerHandlers() (handlers []any) {
	for key := range servers.Range {
		if server := key.(weak.Pointer[http.Server]).Value(); server != nil {
			handlers = append(handlers, server.Handler)
		} else {
			servers.Delete(key)
		}
	}
	return handlers
}
