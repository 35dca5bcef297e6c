package magic

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

var variableReferencePattern = regexp.MustCompile(`\$\w+|\$\{\w+\}`)

// ResolvePath returns the absolute form of a path argument, in the worker's current environment.
func ResolvePath(ctx context.Context, s *session.Session, path string) (string, error) {
	environment, err := s.Configure(ctx, wire.Environment{})
	if err != nil {
		return "", err
	}
	return expandPath(environment, path)
}

// addLoadedFile records that the current cell runs the file at path, and returns the absolute form of path.
func (s *Simulation) addLoadedFile(path string) (string, error) {
	path, err := expandPath(wire.Environment{Dir: s.Environment.Dir, Env: slices.Concat(os.Environ(), s.Environment.Env)}, path)
	if err == nil {
		s.Cell.LoadedFiles = append(s.Cell.LoadedFiles, path)
	}
	return path, err
}

// expandPath expands each $NAME that is set, removes quotes, expands ~, and makes path absolute.
func expandPath(environment wire.Environment, path string) (string, error) {
	path = variableReferencePattern.ReplaceAllStringFunc(path, func(reference string) string {
		if value, ok := lookupEnv(environment.Env, strings.Trim(reference, "${}")); ok {
			return value
		}
		return reference
	})
	path, err := expandHome(cellsyntax.Unquote(path))
	if !filepath.IsAbs(path) {
		path = filepath.Join(environment.Dir, path)
	}
	return path, err
}

// lookupEnv returns the last value of name in a list of NAME=value entries.
func lookupEnv(entries []string, name string) (string, bool) {
	for _, entry := range slices.Backward(entries) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// expandHome replaces a leading ~ by the home directory.
func expandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, path[1:]), err
}
