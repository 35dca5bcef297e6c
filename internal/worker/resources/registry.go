// Package resources records the files, sockets, servers and SQL handles that each task group opens,
// so that they can be closed together.
//
// Generated code passes the results of the library calls that open something to Registry.Add. Where the
// worker can patch code, packages os, net and sql also report what any code opens (observed.go). A
// listening socket is also recorded by descriptor, whichever package opens it, so that the port of a
// call such as http.ListenAndServe can be freed.
package resources

import (
	"cmp"
	"database/sql"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"reflect"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
	"weak"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// closeTimeout is how long Close waits for one resource, such as a server with a blocked handler.
const closeTimeout = 2 * time.Second

// A Resource is something open.
type Resource interface {
	// ListenAddress returns the address on which the resource accepts connections, or "".
	ListenAddress() string
	// IsReachable reports whether the resource is in reachable.
	IsReachable(reachable *Reachable) bool
	// isOpen may be true for a closed resource, since closing it again has no effect.
	isOpen() bool
	close()
}

// Registry holds resources by the id of the task group that opened them. The zero value is empty.
type Registry struct {
	// ObservesDescriptors is true if AddDescriptor receives each os.File, whatever code creates it.
	ObservesDescriptors bool

	mu goruntime.UntrackedMutex
	// entries are in order of opening. Closed ones are removed when the length reaches pruneLength.
	entries     []entry
	pruneLength int
	pending     pendingDescriptors
	// openingCount is the number of resources that have been recorded.
	openingCount atomic.Uint64
	// orphans are the descriptors for CollectOrphans, during which collectionMu is held.
	orphans      []*descriptor
	collectionMu goruntime.UntrackedMutex
	finalizers   finalizerTable
	cleanups     cleanupTable
	raw          rawTable
}

type entry struct {
	groupID int
	// sequence orders the entries.
	sequence uint64
	Resource
}

func (r *Registry) newEntry(groupID int, resource Resource) entry {
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	return entry{groupID, r.openingCount.Add(1), resource}
}

// lockEntries locks r.mu, and adds the pending descriptors to r.entries.
func (r *Registry) lockEntries() {
	r.mu.Lock()
	if added := r.pending.takeEntries(); len(added) > 0 {
		r.entries = append(slices.DeleteFunc(r.entries, isClosed), added...)
		slices.SortFunc(r.entries, func(a, b entry) int { return cmp.Compare(a.sequence, b.sequence) })
	}
}

func isClosed(e entry) bool { return !e.isOpen() }

// Add records value, the result of a call that opens it. It ignores a value that is nil or not closable.
func (r *Registry) Add(groupID int, value any) {
	if pointer := reflect.ValueOf(value); pointer.Kind() != reflect.Pointer || pointer.IsNil() || r.pending.markUserOpened(value) {
		return
	}
	switch value := value.(type) {
	case *http.Response:
		r.Add(groupID, value.Body)
	case *sql.Row:
		r.Add(groupID, (*sql.Rows)(reflect.ValueOf(value).Elem().FieldByName("rows").UnsafePointer()))
	case *sql.Rows, *sql.Tx, *sql.Stmt, *sql.Conn, *sql.DB, *httptest.Server:
		r.addResource(groupID, &handle{strong: value})
	case *exec.Cmd:
		r.addResource(groupID, commandPipes{value})
	case interface{ Rollback() error }, interface{ NextResultSet() bool }: // it embeds a *sql.Tx or *sql.Rows
		if wrapper := reflect.ValueOf(value).Elem(); wrapper.Kind() == reflect.Struct && wrapper.NumField() > 0 && wrapper.Field(0).CanInterface() {
			r.Add(groupID, wrapper.Field(0).Interface())
		}
	case io.Closer:
		r.addResource(groupID, newWeakHandle(reflect.ValueOf(value)))
	}
}

// AddLibraryValue records pointer, a result of a third-party function that has a Close method.
func (r *Registry) AddLibraryValue(groupID int, pointer reflect.Value) {
	r.addResource(groupID, &libraryValue{newWeakHandle(pointer)})
}

func (r *Registry) addResource(groupID int, resource Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= r.pruneLength {
		r.entries = slices.DeleteFunc(r.entries, isClosed)
		r.pruneLength = 2*len(r.entries) + 16
	}
	r.entries = append(r.entries, r.newEntry(groupID, resource))
}

// Close closes the open resources of the groups groupIDs for which isSelected is true, newest first.
// It returns the sorted addresses of the listeners among them.
func (r *Registry) Close(groupIDs []int, isSelected func(Resource) bool) (addresses []string) {
	var selected []Resource
	r.lockEntries()
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool {
		isClosing := slices.Contains(groupIDs, e.groupID) && e.isOpen() && isSelected(e.Resource)
		if isClosing {
			selected = append(selected, e.Resource)
		}
		return isClosing
	})
	r.mu.Unlock()
	for _, resource := range slices.Backward(selected) {
		if address := resource.ListenAddress(); address != "" {
			addresses = append(addresses, address)
		}
		if _, isChange := resource.(callbackChange); isChange { // there may be one for each object
			resource.close()
		} else {
			closeWithTimeout(resource)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// closeWithTimeout closes resource in a task group, since a SQL driver or a response body may be notebook code,
// which can panic or block.
func closeWithTimeout(resource Resource) {
	group := taskgroup.New(taskgroup.Options{OnFault: taskgroup.OnUnownedFault, AlwaysUnwind: true})
	group.Go(resource.close)
	select {
	case <-group.Idle():
	case <-time.After(closeTimeout):
	}
}

// HasOpen reports whether the group groupID has an open file, socket, server or SQL handle.
func (r *Registry) HasOpen(groupID int) bool {
	r.lockEntries()
	defer r.mu.Unlock()
	return r.raw.hasGroup(groupID) || slices.ContainsFunc(r.entries, func(e entry) bool {
		if _, isChange := e.Resource.(callbackChange); isChange || e.groupID != groupID {
			return false
		}
		if h, isHandle := e.Resource.(interface{ getWeakValue() any }); isHandle && h.getWeakValue() != nil {
			return hasOpenDescriptor(h.getWeakValue())
		}
		return e.isOpen() && r.findOpener(e.Resource) == userOpener
	})
}

// hasOpenDescriptor reports whether value is a file or socket that is not closed.
func hasOpenDescriptor(value any) bool {
	conn, isConn := value.(syscall.Conn)
	if !isConn {
		return false
	}
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(uintptr) {}) == nil // Control fails only on a closed descriptor
}

// ListAddresses returns the addresses of the open listeners, by group id. An address may be repeated.
func (r *Registry) ListAddresses() map[int][]string {
	r.lockEntries()
	defer r.mu.Unlock()
	addresses := map[int][]string{}
	for _, e := range r.entries {
		if address := e.ListenAddress(); address != "" && e.isOpen() {
			addresses[e.groupID] = append(addresses[e.groupID], address)
		}
	}
	return addresses
}

// A handle is a resource that a Go value represents. One that the garbage collector closes, such as
// a file, is referenced weakly, so that a cell can leak it as a program can.
type handle struct {
	strong any
	weak   weak.Pointer[byte]
	typ    reflect.Type // of the target of weak
}

func newWeakHandle(pointer reflect.Value) *handle {
	return &handle{weak: weak.Make((*byte)(pointer.UnsafePointer())), typ: pointer.Type().Elem()}
}

// getValue returns nil if the value was collected.
func (h *handle) getValue() any {
	if pointer := h.weak.Value(); pointer != nil {
		return reflect.NewAt(h.typ, reflect.ValueOf(pointer).UnsafePointer()).Interface()
	}
	return h.strong
}

// getWeakValue returns nil unless the value is referenced weakly.
func (h *handle) getWeakValue() any {
	if h.strong != nil {
		return nil
	}
	return h.getValue()
}

func (h *handle) ListenAddress() string {
	value := h.getValue()
	if server, isServer := value.(*httptest.Server); isServer {
		value = server.Listener
	}
	if listener, isListener := value.(net.Listener); isListener && hasOpenDescriptor(listener) {
		return listener.Addr().String()
	}
	if conn, isConn := value.(net.Conn); isConn && conn.RemoteAddr() == nil && hasOpenDescriptor(conn) { // a socket for datagrams
		return conn.LocalAddr().String()
	}
	return ""
}

func (h *handle) IsReachable(reachable *Reachable) bool {
	value := h.getValue()
	return value != nil && reachable.ContainsAddress(reflect.ValueOf(value).UnsafePointer())
}

//go:norace
func (h *handle) isOpen() bool {
	if h.strong == nil {
		return h.weak.Value() != nil
	}
	// Each strongly referenced type has one of these fields, and no method that reports it.
	fields := reflect.ValueOf(h.strong).Elem()
	if closed := fields.FieldByName("closed"); closed.IsValid() {
		return !closed.Bool()
	}
	return !(*atomic.Bool)(fields.FieldByName("done").Addr().UnsafePointer()).Load()
}

// close ignores errors, the commonest of which is that the value is already closed.
func (h *handle) close() {
	switch value := h.getValue().(type) {
	case *sql.Tx:
		_ = value.Rollback()
	case *httptest.Server:
		value.CloseClientConnections()
		value.Close()
	case io.Closer:
		_ = value.Close()
	case interface{ Close() }:
		value.Close()
	}
}
