package snapshot

import (
	"io"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// An owner is a library struct from which a resource is reachable. Its unexported fields must stay
// consistent with the resource, so they are never restored. Its exported fields are configuration,
// such as http.Client.Timeout.

// isPublicField reports whether the field f of the struct type t can be restored on its own.
func isPublicField(t reflect.Type, f reflect.StructField) bool {
	isOffset := t == reflect.TypeFor[io.LimitedReader]() // N counts the bytes that were read
	if !f.IsExported() || isOffset {
		return false
	}
	typ := f.Type
	for typ.Kind() == reflect.Array {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || !hasPointers(typ) || typ == reflect.TypeFor[time.Time]() {
		return true
	}
	return !slices.ContainsFunc(slices.Collect(typ.Fields()), func(nested reflect.StructField) bool { return !isPublicField(typ, nested) })
}

// visitOwner visits the public fields of o, which was skipped for reason, if it is an owner.
func (w *walker) visitOwner(o object, reason SkipReason) {
	isOwner := o.info.isLibrary && len(o.info.publicFields) > 0 && reason != Locked && reason != ConcurrentlyWritten
	if !isOwner || !w.entersLibraryState || w.probing || w.entersOwners || w.visitedOwners[o] || isLocked(o) || w.concurrent.overlapsRange(o.start(), o.end()) {
		return
	}
	if w.visitedOwners == nil {
		w.visitedOwners = map[object]bool{}
	}
	w.visitedOwners[o] = true
	if w.onOwner != nil {
		w.onOwner(o)
	}
	for _, f := range o.info.publicFields {
		if f.info.hasPointers && w.shouldVisitField(o, f) {
			w.visitValue(unsafe.Add(o.address, f.offset), f.info)
		}
	}
}

// forEachChangedPublicField calls visit for the public fields of owner that Restore rewrites. If the
// other fields have changed, the library may have set the public ones too, as exec.Cmd.Start does. Only
// the scalar settings of a long-lived resource are then restored, and the handlers and hooks of package
// net/http, which never assigns them.
func (s *Snapshot) forEachChangedPublicField(owner region, visit func(region)) {
	if s.concurrent.overlapsRange(owner.start(), owner.end()) {
		return
	}
	hasPrivateChange := owner.hasPrivateChange()
	for _, f := range owner.info.publicFields {
		isHook := owner.info.typ.PkgPath() == "net/http" && (f.info.class == interfaceClass || f.info.class == funcClass)
		isSetting := owner.info.class == resourceClass && (!f.info.hasPointers || isHook)
		if r := owner.getField(f); (isSetting || !hasPrivateChange) && r.hasChanged() && !s.outputs.contains(r.start()) {
			visit(r)
		}
	}
}

func (r region) hasPrivateChange() bool {
	return slices.ContainsFunc(r.info.fields, func(f field) bool {
		return !slices.Contains(r.info.publicFields, f) && r.getField(f).hasChanged()
	})
}

// excludeUsedConfiguration excludes the maps and nested configuration of the resources whose unexported
// fields have changed, since a resource may initialize them lazily, as http.Transport does.
func (s *Snapshot) excludeUsedConfiguration() {
	var w concurrentWalker
	for _, owner := range s.owners {
		if owner.info.class != resourceClass || !owner.hasPrivateChange() {
			continue
		}
		for _, f := range owner.info.publicFields {
			isDelegate := f.info.class == interfaceClass || f.info.class == funcClass || (f.info.class == pointerClass && f.info.elem.class == resourceClass)
			if !isDelegate {
				w.scanObject(owner.getField(f).object)
			}
		}
	}
	w.walkRoots(nil)
	if used := w.finishWalk(); !used.isEmpty() {
		used.addSet(s.concurrent)
		s.concurrent = used
	}
}

func (s *Snapshot) saveIdleOwner(o object) { s.idleOwners = append(s.idleOwners, o) }

// findNewOwners returns the memory of the idleOwners that have acquired a resource since Save. It does
// not read the memory in used.
func (s *Snapshot) findNewOwners(used *addressSet) *addressSet {
	var w concurrentWalker
	checker := ownershipChecker{entersLibraryState: true, concurrent: used}
	for _, o := range s.idleOwners {
		if checker.findResource(o) != "" {
			w.pushObject(o)
		}
	}
	w.walkRoots(nil)
	return w.finishWalk()
}
