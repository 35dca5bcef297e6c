package snapshot

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
)

// ContentDigest is a hash of a variable's current value.
type ContentDigest struct {
	// Hash is independent of addresses, map order and the process, up to a dot. After the dot is a
	// hash of the addresses that distinguish functions, errors, channels and package-level values.
	// Hash is empty if the budget was exhausted or some memory is concurrently written.
	Hash string
	// Opaque is true if the hash omits some state: a resource, the buffered values of a channel, a
	// closure that package reflect made, or the target of an unsafe pointer.
	Opaque bool
}

// ComputeDigest hashes the value of root, reading at most about budget bytes.
func ComputeDigest(root Root, budget int64, concurrent ...Root) ContentDigest {
	return computeDigest(root, budget, concurrent, false)
}

// ComputeDigestToCapacity is ComputeDigest, and also hashes the elements beyond the length of each slice.
func ComputeDigestToCapacity(root Root, budget int64, concurrent ...Root) ContentDigest {
	return computeDigest(root, budget, concurrent, true)
}

func computeDigest(root Root, budget int64, concurrent []Root, includesCapacity bool) ContentDigest {
	sum := sha256.New()
	buffered := bufio.NewWriterSize(sum, 512) // most variables are small
	d := &digester{out: buffered, walker: newWalker(findConcurrentMemory(concurrent)), remaining: budget, includesCapacity: includesCapacity}
	runExclusively(func() { d.hashObject(root.toObject()) })
	if d.remaining < 0 {
		return ContentDigest{Opaque: d.opaque}
	}
	_ = buffered.Flush() // a hash never fails
	return ContentDigest{hex.EncodeToString(sum.Sum(nil)[:16]) + "." + symbol.Hash(string(d.addresses)), d.opaque}
}

// objectIDCost is the charge to the budget, in bytes, for recording an object. That is far slower
// than hashing a small one.
const objectIDCost = 64

// systemLocation is the initial value of time.Local, which a cell can assign.
var systemLocation = time.Local

type digester struct {
	out       io.Writer
	walker    *walker
	remaining int64
	isSortKey bool // the output is a sort key for map entries, so maps are not traversed
	stack     []object
	objectIDs map[object]int // in the order of first visit
	addresses []byte
	opaque    bool
	scratch   [binary.MaxVarintLen64]byte

	includesCapacity bool
}

func (d *digester) write(data []byte) {
	d.remaining -= int64(len(data))
	if d.remaining >= 0 {
		_, _ = d.out.Write(data)
	}
}

func (d *digester) writeInt(n int) { d.write(binary.AppendVarint(d.scratch[:0], int64(n))) }

func (d *digester) writeAddress(address uintptr) {
	if !d.isSortKey {
		d.addresses = binary.AppendUvarint(d.addresses, uint64(address))
	}
}

func (d *digester) writeString(s string) {
	d.writeInt(len(s))
	d.write(unsafe.Slice(unsafe.StringData(s), len(s)))
}

func (d *digester) hashObject(o object) {
	for d.stack = append(d.stack[:0], o); len(d.stack) > 0 && d.remaining >= 0; {
		o = d.stack[len(d.stack)-1]
		d.stack = d.stack[:len(d.stack)-1]
		switch {
		case o.size() == 0:
		case o.count > 1 && (!o.info.isDense || o.info.needsCheck):
			d.stack = append(d.stack, o.slice(1, o.count), o.slice(0, 1))
		case d.walker.concurrent.overlapsRange(o.start(), o.end()):
			d.remaining = -1
		case o.info.needsCheck && d.walker.getSkipReason(o) != "":
			d.writeString(symbol.Strip(o.info.typ.String()))
			d.opaque = d.opaque || d.walker.getSkipReason(o) != ConcurrentlyWritten
			if (o.info.isContext || o.info.hasDeadline) && !reflect.NewAt(o.info.typ, o.address).Elem().FieldByName("err").IsZero() {
				d.writeString("canceled")
			}
		case o.info.isDense:
			d.write(o.bytes())
		default:
			d.hashValue(o.address, o.info)
		}
	}
}

// writeReference writes the id of target, and reports whether target is unvisited.
func (d *digester) writeReference(target object) bool {
	if target.address == nil {
		d.writeInt(-1)
		return false
	}
	n, seen := d.objectIDs[target]
	d.writeInt(n)
	if !seen && target.size() > 0 && target.info.kinds&reachesMutable != 0 { // only these can be in a cycle
		if d.objectIDs == nil {
			d.objectIDs = map[object]int{}
		}
		d.objectIDs[target] = len(d.objectIDs) + 1
		d.remaining -= objectIDCost
	}
	return !seen
}

func (d *digester) hashPointer(target object) {
	if d.writeReference(target) {
		d.writeInt(target.count)
		d.stack = append(d.stack, target)
	}
}

func (d *digester) hashValue(address unsafe.Pointer, p *typeInfo) {
	switch p.class {
	case stringClass:
		d.writeString(*(*string)(address))
	case pointerClass:
		if to := loadPointer(address); to != nil && p.elem.size > 0 && !goruntime.IsOnHeap(to) {
			d.writeAddress(uintptr(to))
		}
		d.hashPointer(object{loadPointer(address), p.elem, 1})
	case sliceClass:
		slice := loadSlice(address)
		d.writeInt(slice.Cap)
		if d.includesCapacity && slice.Len < slice.Cap {
			d.writeInt(slice.Len)
			slice.Len = slice.Cap
		}
		d.hashPointer(object{slice.Data, p.elem, slice.Len})
	case arrayClass:
		d.stack = append(d.stack, object{address, p.elem, p.length})
	case structClass:
		for _, f := range p.fields {
			if !p.isInternalClosureField(f, address) {
				d.stack = append(d.stack, object{unsafe.Add(address, f.offset), f.info, 1})
			}
		}
	case mapClass:
		d.hashMap(object{loadPointer(address), p, 1})
	case syncMapClass:
		d.hashMap(object{address, p, 1})
	case interfaceClass:
		if t := p.getDynamicType(address); t == nil {
			d.writeString("")
		} else {
			d.writeString(symbol.Strip(t.String()))
			d.stack = append(d.stack, getTypeInfo(t).unbox(address))
			if t.Kind() == reflect.Pointer && p.typ == reflect.TypeFor[error]() {
				d.writeAddress(uintptr(loadPointer(unsafe.Add(address, wordSize))))
			}
		}
	case reflectClass:
		target, _ := getReflectTarget(address)
		d.hashPointer(target)
	case funcClass:
		d.hashClosure(loadPointer(address))
	case channelClass:
		d.hashChannel(object{address, p, 1})
	case unsafeClass:
		d.opaque = d.opaque || loadPointer(address) != nil
	case cacheClass:
		switch v := reflect.NewAt(p.typ, address).Interface().(type) {
		case *time.Location:
			if v != systemLocation { // its String method may read a file, which Pause forbids
				_, offset := time.Unix(0, 0).In(v).Zone() // two fixed zones can have one name
				d.writeString(v.String())
				d.writeInt(offset)
			}
		case reflect.Type:
			d.writeString(symbol.Strip(v.String()))
		}
	default:
		d.hashHandle(address, p)
	}
}

// hashHandle hashes a value of scalarClass that has a pointer: a unique.Handle by its target, and a
// weak.Pointer by its identity.
func (d *digester) hashHandle(address unsafe.Pointer, p *typeInfo) {
	switch getQualifiedName(p.typ) {
	case "unique.Handle":
		d.hashPointer(object{loadPointer(address), getTypeInfo(p.typ.Field(0).Type.Elem()), 1})
	default:
		d.writeAddress(uintptr(loadPointer(address)))
	}
}

func (d *digester) hashClosure(closure unsafe.Pointer) {
	if closure == nil {
		d.writeString("")
		return
	}
	d.writeString(getFuncName(closure))
	d.writeAddress(goruntime.GetClosureFunc(closure).Entry())
	if !goruntime.IsOnHeap(closure) {
		return
	}
	if state, ok := getCapturedState(closure); ok {
		d.hashPointer(state)
	} else if isCellClosure(closure) { // it holds the values that it has captured
		d.writeString(string(object{closure, byteInfo, int(goruntime.CountBytesToEnd(closure))}.bytes()[wordSize:]))
	} else {
		d.opaque = true
	}
}

func (d *digester) hashChannel(self object) {
	d.writeInt(self.getValue(0).Cap())
	d.opaque = d.opaque || self.getValue(0).Len() > 0
	header := loadPointer(self.address)
	d.writeAddress(uintptr(header))
	d.addresses = append(d.addresses, goruntime.GetChannelState(header)...)
}

func (d *digester) hashMap(m object) {
	if d.walker.concurrent.contains(m.start()) || (m.address != nil && (&mapCopy{live: m}).isBeingWritten()) {
		d.remaining = -1
	}
	if d.remaining < 0 || !d.writeReference(m) {
		return
	}
	t := &mapCopy{live: m}
	d.writeInt(t.countEntries())
	d.remaining -= int64(t.size())
	if d.isSortKey || d.remaining < 0 {
		return
	}
	t.copyEntries()
	for _, i := range d.sortEntries(t) {
		d.stack = append(d.stack, t.values.slice(i, i+1), t.keys.slice(i, i+1))
	}
}

// maxSortKeyBytes bounds the sort key of one map key or value, from which the whole graph may be
// reachable.
const maxSortKeyBytes = 1 << 16

// sortEntries returns the indexes of a map's entries, sorted by key content and then by value content.
func (d *digester) sortEntries(t *mapCopy) []int {
	var content bytes.Buffer
	keyEncoder := &digester{out: &content, walker: d.walker, isSortKey: true}
	encodeSortKey := func(array object, i int) []byte {
		content.Reset()
		clear(keyEncoder.objectIDs)
		keyEncoder.remaining = maxSortKeyBytes
		if array.info.kinds&reachesMutable == 0 {
			keyEncoder.remaining = d.remaining
		}
		if d.remaining >= 0 {
			keyEncoder.hashObject(array.slice(i, i+1))
		}
		d.remaining -= int64(content.Len())
		return bytes.Clone(content.Bytes())
	}
	indexes := make([]int, t.keys.count)
	sortKeys := make([][]byte, t.keys.count)
	for i := range indexes {
		indexes[i] = i
		sortKeys[i] = encodeSortKey(t.keys, i)
	}
	slices.SortFunc(indexes, func(a, b int) int {
		if order := bytes.Compare(sortKeys[a], sortKeys[b]); order != 0 {
			return order
		}
		return bytes.Compare(encodeSortKey(t.values, a), encodeSortKey(t.values, b))
	})
	return indexes
}
