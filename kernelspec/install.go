package kernelspec

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gotestcell/internal/toolchain"
)

//go:embed logo labextension/built
var embeddedFiles embed.FS

const builtExtension = "labextension/built"

// spec is kernel.json.
type spec struct {
	Argv          []string       `json:"argv"`
	DisplayName   string         `json:"display_name"`
	Language      string         `json:"language"`
	InterruptMode string         `json:"interrupt_mode"`
	Protocol      string         `json:"kernel_protocol_version"`
	Metadata      map[string]any `json:"metadata"`
}

// Options configure Install.
type Options struct {
	Layout
	Executable string               // the gotestcell to install
	Toolchain  *toolchain.Toolchain // the toolchain that Executable uses
	Engine     string               // if it is not empty, the kernel always runs with this --engine
	Race       bool                 // also build the library and the worker for the race detector
	Out        io.Writer            // receives progress and the outcome
}

// Install builds the worker, and installs it, the command, the JupyterLab extension and the
// kernelspec. The kernelspec is written last, so that Jupyter never lists a kernel that cannot start.
func Install(ctx context.Context, o Options) error {
	// The command and the worker's sources are installed together, so that after an interrupted
	// upgrade the kernel can build the worker itself.
	if err := Stage(ctx, o.Prefix, o.Executable, o.Toolchain); err != nil {
		return err
	}
	installed, err := o.Toolchain.Install(ctx, o.dataDir(), o.Race, o.Out)
	if err != nil {
		return err
	}
	if err := replaceDir(o.extensionDir(), embeddedFiles, builtExtension); err != nil {
		return err
	}
	if err := o.writeSpec(); err != nil {
		return err
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "Installed the kernel %q in %s\nInstalled the command %s\n", DisplayName, o.specDir(), o.Command())
	fmt.Fprintf(&text, "Installed the JupyterLab extension in %s\n", o.extensionDir())
	if bin := filepath.Dir(o.Command()); !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
		fmt.Fprintf(&text, "Jupyter needs nothing more. To use the command yourself, add %s to your PATH.\n", bin)
	}
	if missingErr := installed.CanCompile(); missingErr != nil && o.Engine != "yaegi" {
		fmt.Fprintf(&text, "Cells cannot be compiled: %v\n%s\n", missingErr, noCompilerFix)
	}
	_, err = text.WriteTo(o.Out)
	return err
}

const noCompilerFix = "Only the cells in the subset of Go that yaegi supports will run. Install what is missing, " +
	"or let yaegi run every cell with GOTESTCELL_ENGINE=yaegi or `gotestcell install --engine yaegi`."

// copyCommand replaces the executable atomically, which is safe while kernels are running it.
func copyCommand(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if old, err := os.ReadFile(to); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.WriteFile(to+".partial", data, 0o755); err != nil {
		return err
	}
	return os.Rename(to+".partial", to)
}

func (o Options) writeSpec() error {
	kernel := spec{
		Argv:        []string{o.Command(), "kernel", "-f", "{connection_file}"},
		DisplayName: DisplayName, Language: "go", InterruptMode: "message", Protocol: "5.5",
		Metadata: map[string]any{"debugger": true},
	}
	if o.Engine != "" {
		kernel.Argv = append(kernel.Argv, "--engine", o.Engine)
	}
	text, err := json.MarshalIndent(kernel, "", "  ")
	if err != nil {
		return err
	}
	if err := replaceDir(o.specDir(), embeddedFiles, "logo"); err != nil {
		return err
	}
	return os.WriteFile(o.specFile(), append(text, '\n'), 0o644)
}

// replaceDir makes dir a copy of the directory name in source.
func replaceDir(dir string, source fs.FS, name string) error {
	subtree, err := fs.Sub(source, name)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, subtree)
}

// Stage writes the content of a distribution under prefix: the command, and the sources from which
// `gotestcell install` builds the worker with the user's Go.
func Stage(ctx context.Context, prefix, executable string, tools *toolchain.Toolchain) error {
	layout, err := NewLayout(prefix)
	if err != nil {
		return err
	}
	if err := tools.CopySources(ctx, layout.dataDir()); err != nil {
		return fmt.Errorf("copying the worker's sources: %w", err)
	}
	return copyCommand(executable, layout.Command())
}

// Uninstall removes the files that Install wrote, and prints their paths to out.
func Uninstall(layout Layout, out io.Writer) error {
	found := false
	for _, path := range []string{layout.specDir(), layout.extensionDir(), layout.dataDir(), layout.Command()} {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		found = true
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(out, "Removed", path); err != nil {
			return err
		}
	}
	if !found {
		return fmt.Errorf("nothing is installed under %s or %s", layout.Prefix, layout.Jupyter)
	}
	return nil
}
