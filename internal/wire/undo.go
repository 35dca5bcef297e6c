package wire

// The operations of undo.
const (
	// Diff compares snapshots with the current state.
	Diff Op[DiffRequest, DiffReply] = "diff"
	// SaveInverse saves the memory that restoring a snapshot would overwrite, and returns its size in bytes.
	SaveInverse Op[InverseRequest, int64] = "save inverse"
)

// DiffRequest lists the snapshots to compare.
type DiffRequest struct {
	Snapshots []SnapshotID
	// Limit is the value of DiffReply.ReplacedBytes above which measuring stops.
	Limit int64
	// Background has an entry for each task group that can have goroutines.
	Background []GroupAccess
}

// DiffReply describes the changes since some snapshots.
type DiffReply struct {
	// Changed are the names of the variables and the parts of the process state that differ.
	Changed []string
	// ReplacedBytes is the size of the replaced values that the snapshots keep alive.
	ReplacedBytes int64
}

// InverseRequest stores the inverse of the snapshot Source as the snapshot ID.
type InverseRequest struct {
	ID, Source SnapshotID
	// Background has an entry for each task group that can have goroutines.
	Background []GroupAccess
}
