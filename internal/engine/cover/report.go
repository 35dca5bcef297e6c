package cover

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Report is the coverage of one run.
type Report struct {
	Files []*File
	// Warnings name the -coverpkg patterns that match no package.
	Warnings []string
}

const indentation = "    "

// Format returns a line with the total, and an indented line for each cell, package and Go file. Unless
// isVerbose is true, it omits the cells and files that are fully covered.
func (r *Report) Format(isVerbose bool) string {
	if len(r.Files) == 0 {
		return "coverage: [no statements]"
	}
	text := fmt.Sprintf("coverage: %.1f%% of statements", computePercent(r.Files...))
	previousPackage := ""
	for _, file := range r.Files {
		prefix := "\n" + indentation + file.Name
		if file.Package != previousPackage {
			previousPackage = file.Package
			packageFiles := slices.DeleteFunc(slices.Clone(r.Files), func(other *File) bool { return other.Package != file.Package })
			text += fmt.Sprintf("\n%spackage %s: %.1f%%", indentation, file.Package, computePercent(packageFiles...))
		}
		if file.Package != "" {
			prefix = "\n" + indentation + indentation + strings.TrimPrefix(file.Name, file.Package+"/")
		}
		if uncovered := formatUncoveredLines(file.Blocks); uncovered != "" {
			text += fmt.Sprintf("%s: %.1f%%, not run: %s", prefix, computePercent(file), uncovered)
		} else if isVerbose {
			text += prefix + ": 100.0%"
		}
	}
	return text
}

// computePercent returns the percentage of the statements of files that ran, rounded to one decimal place.
func computePercent(files ...*File) float64 {
	coveredCount := 0
	statementCount := 0
	for _, file := range files {
		for _, block := range file.Blocks {
			statementCount++
			if block.Reached {
				coveredCount++
			}
		}
	}
	return math.RoundToEven(1000*float64(coveredCount)/float64(max(statementCount, 1))) / 10
}

// formatUncoveredLines formats the line ranges of consecutive uncovered blocks, as in "lines 3, 7-9".
func formatUncoveredLines(blocks []*Block) string {
	var spans []string
	for i := 0; i < len(blocks); i++ {
		if blocks[i].Reached {
			continue
		}
		first := blocks[i].Line
		for i+1 < len(blocks) && !blocks[i+1].Reached {
			i++
		}
		span := strconv.Itoa(first)
		if last := blocks[i].EndLine; last > first {
			span += "-" + strconv.Itoa(last)
		}
		if len(spans) == 0 || spans[len(spans)-1] != span {
			spans = append(spans, span)
		}
	}
	switch text := strings.Join(spans, ", "); {
	case text == "":
		return ""
	case strings.ContainsAny(text, ",-"):
		return "lines " + text
	default:
		return "line " + text
	}
}

// Summary is the JSON form of a Report.
type Summary struct {
	Percent  float64       `json:"percent"`
	Files    []FileSummary `json:"files"`
	Warnings []string      `json:"warnings,omitempty"`
}

// FileSummary is the JSON form of a File.
type FileSummary struct {
	Name           string  `json:"name"`
	CellID         string  `json:"cell_id,omitempty"`
	Package        string  `json:"package,omitempty"`
	StatementCount int     `json:"statements"`
	Percent        float64 `json:"percent"`
	// UncoveredLines are the lines of the statements that did not run, in order.
	UncoveredLines []Line `json:"uncovered_lines"`
}

// Line is a line of source. Its text lets a client detect a later edit.
type Line struct {
	Number int    `json:"line"`
	Text   string `json:"text"`
}

// Summarize returns nil if r is nil.
func (r *Report) Summarize() *Summary {
	if r == nil {
		return nil
	}
	summary := &Summary{Percent: computePercent(r.Files...), Files: []FileSummary{}, Warnings: r.Warnings}
	for _, file := range r.Files {
		lines := strings.Split(file.Text, "\n")
		uncovered := []Line{}
		nextLine := 1
		for _, block := range file.Blocks {
			for number := max(block.Line, nextLine); !block.Reached && number <= min(block.EndLine, len(lines)); number++ {
				uncovered = append(uncovered, Line{number, lines[number-1]})
				nextLine = number + 1
			}
		}
		summary.Files = append(summary.Files, FileSummary{
			Name: file.Name, CellID: file.CellID, Package: file.Package,
			StatementCount: len(file.Blocks), Percent: computePercent(file), UncoveredLines: uncovered,
		})
	}
	return summary
}

// MarshalJSON encodes the Summary of r.
func (r *Report) MarshalJSON() ([]byte, error) { return json.Marshal(r.Summarize()) }
