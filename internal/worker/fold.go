package worker

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
)

// A unit loads the address of a notebook variable, and the flag that a closure checks at entry, from global
// words. Each takes two loads that a program does not have, which can add a third to the time of a small function.
// The words rarely change, so the worker folds their values into the code of a new unit, and restores the loads
// before it writes one.

// globalWords writes those words. It is guarded by symbolTable.mu.
type globalWords struct {
	// foldedLoads has an entry for each word.
	foldedLoads map[unsafe.Pointer][]goruntime.FoldedLoad
	// outdatedFlags maps the id of a function literal's slot to the flag of each loaded version.
	outdatedFlags map[string]map[uint64]*uint64
	// measuredFlags is the set of the flags of measured copies that are zero.
	measuredFlags map[*uint64]bool
}

func newGlobalWords() globalWords {
	return globalWords{map[unsafe.Pointer][]goruntime.FoldedLoad{}, map[string]map[uint64]*uint64{}, map[*uint64]bool{}}
}

// unfoldWord prepares a write to word, and lets later units fold it.
func (g globalWords) unfoldWord(word unsafe.Pointer) {
	goruntime.RestoreLoads(g.foldedLoads[word])
	g.foldedLoads[word] = nil
}

func (g globalWords) setBinding(binding *unsafe.Pointer, address unsafe.Pointer) {
	if *binding != address {
		g.unfoldWord(unsafe.Pointer(binding))
		*binding = address
	}
}

// RegisterOutdatedFlag implements rt.Host.
func (t *symbolTable) RegisterOutdatedFlag(slotID string, version uint64, flag *uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outdatedFlags[slotID] == nil {
		t.outdatedFlags[slotID] = map[uint64]*uint64{}
	}
	if t.outdatedFlags[slotID][version] == nil {
		t.outdatedFlags[slotID][version] = flag
		t.unfoldWord(unsafe.Pointer(flag))
		t.updateOutdatedFlags(slotID)
	}
}

// RegisterMeasuredFlag implements rt.Host.
func (t *symbolTable) RegisterMeasuredFlag(flag *uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.measuredFlags[flag] {
		t.measuredFlags[flag] = true
		t.setFlag(flag, 0)
	}
}

// setMeasuredFlags follows a redefinition.
func (g globalWords) setMeasuredFlags() {
	for flag := range g.measuredFlags {
		g.setFlag(flag, 1)
	}
	clear(g.measuredFlags)
}

func (g globalWords) setFlag(flag *uint64, value uint64) {
	g.unfoldWord(unsafe.Pointer(flag))
	atomic.StoreUint64(flag, value)
}

// updateOutdatedFlags follows a change of the slot with slotID.
func (t *symbolTable) updateOutdatedFlags(slotID string) {
	slot := t.slots[slotID]
	for version, flag := range t.outdatedFlags[slotID] {
		value := uint64(1)
		if slot.Is(0) || slot.Is(version) {
			value = 0
		}
		if atomic.LoadUint64(flag) != value {
			t.setFlag(flag, value)
		}
	}
}

// foldUnit folds the loads of a unit that has registered its definitions, and whose code is not reachable yet.
func (t *symbolTable) foldUnit(unit goruntime.Module) {
	t.mu.Lock()
	defer t.mu.Unlock()
	canFold := func(pc uintptr, word unsafe.Pointer) bool {
		_, isTracked := t.foldedLoads[word]
		// A cell's statements run once, and its loops load the addresses in advance.
		return isTracked && symbol.Strip(runtime.FuncForPC(pc).Name()) != "main."+symbol.BodyName
	}
	for _, load := range goruntime.FoldLoads(unit, canFold) {
		t.foldedLoads[load.Word] = append(t.foldedLoads[load.Word], load)
	}
}
