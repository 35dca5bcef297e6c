package wire

// ServerHandlers is the name of libmodel.ServerHandlers.
const ServerHandlers = "net/http.Server"

// ProcessSaveRequest adds the state of the process to a snapshot. Restoring that snapshot also closes
// the resources that RestoreRequest.StopGroups opened, unless RestoreRequest.Keep reaches them.
type ProcessSaveRequest struct {
	// Packages are the import paths of the packages whose state the code can write.
	Packages []string
	// DirectWrites is the subset of Packages that it writes other than through the imports of a non-standard package.
	DirectWrites []string
	// LibrarySettings are the standard packages whose setters a function of a non-standard package refers to.
	LibrarySettings []string
	// StoredValues are the standard packages whose stored values the code can write, or ServerHandlers.
	StoredValues []string
	// IncludesAllStandard saves the state of the whole standard library, whatever Packages lists.
	IncludesAllStandard bool
	// IsExact is true if the code writes no state other than Packages, not even through a pointer.
	IsExact bool
}
