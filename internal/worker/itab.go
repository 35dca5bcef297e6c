package worker

import (
	"cmp"
	"errors"
	"reflect"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
)

// An interface call reaches a method's forwarder, which looks up the current version on every call.
// That takes a third longer than a small method alone, so the itabs of each unit are patched to point
// directly to the current version.

// itabPatcher patches itab method entries. It has no lock: only one unit is loaded at a time.
type itabPatcher struct {
	// slotByForwarder is keyed by a forwarder's code address, and bodies by symbol.
	slotByForwarder map[uintptr]string
	bodies          map[string]uintptr
	// current maps a slot to its symbol. entries maps it to its itab entries and their original
	// forwarders.
	current map[string]string
	entries map[string]map[*uintptr]uintptr
}

func newItabPatcher() itabPatcher {
	return itabPatcher{map[uintptr]string{}, map[string]uintptr{}, map[string]string{}, map[string]map[*uintptr]uintptr{}}
}

// RegisterMethods implements rt.Host.
func (t *symbolTable) RegisterMethods(methods []rt.Method) {
	for _, method := range methods {
		t.RegisterSlot(method.SlotID, method.Slot)
		t.RegisterFunc(method.Symbol, method.Body)
		t.slotByForwarder[reflect.ValueOf(method.PointerForwarder).Pointer()] = method.SlotID
		t.bodies[method.Symbol] = reflect.ValueOf(method.PointerBody).Pointer()
	}
}

// registerItabs records and patches the forwarder entries of itabs. Call it after the entry point of
// the unit that refers to them.
func (s itabPatcher) registerItabs(itabs []*goruntime.Itab) error {
	for _, t := range itabs {
		methods := t.GetMethods()
		for i, code := range methods {
			if slot, ok := s.slotByForwarder[goruntime.FollowTrampoline(code)]; ok {
				if s.entries[slot] == nil {
					s.entries[slot] = map[*uintptr]uintptr{}
				}
				s.entries[slot][&methods[i]] = code
				if err := s.patchSlot(slot, s.current[slot]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s itabPatcher) patchSlot(slot, symbol string) (err error) {
	s.current[slot] = symbol
	for entry, forwarder := range s.entries[slot] {
		if code := cmp.Or(s.bodies[symbol], forwarder); code != *entry {
			err = errors.Join(err, goruntime.WriteReadOnly(entry, code))
		}
	}
	return err
}
