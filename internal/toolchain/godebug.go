package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// parseGodebug returns the godebug settings of a go.mod or go.work file, by key. It reads the
// syntax tree because modfile.ParseLax omits them.
func parseGodebug(file *modfile.FileSyntax) map[string]string {
	settings := map[string]string{}
	addSetting := func(tokens []string) {
		if len(tokens) > 1 && tokens[0] == "godebug" {
			key, value, _ := strings.Cut(strings.Join(tokens[1:], " "), "=")
			settings[key] = value
		}
	}
	for _, statement := range file.Stmt {
		switch statement := statement.(type) {
		case *modfile.Line:
			addSetting(statement.Token)
		case *modfile.LineBlock:
			for _, line := range statement.Line {
				addSetting(slices.Concat(statement.Token, line.Token))
			}
		}
	}
	return settings
}

// MergeGodebug returns the godebug settings of the enclosing go.work, or else go.mod, overridden by
// directives. If the module cannot be read, it returns the directives and the error.
func (w *Workspace) MergeGodebug(directives map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	m, err := w.loadModuleConfig()
	if err == nil {
		maps.Copy(settings, m.godebug)
	}
	maps.Copy(settings, directives)
	return settings, err
}

// FormatGodebug returns settings in the syntax of the GODEBUG variable, sorted by key.
func FormatGodebug(settings map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+"="+settings[key])
	}
	return strings.Join(pairs, ",")
}

// goModErrorPrefix matches the part of an error that locates it in ExpandGodebug's temporary go.mod.
var goModErrorPrefix = regexp.MustCompile(`(?s)^.*go\.mod(:\d+)*:\s*`)

// ExpandGodebug returns the GODEBUG defaults of a program that is built with settings. The go
// command validates the keys and expands default=go1.N, in a temporary module.
func (w *Workspace) ExpandGodebug(ctx context.Context, settings map[string]string) (string, error) {
	lib := w.getToolchain().library()
	if len(settings) == 0 || (lib.tools.GOROOT == "" && settings["default"] == "") {
		return FormatGodebug(settings), nil
	}
	if lib.tools.GOROOT == "" {
		return "", errNoGo
	}
	tempDir, err := lib.cache.newScratchDir()
	if err != nil {
		return "", err
	}
	defer func() { _ = tempDir.remove() }()

	goMod := fmt.Appendf(nil, "module gotestcell.invalid/godebug\ngo %s\n", strings.TrimPrefix(MinimumGo, "go"))
	for key, value := range settings {
		goMod = fmt.Appendf(goMod, "godebug %s=%s\n", key, value)
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(tempDir.dir, "go.mod"), goMod, 0o600),
		os.WriteFile(filepath.Join(tempDir.dir, "main.go"), []byte("package main\n"), 0o600))
	if err != nil {
		return "", err
	}
	list := command{dir: tempDir.dir, env: lib.buildEnv(nil)}.withEnv("GOWORK=off")
	out, err := list.run(ctx, lib.tools.getGoPath(), "list", "-f", "{{.DefaultGODEBUG}}")
	if failure, ok := errors.AsType[*toolError](err); ok {
		return "", errors.New(goModErrorPrefix.ReplaceAllString(failure.Error(), ""))
	}
	return strings.TrimSpace(string(out)), err
}
