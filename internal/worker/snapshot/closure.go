package snapshot

import (
	"path"
	"reflect"
	"strings"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
)

// getCaptures returns the immutable capture list of a heap-allocated closure.
func getCaptures(closure unsafe.Pointer) (object, bool) {
	list, typ := rt.GetCaptures(goruntime.GetClosureData(closure))
	if list == nil {
		return object{}, false
	}
	return object{list, getTypeInfo(reflect.TypeOf(typ).Elem()), 1}, true
}

func getFuncName(closure unsafe.Pointer) string { return goruntime.GetClosureFunc(closure).Name() }

// isCellClosure reports whether closure is a func literal of a cell. If it has no capture list, it has
// no mutable state.
func isCellClosure(closure unsafe.Pointer) bool {
	fn := goruntime.GetClosureFunc(closure)
	file, _ := fn.FileLine(fn.Entry())
	return strings.HasPrefix(path.Base(file), symbol.CellFilePrefix) && !strings.HasSuffix(fn.Name(), "-fm")
}

// isInternalClosureField reports whether field f of the library struct at address holds a closure of a
// library. Such fields are common, and are skipped without a report.
func (p *typeInfo) isInternalClosureField(f field, address unsafe.Pointer) bool {
	return p.isLibrary && f.info.class == funcClass && isLibraryClosure(loadPointer(unsafe.Add(address, f.offset)))
}

func isLibraryClosure(closure unsafe.Pointer) bool {
	return goruntime.IsOnHeap(closure) && !strings.HasPrefix(getFuncName(closure), notebookPackage+".") && !isCellClosure(closure)
}

// getClosureState returns the captured state of the func value self, if this walk follows it.
func (w *walker) getClosureState(self object) (object, bool) {
	closure := loadPointer(self.address)
	if w.probing && w.onReference != nil { // a probe also sees the fields that shouldVisitField rejects
		w.onReference(self)
	}
	switch {
	case !goruntime.IsOnHeap(closure):
		return object{}, false
	case w.entersLibraryState:
		return getCapturedState(closure)
	}
	return getCaptures(closure)
}

func (w *walker) visitFunc(self object) {
	closure := loadPointer(self.address)
	if state, ok := w.getClosureState(self); ok {
		w.followPointer(nil, state, w.onConstant)
	} else if goruntime.IsOnHeap(closure) && !isCellClosure(closure) {
		w.skipObject(object{}, Closure)
	}
}
