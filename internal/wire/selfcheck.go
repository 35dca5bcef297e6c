package wire

// The worker's self-check is started as "gotestcell-worker --self-check [PLUGIN]". It prints one
// line to standard error before each check, so that a check that crashes the process is identified
// too, and it exits with a nonzero status at the first failure.
const (
	SelfCheckFlag   = "--self-check"
	SelfCheckPrefix = "self-check: "
)
