package testhost

import (
	"fmt"
	"os"
	"time"

	"gotestcell/internal/worker/goruntime"
)

const (
	// maxRaceReports is the number of reports after which a test is stopped. The detector reports each
	// occurrence of a race, which would take minutes for one in a long loop.
	maxRaceReports   = 1000
	racePollInterval = 50 * time.Millisecond
)

// limitRaceReports stops the test when it exceeds maxRaceReports. initialCount is the number of reports
// before it started.
func (r *TestRun) limitRaceReports(initialCount int) {
	for goruntime.CountRaces()-initialCount <= maxRaceReports {
		select {
		case <-r.finished:
			return
		case <-r.Group.Done():
			return
		case <-time.After(racePollInterval):
		}
	}
	goruntime.BeginIgnoreAccesses() // the test may assign os.Stderr
	defer goruntime.EndIgnoreAccesses()
	fmt.Fprintf(os.Stderr, "The test was stopped after %d race reports.\n", maxRaceReports)
	r.Group.Stop()
}
