package snapshot

import (
	"crypto/tls"
	"math"
	"os"
	"reflect"
	"unsafe"

	"gotestcell/internal/wire"
)

// SkipReason is the reason why part of a variable is not saved. It completes a sentence whose subject
// is the variable.
type SkipReason string

// The reasons.
const (
	Resource            SkipReason = wire.HoldsResource
	Database            SkipReason = wire.HoldsDatabase
	Channel             SkipReason = wire.HoldsChannel
	Locked              SkipReason = "holds a lock or wait group that is in use"
	ConcurrentlyWritten SkipReason = wire.ConcurrentlyWritten
	Closure             SkipReason = "holds a function's private state"
	PackageState        SkipReason = "points to a package's own state"
	ForeignMemory       SkipReason = "points to C or mapped memory"
	LostMapping         SkipReason = "points to memory that was unmapped or protected"
	Unsafe              SkipReason = "holds an unsafe pointer"
)

// getSkipReason returns the reason why all of o must be skipped, or "".
func (w *walker) getSkipReason(o object) SkipReason {
	switch {
	case o.info.isDatabase:
		return Database
	case o.info.class == resourceClass, o.info.isContext && !w.entersLibraryState:
		return Resource
	case w.entersOwners && o.info.typ == reflect.TypeFor[tls.Config](): // it has caches
		return Resource
	case w.entersHeldLocks && (!o.info.isLibrary || o.info.typ.PkgPath() == "sync"):
		return ""
	case isLocked(o):
		return Locked
	case o.info.isLibrary && !w.probing && !w.entersOwners:
		return w.ownership.findResource(o)
	}
	return ""
}

// isOutputStream reports whether o is the file of standard output or standard error.
func isOutputStream(o object) bool {
	if o.info.typ != reflect.TypeFor[os.File]() || loadPointer(o.address) == nil {
		return false
	}
	name := (*os.File)(o.address).Name()
	return name == "/dev/stdout" || name == "/dev/stderr"
}

//go:norace
func isLocked(o object) bool {
	for _, lock := range o.info.locks {
		for _, b := range (object{unsafe.Add(o.address, lock.offset), lock.info, 1}).bytes() {
			if b != 0 {
				return true
			}
		}
	}
	return false
}

// ownershipChecker finds the library values that transitively own a resource. Restoring a bufio.Reader
// after its file offset has advanced would lose data. A value in an empty interface, as in a
// list.List, does not count as owned.
type ownershipChecker struct {
	entersLibraryState bool
	concurrent         *addressSet
	cache              map[object]SkipReason
	probe              *walker // no resource is reachable from the memory that it has visited
	found              SkipReason
}

func (s *ownershipChecker) findResource(o object) SkipReason {
	if reason, ok := s.cache[o]; ok {
		return reason
	}
	if s.probe == nil {
		s.probe = &walker{filter: ownershipKinds, probing: true, entersLibraryState: s.entersLibraryState, concurrent: s.concurrent, remaining: math.MaxInt}
		s.probe.onSkip = func(_ object, reason SkipReason) {
			if reason != "" && reason != Closure && reason != PackageState && !s.probe.stopped {
				s.found = reason
				s.probe.stopped = true
			}
		}
	}
	s.probe.walk(o)
	if !s.probe.stopped {
		return ""
	}
	if s.cache == nil {
		s.cache = map[object]SkipReason{}
	}
	s.cache[o] = s.found
	s.probe = nil
	return s.found
}

// excludeObject adds o and its byte buffers to excluded: the notebook may hold a slice of a buffer,
// such as the result of Scanner.Bytes.
func excludeObject(excluded *addressSet, o object) {
	excluded.addRange(o.start(), o.end())
	for _, f := range o.info.pointerFields {
		if o.info.isLibrary && f.info.class == sliceClass && f.info.elem == byteInfo {
			buffer := loadSlice(unsafe.Add(o.address, f.offset))
			excluded.addRange(uintptr(buffer.Data), uintptr(buffer.Data)+uintptr(buffer.Cap))
		}
	}
}
