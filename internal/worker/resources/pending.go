package resources

import (
	"net"
	"os"
	"reflect"
	"unsafe"
	"weak"

	"gotestcell/internal/worker/goruntime"
)

// A weak pointer is an allocation, which a benchmark that opens a file would count. So a descriptor is
// first recorded by the address of its owner, and gets an entry only if it is still open when the registry is
// read. The address stays valid until then: the collector frees no owner that has a finalizer, and each removal
// of that is reported.

// pendingDescriptors holds the open descriptors that have no entry yet. The zero value is empty.
type pendingDescriptors struct {
	mu   goruntime.UntrackedMutex
	list []pendingDescriptor
	// indexes maps the address of each owner to its index in list.
	indexes map[uintptr]int
	// hasNew is the next result of TakeNewDescriptor.
	hasNew bool
}

type pendingDescriptor struct {
	entry      // without its Resource
	descriptor // without its owner
	address    uintptr
}

// AddDescriptor records the arguments of goruntime.ResourceObserver.OpenDescriptor, which must be its caller.
func (r *Registry) AddDescriptor(groupID int, owner, finalizer any) {
	added := pendingDescriptor{r.newEntry(groupID, nil), descriptor{finalizer: reflect.ValueOf(finalizer), stack: captureStack()}, reflect.ValueOf(owner).Pointer()}
	if raw, found := r.raw.findDescriptor(func() int { return getOwnedNumber(reflect.ValueOf(owner)) }); found {
		stack := added.stack                 // a copy, since it escapes
		added.wrapsRaw = stack.isInNewFile() // otherwise a library has closed raw
		added.isBorrowed = added.wrapsRaw && raw.groupID != groupID
		if !added.isBorrowed {
			r.raw.removeDescriptor(raw.number)
		}
	}
	p := &r.pending
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hasNew = true
	if p.indexes == nil {
		p.indexes = map[uintptr]int{}
	}
	p.indexes[added.address] = len(p.list)
	p.list = append(p.list, added)
}

// TakeNewDescriptor reports whether AddDescriptor was called since the previous call.
func (r *Registry) TakeNewDescriptor() bool {
	r.pending.mu.Lock()
	defer r.pending.mu.Unlock()
	hasNew := r.pending.hasNew
	r.pending.hasNew = false
	return hasNew
}

// RemoveDescriptor records the argument of goruntime.ResourceObserver.CloseDescriptor.
func (r *Registry) RemoveDescriptor(owner any) {
	address := reflect.ValueOf(owner).Pointer()
	p := &r.pending
	p.mu.Lock()
	defer p.mu.Unlock()
	index, isPending := p.indexes[address]
	if !isPending {
		return
	}
	lastIndex := len(p.list) - 1
	p.list[index] = p.list[lastIndex]
	p.indexes[p.list[index].address] = index
	p.list = p.list[:lastIndex]
	delete(p.indexes, address)
}

// markUserOpened records that the user's code has received value, and reports true, if value is only a wrapper of
// a pending descriptor.
func (p *pendingDescriptors) markUserOpened(value any) bool {
	switch value.(type) {
	case *os.File, *os.Root, *net.TCPConn: // the first word of each points to the owner
	default:
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	index, isPending := p.indexes[*(*uintptr)(reflect.ValueOf(value).UnsafePointer())]
	if isPending {
		p.list[index].isUserOpened = true
	}
	return isPending
}

// takeEntries empties p, and returns an entry for each of its descriptors.
//
//go:nocheckptr
func (p *pendingDescriptors) takeEntries() (entries []entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pending := range p.list {
		resource := pending.descriptor
		resource.owner = weak.Make(*(**byte)(unsafe.Pointer(&pending.address)))
		pending.Resource = &resource
		entries = append(entries, pending.entry)
	}
	p.list = nil
	p.indexes = nil
	return entries
}
