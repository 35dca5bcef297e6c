package workerclient

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/wire"
)

// A RaceReport is one report of the race detector: the two conflicting accesses, and then the creation of
// their goroutines.
type RaceReport []RaceStack

// RaceStack is one section of a RaceReport.
type RaceStack struct {
	// Title is as in "Previous write by goroutine 7".
	Title string
	// Frames are innermost first.
	Frames []wire.Frame
}

// maxRaceLogBytes is the size above which new reports are skipped. A race in a loop is reported many times.
const maxRaceLogBytes = 4 << 20

// raceLog is the position in the file to which a race-built worker appends its reports.
type raceLog struct {
	mu     sync.Mutex
	path   string // empty if the worker is not race-built
	offset int64  // guarded by mu
}

func getRaceLogPath(dir string, pid int) string {
	return filepath.Join(dir, wire.RaceLogName+"."+strconv.Itoa(pid))
}

// TakeRaceReports returns the reports that the worker has written since the last call. The worker may have
// exited.
func (c *Client) TakeRaceReports() ([]RaceReport, error) {
	if !c.HasStarted() || c.raceLog.path == "" {
		return nil, nil
	}
	return c.raceLog.takeReports()
}

func (l *raceLog) takeReports() ([]RaceReport, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(l.path)
	if os.IsNotExist(err) { // the first report creates it
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.NewSectionReader(file, l.offset, maxRaceLogBytes))
	if err != nil {
		return nil, err
	}
	reports, parsedBytes := parseRaceReports(string(data))
	l.offset += int64(parsedBytes)
	if len(data) == maxRaceLogBytes {
		l.offset, err = file.Seek(0, io.SeekEnd)
	}
	return reports, err
}

const (
	raceReportStart = "WARNING: DATA RACE\n"
	raceReportEnd   = "\n==================\n"
)

var (
	raceFramePattern = regexp.MustCompile(`(?m)^  (.*)\(\)\n +(.*):(\d+) \+0x`)
	// raceTitleDetails matches the address of an access, the state of a goroutine, and the end of a title.
	raceTitleDetails = regexp.MustCompile(` at 0x[0-9a-f]+| \((running|finished)\)|( at)?:$`)
)

// parseRaceReports returns the complete reports in text, and the offset of the end of the last one.
func parseRaceReports(text string) (reports []RaceReport, parsedBytes int) {
	for {
		_, body, _ := strings.Cut(text[parsedBytes:], raceReportStart)
		body, rest, isComplete := strings.Cut(body, raceReportEnd)
		if !isComplete {
			return reports, parsedBytes
		}
		var report RaceReport
		for section := range strings.SplitSeq(body, "\n\n") {
			title, _, _ := strings.Cut(section, "\n")
			stack := RaceStack{Title: raceTitleDetails.ReplaceAllString(title, "")}
			for _, match := range raceFramePattern.FindAllStringSubmatch(section, -1) {
				line, _ := strconv.Atoi(match[3]) // it has only digits
				stack.Frames = append(stack.Frames, wire.Frame{Function: match[1], File: match[2], Line: line})
			}
			report = append(report, stack)
		}
		reports = append(reports, report)
		parsedBytes = len(text) - len(rest)
	}
}
