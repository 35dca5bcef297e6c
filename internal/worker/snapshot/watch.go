package snapshot

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// A Watch has a copy of the library values that a snapshot skips in one root because they own resources.
// It is never restored. It shows whether code has changed them, so that only then the root is reported.
type Watch struct {
	// Descriptors are those of the files and sockets that the values own.
	Descriptors []int
	// HasDatabase and HasServer are true if the values own a sql.DB and an http.Server.
	HasDatabase, HasServer bool

	// owners has the memory outside the resources themselves.
	owners *Snapshot
	// fields has the watched fields of the resources.
	fields []region
	// conditions must still hold.
	conditions []func() bool
}

// watchedFields lists the unexported fields that callers can observe, for each resource that can be
// watched. The others are locks, pools and caches.
var watchedFields = map[string]string{
	"os.File":                  "file",
	"internal/poll.FD":         "Sysfd",
	"crypto/tls.Config":        "sessionTicketKeys",
	"net/http.Transport":       "",
	"net/http.Server":          "inShutdown disableKeepAlives onShutdown",
	"net/http/httptest.Server": "closed started client",
	"database/sql.DB":          "closed maxIdleCount maxOpen maxLifetime maxIdleTime",
	"database/sql.Stmt":        "closed db cg",
}

// These bound the cost of a Watch.
const maxWatchBytes, maxWatchedResources = 1 << 20, 64

// newWatch returns the watch of the values skipped, or nil if one of them cannot be watched.
func newWatch(skipped []object, concurrent *addressSet) *Watch {
	v := newSaver(&Snapshot{concurrent: concurrent}, Options{Limit: maxWatchBytes})
	v.report = &Report{}
	v.walker.entersOwners = true
	watch := &Watch{owners: v.Snapshot}
	var resources []object
	v.walker.onSkip = func(o object, reason SkipReason) {
		v.recordSkipped(o, reason)
		if reason == "" || slices.Contains(resources, o) {
			return
		}
		if (reason == Resource || reason == Database) && o.address != nil && len(resources) < maxWatchedResources {
			resources = append(resources, o)
		} else {
			v.walker.stopped = true
		}
	}
	for _, o := range skipped {
		v.walker.enqueueObject(o, v.walker.onMemory)
	}
	v.walker.drainQueue()
	for index := 0; index < len(resources) && !v.walker.stopped; index++ {
		if !watch.addResource(resources[index], v.walker) {
			return nil
		}
		v.walker.drainQueue()
	}
	if v.walker.stopped {
		return nil
	}
	return watch
}

// addResource copies the watched and the public fields of o, and passes their targets to w. It reports
// whether o can be watched.
func (watch *Watch) addResource(o object, w *walker) bool {
	name := getQualifiedName(o.info.typ)
	fieldNames, canWatch := watchedFields[name]
	if !canWatch {
		return false
	}
	watch.HasDatabase = watch.HasDatabase || o.info.isDatabase
	watch.HasServer = watch.HasServer || name == "net/http.Server"
	if name == "internal/poll.FD" {
		number := o.getValue(0).FieldByName(fieldNames)
		if !number.CanInt() { // a handle of Windows
			return false
		}
		if number.Int() >= 0 {
			watch.Descriptors = append(watch.Descriptors, int(number.Int()))
		}
	}
	if name == "net/http.Transport" {
		count := countProtocols(o)
		watch.conditions = append(watch.conditions, func() bool { return countProtocols(o) == count })
	}
	for f := range o.info.typ.Fields() {
		if !f.IsExported() && !slices.Contains(strings.Fields(fieldNames), f.Name) {
			continue
		}
		value := object{unsafe.Add(o.address, f.Offset), getTypeInfo(f.Type), 1}
		isLazy := f.IsExported() && o.info.typ.PkgPath() == "net/http" && value.getValue(0).IsZero()
		switch {
		case isLazy && f.Name == "TLSNextProto":
		case isLazy && strings.HasSuffix(f.Type.String(), "Config"):
			watch.conditions = append(watch.conditions, func() bool { return isDefaultConfig(value.getValue(0)) })
		default:
			watch.fields = append(watch.fields, region{value, cloneObject(value).address})
			// The snapshot itself follows the exported interfaces and functions. An unexported slice is only appended to.
			isDelegate := value.info.class == interfaceClass || value.info.class == funcClass
			if (f.IsExported() && !isDelegate) || (!f.IsExported() && value.info.class != sliceClass) {
				w.scanObject(value)
			}
		}
	}
	return true
}

// countProtocols returns the number of schemes that RegisterProtocol has added to the http.Transport o.
// The transport itself adds "https" at its first use.
func countProtocols(o object) int {
	stored := o.getValue(0).FieldByName("altProto")
	protocols, _ := (*(*any)(stored.Addr().UnsafePointer())).(map[string]http.RoundTripper)
	if protocols["https"] != nil {
		return len(protocols) - 1
	}
	return len(protocols)
}

// isDefaultConfig reports whether pointer is nil, or is a configuration such as package http creates for HTTP/2.
func isDefaultConfig(pointer reflect.Value) bool {
	if pointer.IsNil() {
		return true
	}
	for f, value := range pointer.Elem().Fields() {
		if f.IsExported() && f.Name != "NextProtos" && !value.IsZero() {
			return false
		}
	}
	return true
}

// HasChanged reports whether the watched memory differs from its copy. Call it after Restore, which
// rewrites the public fields.
func (watch *Watch) HasChanged() (hasChanged bool) {
	runExclusively(func() {
		hasChanged = slices.ContainsFunc(watch.owners.maps, (*mapCopy).isBeingWritten) || !watch.owners.findChanges().isEmpty() ||
			slices.ContainsFunc(watch.fields, region.hasChanged) ||
			slices.ContainsFunc(watch.conditions, func(checkCondition func() bool) bool { return !checkCondition() })
	})
	return hasChanged
}
