package wire

// SampleVariables returns the digests of variables that code can write between cells. The reply is
// parallel to SampleRequest.Variables.
const SampleVariables Op[SampleRequest, []Sample] = "sample variables"

// SampleRequest is the request of SampleVariables.
type SampleRequest struct{ Variables []SampledVariable }

// SampledVariable is a variable, with the task groups that can write it.
type SampledVariable struct {
	Variable
	GroupIDs []int
	// NeedsDigest requests a digest even if none of the groups has run.
	NeedsDigest bool
}

// Sample is the state of a SampledVariable.
type Sample struct {
	// HasRun is true if one of the groups may have run since the previous request.
	HasRun bool
	// Digest is set only if HasRun or NeedsDigest is. It is empty if the variable is too large, or if
	// one of the groups has a goroutine that is not blocked.
	Digest string
}
