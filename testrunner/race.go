package testrunner

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/session"
)

var (
	// raceDetectedLine is the error of package testing for the test during which a race was detected.
	raceDetectedLine = regexp.MustCompile(`(?m)^.*: race detected during execution of test\n`)
	// raceOutsideLine is printed after a test that passed, if the process has had any race.
	raceOutsideLine = regexp.MustCompile(`(?m)^testing: race detected outside of test execution\n`)
)

// addRaces adds races to the first test that package testing has failed for one, or else to the top-level test.
func (t *transcript) addRaces(races []session.Race) {
	for _, testEntry := range t.entries {
		testEntry.text = raceOutsideLine.ReplaceAll(testEntry.text, nil)
	}
	if len(races) == 0 {
		return
	}
	failed := cmp.Or(t.root.findRacyEntry(), t.root)
	failed.text = raceDetectedLine.ReplaceAll(failed.text, nil)
	failed.errors = slices.DeleteFunc(failed.errors, raceDetectedLine.Match)
	failed.Message += formatRaces(races)
	for _, race := range races {
		if failed.Position.Line == 0 {
			failed.Position = Position{race.Source, race.Line}
		}
	}
}

func formatRaces(races []session.Race) string {
	var text strings.Builder
	for _, race := range races {
		text.WriteString(strings.Join(race.Lines, "\n") + "\n")
	}
	return text.String()
}

// findRacyEntry returns the first innermost entry whose output has raceDetectedLine, or nil.
func (e *entry) findRacyEntry() *entry {
	for _, subtest := range e.subtests {
		if found := subtest.findRacyEntry(); found != nil {
			return found
		}
	}
	if raceDetectedLine.Match(e.text) {
		return e
	}
	return nil
}
