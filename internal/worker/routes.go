package worker

import (
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// A ServeMux rejects a duplicate pattern, so a cell that calls http.Handle could run only once. The
// default mux gets a route instead, whose handler a later cell can replace. For any other conflict with an
// earlier cell, the mux is rebuilt without the old pattern.

type route struct{ current atomic.Pointer[registration] }

type registration struct {
	handler http.Handler
	owner   *taskgroup.Group
}

func (r *route) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.current.Load().handler.ServeHTTP(w, request)
}

type routeKey struct {
	mux     *http.ServeMux
	pattern string
}

var (
	routesMu sync.Mutex
	// routesHolder is the id of the goroutine that is in replaceRoute, or 0.
	routesHolder atomic.Uint64
	routes       = map[routeKey]*route{} // guarded by routesMu
)

func registerHTTPHandler(pattern string, handler http.Handler) {
	if fn, ok := handler.(http.HandlerFunc); handler == nil || (ok && fn == nil) {
		panic("http: nil handler")
	}
	routesMu.Lock()
	defer routesMu.Unlock()
	key := routeKey{http.DefaultServeMux, pattern}
	latest := &registration{handler, taskgroup.GetOwner()}
	if old := routes[key]; old != nil {
		if old.current.Load().owner == latest.owner {
			panic(fmt.Errorf("pattern %q conflicts with pattern %[1]q: the cell registers it twice", pattern))
		}
		old.current.Store(latest)
		return
	}
	created := &route{}
	created.current.Store(latest)
	replaceRoute(key.mux, pattern, created)
	routes[key] = created
}

func registerHTTPHandlerFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	registerHTTPHandler(pattern, http.HandlerFunc(handler))
}

// ownRoutes is the set of the routes that group has registered, where group is the latest task group to do so.
// routesMu guards it.
var ownRoutes struct {
	group *taskgroup.Group
	keys  map[ownRoute]bool
}

// An ownRoute does not keep its mux alive, since a benchmark may create many.
type ownRoute struct {
	muxAddress uintptr
	pattern    string
}

// registerMuxHandler replaces ServeMux.Handle, for a mux that may be from an earlier cell.
func registerMuxHandler(mux *http.ServeMux, pattern string, handler http.Handler) {
	routesMu.Lock()
	defer routesMu.Unlock()
	replaceRoute(mux, pattern, handler)
}

func registerMuxHandlerFunc(mux *http.ServeMux, pattern string, handler func(http.ResponseWriter, *http.Request)) {
	registerMuxHandler(mux, pattern, http.HandlerFunc(handler))
}

// wrapRegisterRoute makes a library's call of ServeMux.Handle one of registerMuxHandler.
func wrapRegisterRoute(register goruntime.RegisterRoute) goruntime.RegisterRoute {
	return func(mux *http.ServeMux, pattern string, handler http.Handler) error {
		if taskgroup.Current() == nil || routesHolder.Load() == goruntime.GetGoroutineID() {
			return register(mux, pattern, handler)
		}
		registerMuxHandler(mux, pattern, handler)
		return nil
	}
}

// replaceRoute calls mux.Handle, after it removes the conflicting patterns of other task groups. The caller
// holds routesMu.
func replaceRoute(mux *http.ServeMux, pattern string, handler http.Handler) {
	routesHolder.Store(goruntime.GetGoroutineID())
	defer routesHolder.Store(0)
	if group := taskgroup.GetOwner(); ownRoutes.keys == nil || group != ownRoutes.group {
		ownRoutes.group = group
		ownRoutes.keys = map[ownRoute]bool{}
	}
	address := reflect.ValueOf(mux).Pointer()
	if !tryHandle(mux, pattern, handler) {
		entries := procstate.LoadMux(mux)
		for key := range entries {
			old := routeKey{mux, key.(string)}
			probe := http.NewServeMux()
			// An invalid pattern or handler fails on the empty probe, and removes nothing.
			if !ownRoutes.keys[ownRoute{address, old.pattern}] && tryHandle(probe, pattern, handler) && !tryHandle(probe, old.pattern, handler) {
				delete(entries, key)
				delete(routes, old)
			}
		}
		procstate.StoreMux(mux, entries)
		mux.Handle(pattern, handler)
	}
	ownRoutes.keys[ownRoute{address, pattern}] = true
}

// tryHandle calls mux.Handle, and reports whether that accepted its arguments.
func tryHandle(mux *http.ServeMux, pattern string, handler http.Handler) (isAccepted bool) {
	defer func() { isAccepted = recover() == nil }()
	mux.Handle(pattern, handler)
	return true
}

// listRouteRoots returns the handlers of the default mux, each named by a description.
func listRouteRoots() (roots []snapshot.Root) {
	routesMu.Lock()
	defer routesMu.Unlock()
	for key, registered := range routes {
		name := fmt.Sprintf("The default mux's handler for %q", key.pattern)
		roots = append(roots, snapshot.Root{Name: name, Pointer: reflect.ValueOf(&registered.current.Load().handler)})
	}
	return roots
}

// routeState is the value of a routeKey in the process state.
type routeState struct {
	route        *route
	registration *registration
}

func loadRoutes() procstate.Entries {
	routesMu.Lock()
	defer routesMu.Unlock()
	entries := procstate.Entries{}
	for key, registered := range routes {
		entries[key] = routeState{registered, registered.current.Load()}
	}
	return entries
}

func storeRoutes(entries procstate.Entries) {
	routesMu.Lock()
	defer routesMu.Unlock()
	clear(routes)
	for key, value := range entries {
		saved := value.(routeState)
		saved.route.current.Store(saved.registration)
		routes[key.(routeKey)] = saved.route
	}
}
