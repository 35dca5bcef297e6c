package wire

// CollectCoverage returns the indexes of the statements that have run since the previous call, keyed
// by the file name of their cell.
const CollectCoverage Op[None, map[string][]int] = "collect coverage"
