package wire

// The operations of transactions.
const (
	// Save takes a snapshot. The worker holds it until a RestoreRequest releases it.
	Save Op[SaveRequest, SaveReply] = "save"
	// Restore stops task groups, and then restores and releases snapshots.
	Restore Op[RestoreRequest, RestoreReply] = "restore"
	// WaitForRestores blocks until every deferred Restore has finished.
	WaitForRestores Op[None, None] = "wait for restores"
)

// A SnapshotID identifies a snapshot. The kernel allocates ids and never reuses one, so an id from
// a worker that has exited is unknown to its successor.
type SnapshotID uint64

// SaveRequest lists the variables to save. The worker skips those that it does not have.
type SaveRequest struct {
	ID SnapshotID
	// Limit is the maximum size in bytes. If it is 0, the maximum is the available memory.
	Limit int64
	// Deep variables are saved with all memory reachable from them, and Shallow ones without it.
	Deep, Shallow []Variable
	// Paths, if not empty, are all that the code writes in Deep and Shallow. The worker saves only the
	// memory that they denote, if the code cannot change which memory that is.
	Paths []WritePath
	// Watched are those of Deep whose resources the code can use. RestoreReply.UnchangedIDs reports on them.
	Watched []Variable
	// Concurrent are variables that are not saved, because goroutines of no task group access them.
	Concurrent []Variable
	// Process, if not nil, adds the state of the process.
	Process *ProcessSaveRequest
	// Background has an entry for each task group outside the transaction.
	Background []GroupAccess
	// CanRefine lets the worker call FindUnused before it replies.
	CanRefine bool
}

// A WritePath is the access path of an assignment's target. Without Steps, it denotes Root itself.
type WritePath struct {
	Root  Variable
	Steps []PathStep
}

// A PathStep selects a field, indexes an array, slice or map, or else dereferences a pointer.
type PathStep struct {
	Field   string
	IsIndex bool
	// Integer, Text or Variable is the index. All are nil if it is unknown.
	Integer  *int64
	Text     *string
	Variable *Variable
}

// GroupAccess lists the variables that the goroutines of one task group can access.
type GroupAccess struct {
	GroupID int
	// Exclusive are those that they write, or whose maps they read. Read are the others.
	Exclusive, Read []Variable
	// Packages is the package state that they may write, as libmodel.State values.
	Packages []string
	// StandardWrites is the subset that belongs to the standard library, and that they write other than
	// through a non-standard package.
	StandardWrites []string
	// StoredValues is as in ProcessSaveRequest.
	StoredValues []string
	// OtherOrigins identify the group's goroutines that this entry does not describe, by the file:line of
	// their go statement or by LibraryOrigin. A group can have several entries.
	OtherOrigins []string
}

// LibraryOrigin is the origin of a goroutine that a library has started.
const LibraryOrigin = "library"

// SaveReply has exactly one of its fields set.
type SaveReply struct {
	Variables []SavedVariable
	// TooLarge is the error message if the snapshot does not fit in memory. Nothing is then saved.
	TooLarge string
}

// SavedVariable describes the part of a snapshot that belongs to one variable.
type SavedVariable struct {
	Name, ID string
	Bytes    int64
	// SkipReasons explains why parts will not be restored. Each is a predicate whose subject is Name.
	SkipReasons []string
}

// The skip reasons that the kernel distinguishes.
const (
	// ConcurrentlyWritten applies to memory that a goroutine from outside the transaction uses.
	ConcurrentlyWritten = "can be written by a running goroutine"
	HoldsResource       = "holds a file, connection or other resource"
	HoldsDatabase       = "holds a database"
	HoldsChannel        = "holds a library's channel"
)

// RestoreRequest ends a transaction. The worker applies the fields in order.
type RestoreRequest struct {
	// StopGroups are the ids of the task groups to stop.
	StopGroups []int
	// Background has an entry for each task group outside the transaction.
	Background []GroupAccess
	// Keep are the variables that keep their current values.
	Keep []Variable
	// CanRefine lets the worker call FindUnused before it replies.
	CanRefine bool
	// ListChanged requests RestoreReply.Changed.
	ListChanged bool
	// Restore lists the snapshots to restore, oldest first. They are applied in reverse order.
	Restore []SnapshotID
	// Release lists the snapshots to free. One that is not listed can be restored again.
	Release []SnapshotID
}

// RestoreReply is the result of Restore.
type RestoreReply struct {
	// Changed are the sorted names of the variables that differed from the snapshots.
	Changed []string
	// Conflicts are the variables that have changed, but were not restored because a goroutine from
	// outside the transaction may have used them, and the descriptors and mappings that were not restored.
	Conflicts []SavedVariable
	// UnchangedIDs are the ids of the Watched variables whose files, servers and databases are known to be as they were.
	// They include CleanupStopID if the worker reverts those calls.
	UnchangedIDs []string
	// Deferred is true if a stopped goroutine is still computing inside a library call. The
	// snapshots are then restored when that call returns.
	Deferred bool
}

// CleanupStopID is the name of the libmodel.State that represents the calls of runtime.Cleanup.Stop.
const CleanupStopID = "runtime.Cleanup.Stop()"
