package report

import (
	"io"

	"gotestcell/internal/engine/cover"
	"gotestcell/testrunner/service"
)

// formatCoverage returns the coverage suffix of a notebook's summary line, with the lines that follow it.
func (p *Printer) formatCoverage(r *service.Report) string {
	if r.Coverage == nil {
		return ""
	}
	return "\t" + r.Coverage.Format(p.format != Brief)
}

// WriteProfile writes the coverage of runs in the format that go tool cover reads.
func WriteProfile(w io.Writer, runs []NotebookRun) error {
	profile := cover.ProfileHeader
	for _, run := range runs {
		if run.Report == nil || run.Report.Coverage == nil {
			continue
		}
		lines, err := run.Report.Coverage.FormatProfile(run.Notebook)
		if err != nil {
			return err
		}
		profile += lines
	}
	_, err := io.WriteString(w, profile)
	return err
}
