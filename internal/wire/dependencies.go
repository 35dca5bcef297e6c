package wire

import "time"

// The operations of dependency tracking.
const (
	// CollectReads returns the files and environment variables that notebook code has accessed since
	// the previous call. The request is the last Observation.EnvironHash that the kernel received.
	CollectReads Op[string, Observation] = "collect reads"
	// FingerprintVariables returns the digests and aliases of variables, for change detection.
	FingerprintVariables Op[FingerprintRequest, []VariableFingerprint] = "fingerprint variables"
	// DigestPackage returns one digest of all variables of a local package. It is empty if they are too
	// large, are being written, or hold state that no digest covers.
	DigestPackage Op[PackageDigestRequest, string] = "digest package"
	// DigestLibraries returns a digest of the variables of each plugin that holds imported packages, in the
	// order of loading. It returns none if they are too large.
	DigestLibraries Op[None, []uint64] = "digest libraries"
)

// WholeEnvironment is in Observation.Env if all variables were read. The name of a real environment
// variable cannot start with "=".
const WholeEnvironment = "="

// PackageDigestRequest identifies a package, and the task groups that can write its variables.
type PackageDigestRequest struct {
	ImportPath string
	GroupIDs   []int
}

// Observation lists the external accesses of notebook code, and the worker's working directory and
// environment.
type Observation struct {
	Files  []FileRead
	Writes []FileWrite
	Env    []string
	Dir    string
	// Environ is omitted if EnvironHash equals the hash in the request.
	Environ     []string
	EnvironHash string
	// LateFailures are those since the previous observation.
	LateFailures []LateFailure
}

// FileRead is an access to a file or directory.
type FileRead struct {
	Path string
	// Opened is true if the content was read, not only the metadata.
	Opened bool
	// IsLink is true if only the target of a symbolic link was read.
	IsLink bool
	// IsMissingArgument is true if a child process got the name of the file, which does not exist.
	IsMissingArgument bool
	// At is the time of the first read. It is zero if the same code may also have written the file.
	At time.Time
}

// FingerprintRequest lists the variables to fingerprint before or after code that may change them.
type FingerprintRequest struct {
	Variables []Variable
	// DirectCount is the number of leading Variables that the code refers to. The others can change
	// only if they share memory with an element of Written.
	DirectCount         int
	Written, Concurrent []Variable
	// NeedsDigest, if not nil, replaces DirectCount and Written. It is parallel to Variables.
	NeedsDigest []bool
	// IncludesCapacity extends the digest of each slice to its capacity.
	IncludesCapacity bool
	// MaxBytes, if positive, requests only the digest of each variable, within an equal share of MaxBytes.
	MaxBytes int64
}

// VariableFingerprint describes the value of one variable.
type VariableFingerprint struct {
	// Unreachable is true if the code cannot reach the variable. The other fields are then zero.
	Unreachable bool
	// Digest is empty if the variable is too large to compare.
	Digest string
	// Opaque is true if the variable holds state, such as a channel's, that no digest or snapshot
	// covers.
	Opaque bool
	// Aliases are the indexes of the other Variables with which it shares memory.
	Aliases []int
}
