package worker

import (
	"reflect"
	"sync"
	"time"

	"gotestcell/internal/worker/procstate"
)

// Snapshots skip each time.Location, since every time.Time points to one and package time never changes
// them. One that the user's code assigns, as in *zone = *other, becomes part of the process state.

// zoneCopies maps each such *time.Location to its latest copy. An unchanged zone keeps its copy, so that
// the entries of two states can be compared by address.
var zoneCopies sync.Map

// addZone must precede an assignment to *zone. An older process state restores the value that it has now.
func addZone(zone *time.Location) {
	if _, isKnown := zoneCopies.Load(zone); isKnown || zone == nil {
		return
	}
	_ = zone.String() // the first use of time.Local initializes it
	defer procstate.KeepChanges()()
	zoneCopies.Store(zone, new(*zone))
}

func loadZones() (entries procstate.Entries) {
	entries = procstate.Entries{}
	for zone, copied := range zoneCopies.Range {
		if !reflect.DeepEqual(zone, copied) {
			copied = new(*zone.(*time.Location))
			zoneCopies.Store(zone, copied)
		}
		entries[zone] = copied
	}
	return entries
}

func storeZones(entries procstate.Entries) {
	for zone, copied := range entries {
		*zone.(*time.Location) = *copied.(*time.Location)
		zoneCopies.Store(zone, copied)
	}
}
