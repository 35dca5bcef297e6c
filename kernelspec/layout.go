// Package kernelspec installs gotestcell where Jupyter finds it, removes it, and diagnoses it.
package kernelspec

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"gotestcell/internal/toolchain"
)

// The kernel's names in Jupyter.
const (
	Name        = "go-testcell"
	DisplayName = "Go (testcell)"
)

// Layout holds the directories of an installation.
type Layout struct {
	Prefix  string // holds bin/gotestcell and share/gotestcell
	Jupyter string // Jupyter's data directory
}

// NewLayout returns the layout under prefix, or the user's own if prefix is empty.
func NewLayout(prefix string) (Layout, error) {
	home, err := os.UserHomeDir()
	rest, inHome := strings.CutPrefix(prefix, "~/") // make does not expand it
	switch {
	case err != nil && (prefix == "" || inHome):
		return Layout{}, err
	case prefix == "":
		jupyter, err := filepath.Abs(findUserJupyterDir(home))
		return Layout{filepath.Join(home, ".local"), jupyter}, err
	case inHome:
		prefix = filepath.Join(home, rest)
	}
	prefix, err = filepath.Abs(prefix)
	return Layout{prefix, filepath.Join(prefix, "share", "jupyter")}, err
}

func findUserJupyterDir(home string) string {
	switch {
	case os.Getenv("JUPYTER_DATA_DIR") != "":
		return os.Getenv("JUPYTER_DATA_DIR")
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Jupyter")
	case runtime.GOOS == "windows":
		return filepath.Join(os.Getenv("APPDATA"), "jupyter")
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter")
}

// FindLayout returns the layout in which the executable command is installed, or else the user's
// default layout.
func FindLayout(command string) (Layout, error) {
	layout, err := NewLayout(filepath.Dir(filepath.Dir(command)))
	if _, missingErr := os.Stat(layout.specFile()); err == nil && missingErr == nil {
		return layout, nil
	}
	return NewLayout("")
}

// Command is the path of the installed gotestcell.
func (l Layout) Command() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(l.Prefix, "bin", "gotestcell.exe")
	}
	return filepath.Join(l.Prefix, "bin", "gotestcell")
}

func (l Layout) dataDir() string { return toolchain.DataDir(l.Prefix) }

func (l Layout) specDir() string { return filepath.Join(l.Jupyter, "kernels", Name) }

func (l Layout) extensionDir() string { return filepath.Join(l.Jupyter, "labextensions", "gotestcell") }

func (l Layout) specFile() string { return filepath.Join(l.specDir(), "kernel.json") }
