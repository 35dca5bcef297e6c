package resources

import (
	"database/sql"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"
	"weak"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/render"
)

// An observed resource is reported by the package that creates it, so its owner is unknown. If the user's
// code has opened it, it is like any other. If a library has, that library may still use it, as a pool or
// as a log file. The garbage collector decides that for a descriptor, since it closes an unreachable one.

// An opener is the kind of code that has opened a resource.
type opener uint8

const (
	// userOpener is the notebook or a local package, directly or through a func value.
	userOpener opener = iota
	// libraryOpener is a library that the user's code has called, or a goroutine of a third-party package.
	libraryOpener
	// internalOpener is the worker, a goroutine of the standard library, or other code whose resources stay open.
	internalOpener
)

// openingPackages return what they open to their caller, and keep no reference to it.
var openingPackages = []string{"os", "net", "net/http", "crypto/tls", "io/ioutil", "database/sql", "reflect"}

// callStack is where a resource was opened. Few stacks are ever decoded.
type callStack [24]uintptr

// captureStack omits its caller and that function's two callers, which are the observer and its hook.
func captureStack() (stack callStack) {
	runtime.Callers(5, stack[:])
	return stack
}

// isInNewFile reports whether the descriptor is older than the os.File that has just wrapped it.
func (s *callStack) isInNewFile() bool {
	for frame := range goruntime.IterateFrames(s[:]) {
		if frame.Function == "os.NewFile" {
			return true
		}
	}
	return false
}

func (s *callStack) findOpener() opener {
	isDirect := true
	for frame := range goruntime.IterateFrames(s[:]) {
		path := traceback.GetPackagePath(frame.Function)
		isUser := render.IsUserPackage(path) || strings.HasPrefix(path, "github.com/traefik/yaegi/")
		switch {
		case strings.HasPrefix(path, "gotestcell/internal/"):
			return internalOpener
		case isUser && isDirect:
			return userOpener
		case isUser, IsThirdParty(path):
			return libraryOpener
		}
		isDirect = isDirect && slices.Contains(openingPackages, path)
	}
	return internalOpener
}

// IsThirdParty reports whether importPath starts with a host name, as that of a downloaded module does.
func IsThirdParty(importPath string) bool {
	host, _, _ := strings.Cut(importPath, "/")
	return strings.Contains(host, ".")
}

// A descriptor is a file, a socket or an os.Root, by the unexported struct that owns it.
type descriptor struct {
	owner weak.Pointer[byte]
	// finalizer takes a pointer to that struct, and closes it.
	finalizer reflect.Value
	stack     callStack
	// isUserOpened is true if the user's code has received it, whatever its stack is.
	isUserOpened bool
	// wrapsRaw is true if os.NewFile has wrapped a raw descriptor, and isBorrowed if another group opened that.
	wrapsRaw, isBorrowed bool
}

// getOwner returns the pointer to the owner, which is nil if that is unreachable.
func (d *descriptor) getOwner() reflect.Value {
	return reflect.NewAt(d.finalizer.Type().In(0).Elem(), unsafe.Pointer(d.owner.Value()))
}

// getNumber returns -1 if d is closed or unreachable.
func (d *descriptor) getNumber() int { return getOwnedNumber(d.getOwner()) }

// getOwnedNumber is descriptor.getNumber for the pointer to the owner.
//
//go:norace
func getOwnedNumber(owner reflect.Value) int {
	fields := owner.Elem()
	switch {
	case !fields.IsValid():
		return -1
	case fields.Field(0).Kind() == reflect.Struct: // the poll.FD of a file or socket
		return int(fields.Field(0).FieldByName("Sysfd").Int())
	case fields.FieldByName("closed").Bool():
		return -1
	}
	return int(fields.FieldByName("fd").Int())
}

func (*descriptor) ListenAddress() string { return "" }

func (d *descriptor) IsReachable(reachable *Reachable) bool {
	return reachable.ContainsAddress(unsafe.Pointer(d.owner.Value()))
}

func (d *descriptor) isOpen() bool { return d.getNumber() >= 0 }

func (d *descriptor) close() {
	switch owner := d.getOwner(); {
	case owner.IsNil():
	case d.isBorrowed: // only the wrapper is discarded
		runtime.SetFinalizer(owner.Interface(), nil)
	default:
		d.finalizer.Call([]reflect.Value{owner}) // it fails only if the owner is already closed
	}
}

// observedHandle is a handle of package sql, or the body of a response.
type observedHandle struct {
	*handle
	stack callStack
}

// AddSQLHandle records the argument of goruntime.ResourceObserver.OpenSQLHandle, which must be its caller.
func (r *Registry) AddSQLHandle(groupID int, value any) {
	r.addResource(groupID, &observedHandle{&handle{strong: value}, captureStack()})
}

// AddResponseBody records the argument of goruntime.ResourceObserver.OpenResponse, which must be its caller.
func (r *Registry) AddResponseBody(groupID int, body io.Closer) {
	if pointer := reflect.ValueOf(body); pointer.Kind() == reflect.Pointer {
		r.addResource(groupID, &observedHandle{newWeakHandle(pointer), captureStack()})
	}
}

// findOpener returns the code that is responsible for resource. Rows and transactions occupy a connection,
// so they are closed whichever code has opened them. r.mu must be held.
func (r *Registry) findOpener(resource Resource) opener {
	switch resource := resource.(type) {
	case *descriptor:
		if resource.isUserOpened {
			return userOpener
		}
		opener := resource.stack.findOpener()
		if resource.wrapsRaw || !resource.stack.isInNewFile() || (opener == libraryOpener && !r.hasOtherOwner(resource)) {
			return opener
		}
		return internalOpener
	case *libraryValue: // see Rollback.closeLibraryValues
		return internalOpener
	case *observedHandle:
		switch resource.strong.(type) {
		case *sql.DB, *sql.Conn, *sql.Stmt:
			return resource.stack.findOpener()
		case nil: // a library may be streaming the body on a goroutine
			if resource.stack.findOpener() != userOpener {
				return internalOpener
			}
		}
	}
	return userOpener
}

// hasOtherOwner reports whether the descriptor that wrapper has is a standard stream, or is that of another file.
// r.mu must be held.
func (r *Registry) hasOtherOwner(wrapper *descriptor) bool {
	const lastStandardStream = 2
	number := wrapper.getNumber()
	return number <= lastStandardStream || slices.ContainsFunc(r.entries, func(e entry) bool {
		other, isDescriptor := e.Resource.(*descriptor)
		return isDescriptor && other != wrapper && other.getNumber() == number
	})
}

// A libraryValue is a closable result of a third-party function, which may be older than that call.
type libraryValue struct{ *handle }

func (*libraryValue) ListenAddress() string { return "" }
