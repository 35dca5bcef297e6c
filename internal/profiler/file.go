package profiler

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/pprof/profile"
)

// WriteFile writes the profile in pprof's format to path, which must be absolute. It writes the
// source of each profiled cell to the directory path + ".src", where go tool pprof -list reads it.
func (p *Profile) WriteFile(path string) error {
	sources := sourceWriter{directory: path + ".src", textsByPath: map[string]string{}}
	// The mapping marks the profile as symbolized, so that pprof does not search for a binary.
	mapping := &profile.Mapping{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}
	result := p.header.Copy()
	result.Mapping = []*profile.Mapping{mapping}
	locations := map[*Frame]*profile.Location{}
	for _, s := range p.samples {
		stack := make([]*profile.Location, len(s.stack))
		for i, frame := range s.stack {
			if locations[frame] == nil {
				id := uint64(len(locations) + 1)
				function := &profile.Function{ID: id, Name: frame.Function, Filename: sources.assignPath(frame)}
				locations[frame] = &profile.Location{ID: id, Mapping: mapping, Line: []profile.Line{{Function: function, Line: int64(frame.Line)}}}
				result.Function = append(result.Function, function)
				result.Location = append(result.Location, locations[frame])
			}
			stack[len(stack)-1-i] = locations[frame]
		}
		result.Sample = append(result.Sample, &profile.Sample{Location: stack, Value: s.values})
	}

	var data bytes.Buffer
	if err := result.Compact().Write(&data); err != nil { // Compact merges equal functions
		return err
	}
	if err := os.WriteFile(path, data.Bytes(), 0o666); err != nil {
		return err
	}
	return sources.writeFiles()
}

// sourceWriter stores the source of cells as files. Their names have no .go extension, so that the
// go command ignores them.
type sourceWriter struct {
	directory   string
	textsByPath map[string]string
}

// assignPath returns the path of the source file of frame.
func (w sourceWriter) assignPath(frame *Frame) string {
	if frame.Origin != Cell {
		return frame.File
	}
	base := filepath.Join(w.directory, filepath.Base(frame.File))
	path := base
	for n := 2; w.textsByPath[path] != "" && w.textsByPath[path] != frame.Source; n++ {
		path = fmt.Sprintf("%s-%d", base, n) // another source has the same label
	}
	w.textsByPath[path] = frame.Source
	return path
}

func (w sourceWriter) writeFiles() error {
	for path, text := range w.textsByPath {
		if err := os.MkdirAll(w.directory, 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
