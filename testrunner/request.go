package testrunner

import (
	"cmp"
	"fmt"

	"gotestcell/internal/engine/cover"
)

// ToolFlags are the flags of go test in a request over REST, MCP or the comm.
type ToolFlags struct {
	Count         int    `json:"count,omitempty" jsonschema:"run each test this many times"`
	Shuffle       string `json:"shuffle,omitempty" jsonschema:"on, or an integer seed, to run the tests of each cell in random order"`
	FailFast      bool   `json:"failfast,omitempty" jsonschema:"start no test after one has failed"`
	Cover         bool   `json:"cover,omitempty" jsonschema:"report the statement coverage of the cells and of the local packages that they import"`
	CoverPackages string `json:"coverpkg,omitempty" jsonschema:"cover the local packages that match, as with go test -coverpkg; implies cover"`
	Fuzz          string `json:"fuzz,omitempty" jsonschema:"generate inputs for the fuzz tests that match; a failing input is saved under testdata/fuzz"`
	FuzzTime      string `json:"fuzztime,omitempty" jsonschema:"the limit for each fuzz test, such as 30s or 1000x; the default is 10s"`
}

// ApplyTo adds the flags to selection, after its Timeout is set.
func (f ToolFlags) ApplyTo(selection *Selection) (err error) {
	if f.Count < 0 {
		return fmt.Errorf("invalid value %d for count: expected a positive integer", f.Count)
	}
	if err := selection.setShuffleSeed(cmp.Or(f.Shuffle, "off")); err != nil {
		return fmt.Errorf("invalid value %q for shuffle: %w", f.Shuffle, err)
	}
	selection.Count = f.Count
	selection.FailFast = f.FailFast
	selection.Cover = CoverOptions{Enabled: f.Cover, Packages: cover.ParsePatterns(f.CoverPackages)}
	selection.Fuzz, err = parseFuzzRequest(f.Fuzz, f.FuzzTime)
	selection.Fuzz.InputTimeout = selection.Timeout
	return err
}
