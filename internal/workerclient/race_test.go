package workerclient

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/wire"
)

const sampleRaceReport = `==================
WARNING: DATA RACE
Read at 0x00c00011e098 by goroutine 32:
  main.(*Counter).Add()
      /a directory/counter.go:19 +0x4a

Previous write at 0x00c00011e098 by main goroutine:
  [failed to restore the stack]

Goroutine 32 (running) created at:
  main.run()
      C:/run.go:7 +0x72
==================
`

func TestRaceLogReturnsEachCompleteReportOnce(t *testing.T) {
	log := raceLog{path: filepath.Join(t.TempDir(), "race.1")}
	content := ""
	appendAndTake := func(text string) []RaceReport {
		content += text
		require.NoError(t, os.WriteFile(log.path, []byte(content), 0o600))
		reports, err := log.takeReports()
		require.NoError(t, err)
		return reports
	}
	expected := []RaceReport{{
		{"Read by goroutine 32", []wire.Frame{{Function: "main.(*Counter).Add", File: "/a directory/counter.go", Line: 19}}},
		{"Previous write by main goroutine", nil},
		{"Goroutine 32 created", []wire.Frame{{Function: "main.run", File: "C:/run.go", Line: 7}}},
	}}
	middle := len(sampleRaceReport) / 2
	assert.Equal(t, expected, appendAndTake(sampleRaceReport+sampleRaceReport[:middle]))
	assert.Equal(t, expected, appendAndTake(sampleRaceReport[middle:]))
	assert.Empty(t, appendAndTake(""))

	// The reports beyond the limit must not be attributed to a later test.
	assert.NotEmpty(t, appendAndTake(strings.Repeat(sampleRaceReport, 2*maxRaceLogBytes/len(sampleRaceReport))))
	assert.Equal(t, expected, appendAndTake(sampleRaceReport))
}
