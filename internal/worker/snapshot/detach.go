package snapshot

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"unsafe"
)

// Detach preserves the current values of variables across the next Restore. Each output is a pointer
// to a variable. Memory reachable from an output is copied if Restore would change it or anything
// reachable from it; other memory keeps its identity. Aliases among the outputs are preserved.
// Channels, closures, resources and the entries of a sync.Map are never copied.
func (s *Snapshot) Detach(outputs ...reflect.Value) {
	var g outputGraph
	for _, output := range outputs {
		variable := Root{Pointer: output}.toObject()
		s.excluded.addRange(variable.start(), variable.end())
		s.outputs.addRange(variable.start(), variable.end())
		g.outputs.addRange(variable.start(), variable.end())
		if variable.info.hasPointers {
			g.variables = append(g.variables, variable)
		}
	}
	if len(g.variables) == 0 {
		return
	}
	if changed := s.findChanges(); !changed.isEmpty() {
		g.collectBlocks(s.concurrent)
		g.mergeBlocks()
		g.copyAffected(changed)
		g.rewritePointers()
	}
}

// outputGraph is the graph of the memory reachable from the outputs.
type outputGraph struct {
	variables []object
	outputs   addressSet
	blocks    []block
	edges     []pointerEdge
	maps      map[unsafe.Pointer]*mapCopy
}

// block is memory that must be copied in one piece, as slices and pointers into it overlap.
type block struct {
	object
	predecessors []int // the blocks that point into it
	copyAddress  unsafe.Pointer
}

type pointerEdge struct{ word, target unsafe.Pointer }

func (g *outputGraph) collectBlocks(concurrent *addressSet) {
	g.maps = map[unsafe.Pointer]*mapCopy{}
	w := newWalker(concurrent)
	w.onConstant = func(object) {} // a string may alias the buffer of a strings.Builder
	w.onPointer = func(word unsafe.Pointer, to object) {
		if !g.outputs.contains(to.start()) {
			g.edges = append(g.edges, pointerEdge{word, to.address})
			g.blocks = append(g.blocks, block{object: to})
		}
	}
	w.onMap = func(t *mapCopy) {
		if t.asSyncMap() == nil {
			g.maps[t.live.address] = t
		}
	}
	for _, variable := range g.variables {
		w.walk(variable)
	}
	for _, t := range g.maps {
		for _, array := range t.listPointerArrays() {
			g.blocks = append(g.blocks, block{object: array})
		}
	}
}

// listPointerArrays returns the key and value arrays that are non-empty and can contain pointers.
func (t *mapCopy) listPointerArrays() []object {
	return slices.DeleteFunc([]object{t.keys, t.values}, func(o object) bool { return o.count == 0 || !o.info.hasPointers })
}

// mergeBlocks sorts the blocks and merges those that overlap. Overlapping blocks are nested, or are
// parts of one array.
func (g *outputGraph) mergeBlocks() {
	slices.SortFunc(g.blocks, func(a, b block) int {
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(b.size(), a.size()))
	})
	merged := g.blocks[:0]
	for _, b := range g.blocks {
		if len(merged) == 0 || b.start() >= merged[len(merged)-1].end() {
			merged = append(merged, b)
		} else if last := &merged[len(merged)-1]; b.end() > last.end() {
			element := last.info
			for element.class == arrayClass {
				element = element.elem
			}
			if !element.hasPointers && (b.end()-last.start())%element.size != 0 {
				element = byteInfo // package unsafe has given the array two types
			}
			last.info = element
			last.count = int((b.end() - last.start()) / element.size)
		}
	}
	g.blocks = merged
}

// findBlock returns the index of the block that holds the address, or -1.
func (g *outputGraph) findBlock(address unsafe.Pointer) int {
	i := sort.Search(len(g.blocks), func(i int) bool { return g.blocks[i].end() > uintptr(address) })
	if i == len(g.blocks) || g.blocks[i].start() > uintptr(address) {
		return -1
	}
	return i
}

// copyAffected copies the blocks that have changed, and those from which a changed block is reachable.
func (g *outputGraph) copyAffected(changed *addressSet) {
	addEdge := func(source, target unsafe.Pointer) {
		if from := g.findBlock(source); from >= 0 {
			to := &g.blocks[g.findBlock(target)]
			to.predecessors = append(to.predecessors, from)
		}
	}
	for _, l := range g.edges {
		addEdge(l.word, l.target)
	}
	for _, t := range g.maps {
		for _, array := range t.listPointerArrays() {
			addEdge(t.live.address, array.address)
		}
	}
	var pending []int
	for i, b := range g.blocks {
		if changed.overlapsRange(b.start(), b.end()) {
			pending = append(pending, i)
		}
	}
	for len(pending) > 0 {
		b := &g.blocks[pending[len(pending)-1]]
		pending = pending[:len(pending)-1]
		if b.copyAddress != nil {
			continue
		}
		if t := g.maps[b.address]; t != nil {
			t.copyEntries()
			b.copyAddress = reflect.MakeMapWithSize(t.live.info.typ, t.keys.count).UnsafePointer()
		} else {
			b.copyAddress = cloneObject(b.object).address
		}
		pending = append(pending, b.predecessors...)
	}
}

// translateAddress returns the address in a copy that corresponds to address, or nil if there is no
// copy.
func (g *outputGraph) translateAddress(address unsafe.Pointer) unsafe.Pointer {
	if i := g.findBlock(address); i >= 0 && g.blocks[i].copyAddress != nil {
		return unsafe.Add(g.blocks[i].copyAddress, uintptr(address)-g.blocks[i].start())
	}
	return nil
}

// rewritePointers redirects the pointers in the outputs and copies to the copies. Maps are filled
// last, when their keys are final.
func (g *outputGraph) rewritePointers() {
	for _, l := range g.edges {
		target := g.translateAddress(l.target)
		if target == nil {
			continue
		}
		if g.outputs.contains(uintptr(l.word)) {
			*(*unsafe.Pointer)(l.word) = target
		}
		if word := g.translateAddress(l.word); word != nil {
			*(*unsafe.Pointer)(word) = target
		}
	}
	for _, t := range g.maps {
		t.live.address = g.translateAddress(t.live.address)
		if t.live.address != nil {
			t.keys.address = cmp.Or(g.translateAddress(t.keys.address), t.keys.address)
			t.values.address = cmp.Or(g.translateAddress(t.values.address), t.values.address)
			t.restoreEntries()
		}
	}
}
