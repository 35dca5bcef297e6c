package wire

// FindUnused is called by the worker, during a Save or a Restore whose request has CanRefine.
const FindUnused Op[RegionActivity, UnusedVariables] = "find unused"

// RegionActivity describes what the goroutines outside a transaction have executed since its first snapshot.
// See package region.
type RegionActivity struct {
	// UnenteredRegions are the ids of the regions that none of them has entered.
	UnenteredRegions []uint32
	// CallSites has an entry for each task group to analyze, by id. It has the notebook's frames, at the
	// snapshot, of the goroutines that have run since.
	CallSites map[int][]CallSite
}

// A CallSite is a frame of notebook code.
type CallSite struct {
	File string
	Line int
	// Callee is the function of the next frame.
	Callee string
}

// UnusedVariables lists the members of GroupAccess.Exclusive that a task group has at most read.
type UnusedVariables struct {
	ByGroupID map[int][]UnusedVariable
	// AssumedRegions are the UnenteredRegions on which that depends.
	AssumedRegions []uint32
}

// An UnusedVariable is a variable that is unused, except for the fields with the indexes WrittenFields. Those
// belong to the variable, or to its target if that is a pointer.
type UnusedVariable struct {
	Variable      Variable
	WrittenFields []int
}
