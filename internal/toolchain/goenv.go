package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// goEnv holds the settings in the go command's configuration files. They are read directly,
// because running "go env" would delay the start of every worker.
type goEnv map[string]string

// readGoEnv reads goroot's go.env, and then the file of "go env -w", which overrides it.
func readGoEnv(goroot string) goEnv {
	env := goEnv{}
	if goroot != "" {
		env.addFile(filepath.Join(goroot, "go.env"))
	}
	switch path := os.Getenv("GOENV"); path {
	case "off":
	case "":
		if configDir, err := os.UserConfigDir(); err == nil {
			env.addFile(filepath.Join(configDir, "go", "env"))
		}
	default:
		env.addFile(path)
	}
	return env
}

func (e goEnv) addFile(path string) {
	data, _ := os.ReadFile(path) // the go command also skips a file that it cannot read
	for line := range strings.Lines(string(data)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			e[name] = value
		}
	}
}

// get returns the value of the setting name. A nonempty environment variable overrides the files.
func (e goEnv) get(name string) string { return cmp.Or(os.Getenv(name), e[name]) }

// formatBuildSettings returns a NAME=value line for each of buildSettings that has a value.
func (e goEnv) formatBuildSettings() string {
	var lines []string
	for _, name := range buildSettings {
		if value := e.get(name); value != "" {
			lines = append(lines, name+"="+value)
		}
	}
	return strings.Join(lines, "\n")
}
