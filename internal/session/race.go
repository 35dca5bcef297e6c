package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

const (
	raceErrorName = "data race"
	// maxRaceReports is the number of distinct races that one error shows.
	maxRaceReports = 10
)

// A Race is a report of the race detector, formatted for display.
type Race struct {
	// Lines start with "DATA RACE".
	Lines []string
	// Source and Line are the innermost position in a cell or test file. Line is 0 if there is none.
	Source string
	Line   int
}

// IsRaceEnabled reports whether the worker is built with the race detector.
func (s *Session) IsRaceEnabled() bool { return s.options.Toolchain.Variant().Race }

// TakeRaces returns the races that the worker has detected since the last call. Those between the same two
// lines count as one.
func (s *Session) TakeRaces() ([]Race, error) {
	reports, err := s.Worker().TakeRaceReports()
	if err != nil {
		return nil, fmt.Errorf("reading the race detector's reports: %w", err)
	}
	var races []Race
	isShown := map[string]bool{}
	for _, report := range reports {
		var positions []string
		for _, access := range report[:min(len(report), 2)] {
			frame := s.findAccessFrame(access.Frames)
			positions = append(positions, fmt.Sprint(frame.File, ":", frame.Line))
		}
		slices.Sort(positions)
		key := strings.Join(positions, " ")
		if !isShown[key] && len(races) < maxRaceReports {
			isShown[key] = true
			races = append(races, s.formatRace(report))
		}
	}
	return races, nil
}

// findAccessFrame returns the innermost frame of user code, or else of a library.
func (s *Session) findAccessFrame(frames []wire.Frame) wire.Frame {
	frames = slices.DeleteFunc(slices.Clone(frames), isInternalFrame)
	if len(frames) == 0 {
		return wire.Frame{}
	}
	return frames[max(slices.IndexFunc(frames, s.isUserFrame), 0)]
}

func (s *Session) formatRace(report workerclient.RaceReport) Race {
	var race Race
	for i, stack := range report {
		isAccess := i < 2
		traceback := s.FormatTraceback(stack.Frames)
		if len(traceback) == 0 && isAccess { // a library accessed the memory on a goroutine of its own
			traceback = s.formatFrames(slices.DeleteFunc(slices.Clone(stack.Frames), isInternalFrame))
		}
		if len(traceback) > 0 || isAccess {
			race.Lines = append(append(race.Lines, stack.Title), traceback...)
		}
		for _, frame := range stack.Frames {
			if _, isInCell := s.GetSourceLine(frame.File, frame.Line); isInCell && race.Line == 0 {
				race.Source = s.Demangle(frame.File)
				race.Line = frame.Line
			}
		}
	}
	race.Lines[0] = "DATA RACE: " + race.Lines[0]
	return race
}

// addRaces returns the error of a cell whose statements ended with err, with the result of TakeRaces.
func (s *Session) addRaces(err error) error {
	races, readErr := s.TakeRaces()
	if len(races) == 0 {
		return cmp.Or(err, readErr)
	}
	var lines []string
	for _, race := range races {
		lines = append(lines, race.Lines...)
	}
	if err == nil {
		return &output.Error{Name: raceErrorName, Value: lines[0], Traceback: lines}
	}
	if cellErr, isFormatted := errors.AsType[*output.Error](err); isFormatted {
		cellErr.Traceback = append(cellErr.Traceback, lines...)
	} else {
		s.router.Stream(output.Stderr, strings.Join(lines, "\n")+"\n")
	}
	return err
}
