package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gotestcell/internal/wire"
)

const profileUsage = "[cpu|heap|block|mutex] [-o FILE]"

var profileKinds = []string{string(wire.CPUProfile), string(wire.HeapProfile), string(wire.BlockProfile), string(wire.MutexProfile)}

func profileCell(ctx context.Context, c *Call) error {
	if c.Tests == nil { // a replay runs only the body, so it keeps the output file
		return nil
	}
	kind, outputPath, err := parseProfileArgs(c.Words())
	if err == nil && outputPath != "" {
		outputPath, err = resolveProfilePath(ctx, c, outputPath)
	}
	if err == nil {
		err = c.Session.StartProfile(ctx, kind)
	}
	if err != nil {
		return fmt.Errorf("%%%%profile: %w", err)
	}
	c.Host.Defer(func(ctx context.Context, cellErr error) error {
		return cmp.Or(cellErr, finishProfile(ctx, c, outputPath, cellErr != nil))
	})
	return nil
}

// parseProfileArgs returns an empty outputPath if words has no -o.
func parseProfileArgs(words []string) (kind wire.ProfileKind, outputPath string, err error) {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-o" && outputPath == "":
			i++
			if i == len(words) || words[i] == "" {
				return "", "", errors.New("-o requires a file name")
			}
			outputPath = words[i]
		case kind == "" && slices.Contains(profileKinds, word):
			kind = wire.ProfileKind(word)
		default:
			return "", "", fmt.Errorf("unexpected argument %q; expected %s", word, profileUsage)
		}
	}
	return cmp.Or(kind, wire.CPUProfile), outputPath, nil
}

// resolveProfilePath returns the absolute form of path. It rejects a path that cannot be a file
// before the cell runs, which may take long.
func resolveProfilePath(ctx context.Context, c *Call, path string) (string, error) {
	path, err := ResolvePath(ctx, c.Session, path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("-o %s is a directory; expected a file name", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return "", fmt.Errorf("-o %s: %w", path, err)
	}
	return path, nil
}

// finishProfile shows the profile, and writes it to outputPath unless that is empty. If the cell
// failed without a sample in user code, as after a compile error, it does neither.
func finishProfile(ctx context.Context, c *Call, outputPath string, hasFailed bool) error {
	profile, err := c.Session.StopProfile(ctx)
	if err != nil || (hasFailed && !profile.HasUserCode()) {
		return err
	}
	bundle, err := profile.Render()
	if err != nil {
		return err
	}
	c.Session.Sink().Display(bundle)
	if outputPath == "" {
		return nil
	}
	return profile.WriteFile(outputPath)
}
