package wire

// The operations of the profiler. At most one profile is in progress.
const (
	// StartProfile starts profiling the whole worker.
	StartProfile Op[ProfileKind, None] = "start profile"
	// StopProfile ends the profile in progress.
	StopProfile Op[None, Profile] = "stop profile"
	// ResolveAddresses returns the frames at each code address of a profile, innermost first.
	ResolveAddresses Op[[]uint64, [][]Frame] = "resolve addresses"
)

// ProfileKind is CPUProfile, or the name of a profile of package runtime/pprof.
type ProfileKind string

// The kinds of profile.
const (
	CPUProfile   ProfileKind = "cpu"
	HeapProfile  ProfileKind = "heap"
	BlockProfile ProfileKind = "block"
	MutexProfile ProfileKind = "mutex"
)

// Profile holds profiles in pprof's format. The samples between StartProfile and StopProfile are
// Final minus Baseline. Baseline is empty for a CPUProfile, the only kind that is not cumulative.
type Profile struct{ Baseline, Final []byte }
