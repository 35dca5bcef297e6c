package snapshot

import (
	"reflect"
	"strings"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// notebookPackage is the package path of the notebook's own types and functions.
var notebookPackage = "main"

// class selects how a walk handles a type.
type class uint8

const (
	scalarClass class = iota // has no pointers to traverse
	stringClass
	pointerClass
	sliceClass
	arrayClass
	structClass
	mapClass
	syncMapClass
	interfaceClass
	funcClass
	reflectClass
	channelClass
	unsafeClass
	resourceClass // represents external state, or is used by a library's goroutines
	cacheClass    // skipped without a report, because its content is irrelevant
)

// pointerKinds is a bit set of what may be reachable from a value, according to its static type.
type pointerKinds uint8

const (
	reachesResource pointerKinds = 1 << iota
	reachesLock
	reachesUnsafe
	reachesMethods // an interface with methods
	reachesAny     // an empty interface, or a closure
	reachesString
	reachesMutable // anything that can be written
)

// knownTypes classifies the library types whose class cannot be derived from their fields.
var knownTypes = map[string]class{
	"os.File": resourceClass, "os.Process": resourceClass, "os.Root": resourceClass,
	"internal/poll.FD": resourceClass, "time.Timer": resourceClass, "time.Ticker": resourceClass,
	"sync.Cond":     resourceClass,
	"time.Location": cacheClass, "runtime.Func": cacheClass,
	"reflect.rtype": cacheClass, "internal/abi.Type": cacheClass,
	"reflect.Value": reflectClass, "weak.Pointer": scalarClass, "unique.Handle": scalarClass,
	"sync.Map": syncMapClass,
	// An interpreted value in an interface points to the interpreter's syntax tree.
	"github.com/traefik/yaegi/interp.node": cacheClass,
}

// typeInfo is the traversal metadata of a type. It is immutable once getTypeInfo has returned it.
type typeInfo struct {
	typ                reflect.Type
	descriptor         goruntime.Type
	size               uintptr
	class              class
	kinds              pointerKinds
	hasPointers        bool        // the garbage collector scans it
	isDense            bool        // it has neither pointers nor padding, so its bytes are its value
	isDirect           bool        // an interface holds it in its data word, with no box
	isLibrary          bool        // it is a struct that the notebook did not declare
	isContext          bool        // it is a cancelable context
	hasDeadline        bool        // it is a context with a timer
	isTimer            bool        // it is time.Timer or time.Ticker
	isPool             bool        // it is sync.Pool, and its only listed field is New
	mayAcquireResource bool        // it is a third-party struct with a lock, whose type can refer to a resource
	isDatabase         bool        // it is sql.DB
	needsCheck         bool        // a value must pass checkObject before it is traversed
	elem, key          *typeInfo   // of a pointer, slice, array or map
	length             int         // of an array
	fields             []field     // of a struct
	pointerFields      []field     // the fields whose kinds are not empty
	publicFields       []field     // of a library struct: the exported fields that can be restored on their own
	candidates         []*typeInfo // of a pointer in a generic closure: the types that it may have
	locks              []field     // all bytes are zero unless the lock is held
}

type field struct {
	offset uintptr
	info   *typeInfo
}

var (
	typeInfoCache sync.Map // of reflect.Type to finished *typeInfo
	typeInfoMu    sync.Mutex
)

func getTypeInfo(t reflect.Type) *typeInfo {
	if p, ok := typeInfoCache.Load(t); ok {
		return p.(*typeInfo)
	}
	defer lockTypeInfos()()
	builder := typeInfoBuilder{}
	p := builder.buildInfo(t)
	builder.finalizeInfos()
	return p
}

// lockTypeInfos must surround each store in a cache of this package, so that no paused goroutine holds
// that cache's own lock.
func lockTypeInfos() (unlock func()) {
	if isPaused { // Pause holds typeInfoMu
		return func() {}
	}
	typeInfoMu.Lock()
	return typeInfoMu.Unlock
}

// typeInfoBuilder holds incomplete typeInfos, because types can be mutually recursive.
type typeInfoBuilder map[reflect.Type]*typeInfo

func (builder typeInfoBuilder) buildInfo(t reflect.Type) *typeInfo {
	if p, ok := typeInfoCache.Load(t); ok {
		return p.(*typeInfo)
	}
	if p, ok := builder[t]; ok {
		return p
	}
	p := &typeInfo{typ: t, descriptor: goruntime.GetType(t), size: t.Size(), hasPointers: hasPointers(t), isDense: isDense(t)}
	builder[t] = p
	if p.size == wordSize && p.hasPointers {
		zero := reflect.Zero(t).Interface()
		p.isDirect = goruntime.GetInterfaceData(zero) == nil
	}
	switch t.Kind() {
	case reflect.String:
		p.class = stringClass
		p.kinds = reachesString
	case reflect.Pointer:
		p.class = pointerClass
		p.kinds = reachesMutable
		switch {
		case t.PkgPath() == shapePackage: // the type of its target is unknown
			p.class = unsafeClass
			p.kinds = reachesUnsafe
		case getQualifiedName(t.Elem()) == "iter.coro": // it points to a goroutine's state, although the type is empty
			p.class = resourceClass
			p.kinds = reachesResource
			p.needsCheck = true
		default:
			p.elem = builder.buildInfo(t.Elem())
		}
	case reflect.Slice:
		p.class = sliceClass
		p.kinds = reachesMutable
		p.elem = builder.buildInfo(t.Elem())
	case reflect.Map:
		p.class = mapClass
		p.kinds = reachesMutable
		p.elem = builder.buildInfo(t.Elem())
		p.key = builder.buildInfo(t.Key())
	case reflect.Array:
		p.class = arrayClass
		p.length = t.Len()
		p.elem = builder.buildInfo(t.Elem())
	case reflect.Interface:
		p.class = interfaceClass
		p.kinds = reachesMutable | reachesAny
		if t.NumMethod() > 0 {
			p.kinds = reachesMutable | reachesMethods
		}
	case reflect.Func:
		p.class = funcClass
		p.kinds = reachesMutable | reachesAny
	case reflect.Chan:
		p.class = channelClass
		p.kinds = reachesResource
	case reflect.UnsafePointer:
		p.class = unsafeClass
		p.kinds = reachesUnsafe
	case reflect.Struct:
		builder.buildStructInfo(p)
	}
	return p
}

func (builder typeInfoBuilder) buildStructInfo(p *typeInfo) {
	t := p.typ
	name := getQualifiedName(t)
	knownType, isKnown := knownTypes[name]
	switch {
	case name == "sync/atomic.Pointer": // its first field is a [0]*T, and the last the pointer
		p.class = pointerClass
		p.kinds = reachesMutable
		p.elem = builder.buildInfo(t.Field(0).Type.Elem().Elem())
		return
	case name == "unique.Handle" && !isInternedConstant(t.Field(0).Type.Elem()):
		p.class = pointerClass
		p.kinds = reachesMutable
		p.elem = builder.buildInfo(t.Field(0).Type.Elem())
		return
	case name == "sync.Pool":
		newField, _ := t.FieldByName("New")
		p.class = structClass
		p.isPool = true
		p.fields = []field{{newField.Offset, builder.buildInfo(newField.Type)}}
		return
	case knownType == resourceClass, strings.HasPrefix(t.Name(), "_Ctype_"):
		p.class = resourceClass
		p.kinds = reachesResource
		p.needsCheck = true
		p.isTimer = t.PkgPath() == "time"
		if name == "sync.Cond" {
			locker, _ := t.FieldByName("L")
			p.pointerFields = []field{{locker.Offset, builder.buildInfo(locker.Type)}}
		}
		return
	case isKnown:
		p.class = knownType
		if knownType != scalarClass {
			p.kinds = reachesMutable | reachesAny
		}
		return
	}
	p.class = structClass
	p.isLibrary = isLibrary(t.PkgPath())
	p.isDatabase = name == "database/sql.DB"
	p.isContext = name == "context.cancelCtx"
	p.hasDeadline = name == "context.timerCtx"
	if isMutex(t) || name == "sync.WaitGroup" {
		p.locks = []field{{0, p}}
	}
	for f := range t.Fields() {
		member := field{f.Offset, builder.buildInfo(f.Type)}
		p.fields = append(p.fields, member)
		// The unnamed struct of sync.OnceValue stores its result, and does not own it.
		p.isLibrary = p.isLibrary || (isLibrary(f.PkgPath) && f.PkgPath != "sync")
		if isPublicField(t, f) {
			p.publicFields = append(p.publicFields, member)
		}
		if isMutex(f.Type) {
			p.locks = append(p.locks, member)
		}
	}
	p.isLibrary = p.isLibrary && name != "io.pipe" // its channels have no goroutine of their own
	if len(p.locks) > 0 {
		p.kinds = reachesLock
	}
}

// isInternedConstant reports whether a unique.Handle of target has no memory to restore or to migrate.
// The library's structs, such as that of netip.Addr, have only numbers and strings.
func isInternedConstant(target reflect.Type) bool {
	return !hasPointers(target) || target.Kind() == reflect.String || (target.Kind() == reflect.Struct && isLibrary(target.PkgPath()))
}

// ownershipKinds are the pointer kinds through which a library value can own a resource.
const ownershipKinds = reachesResource | reachesLock | reachesUnsafe | reachesMethods

func (builder typeInfoBuilder) finalizeInfos() {
	for changed := true; changed; {
		changed = false
		for _, p := range builder {
			before := p.kinds
			for _, part := range append([]field{{info: p.elem}, {info: p.key}}, p.fields...) {
				if part.info != nil && part.info.size > 0 {
					p.kinds |= part.info.kinds
				}
			}
			changed = changed || p.kinds != before
		}
	}
	for _, p := range builder {
		if p.class != structClass {
			continue
		}
		for _, f := range p.fields {
			if f.info.kinds != 0 && f.info.size > 0 {
				p.pointerFields = append(p.pointerFields, f)
			}
		}
		p.needsCheck = len(p.locks) > 0 || p.isPool || (p.isLibrary && p.kinds&ownershipKinds != 0)
		// Such a type, as an idle http.Transport, may start its goroutines at any time.
		if p.isLibrary && len(p.locks) > 0 && p.kinds&reachesResource != 0 {
			host, _, _ := strings.Cut(p.typ.PkgPath(), "/")
			p.mayAcquireResource = strings.Contains(host, ".")
			if !p.mayAcquireResource {
				p.class = resourceClass
			}
		}
	}
	for t, p := range builder {
		typeInfoCache.Store(t, p)
	}
}

func getQualifiedName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return t.PkgPath() + "." + name
}

// IsLocalPackage reports whether a package is the user's own. Its goroutines can be stopped, so its types
// are traversed as the notebook's are. It must not block.
var IsLocalPackage = func(importPath string) bool { return false }

func isLibrary(path string) bool {
	return path != "" && path != notebookPackage && !IsLocalPackage(path)
}

func isMutex(t reflect.Type) bool {
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]()
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if hasPointers(f.Type) {
				return true
			}
		}
		return false
	}
	return t.Kind() > reflect.Complex128
}

func isDense(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isDense(t.Elem())
	case reflect.Struct:
		var size uintptr
		for f := range t.Fields() {
			if isDense(f.Type) {
				size += f.Type.Size()
			}
		}
		return size == t.Size()
	}
	return t.Kind() <= reflect.Complex128
}

// getDynamicType returns the dynamic type of the interface at address, or nil.
func (p *typeInfo) getDynamicType(address unsafe.Pointer) reflect.Type {
	if p.kinds&reachesMethods == 0 {
		return reflect.TypeOf(*(*any)(address))
	}
	return reflect.TypeOf(*(*error)(address)) // all interfaces with methods have one layout
}

// unbox returns the storage of the value, of type p, in the interface at address.
func (p *typeInfo) unbox(address unsafe.Pointer) object {
	word := unsafe.Add(address, wordSize)
	if p.isDirect {
		return object{word, p, 1}
	}
	return object{loadPointer(word), p, 1}
}
