package kernelspec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gotestcell/internal/toolchain"
)

// Finding is one line of a diagnosis.
type Finding struct {
	Subject string
	Found   string
	Fix     string // empty if the check passed
	// Optional is true if the kernel works without the fix.
	Optional bool
}

// Failed reports whether the finding prevents some cells from running.
func (f Finding) Failed() bool { return f.Fix != "" && !f.Optional }

func (f Finding) String() string {
	if f.Fix == "" {
		return fmt.Sprintf("✓ %-11s %s", f.Subject, f.Found)
	}
	mark := "✗"
	if f.Optional {
		mark = "!"
	}
	return fmt.Sprintf("%s %-11s %s\n  %-11s %s", mark, f.Subject, strings.ReplaceAll(f.Found, "\n", "; "), "", f.Fix)
}

const reinstallFix = "Run `gotestcell install`, or `make install-kernelspec` in a checkout."

// Diagnose checks each component of the installation, and returns a finding for each, with a fix if
// it is missing or invalid. It does not build the worker.
func Diagnose(layout Layout) []Finding {
	findings := []Finding{diagnoseSpec(layout), diagnoseJupyter(), diagnoseExtension(layout)}
	tools, err := toolchain.Open(toolchain.Options{Home: layout.dataDir()})
	if errors.Is(err, toolchain.ErrNoInstallation) {
		findings = append(findings, Finding{Subject: "data", Found: layout.dataDir() + " is missing", Fix: reinstallFix})
		if tools, err = toolchain.Open(toolchain.Options{}); errors.Is(err, toolchain.ErrNoInstallation) {
			return findings
		}
	}
	if err != nil {
		return append(findings, Finding{Subject: "toolchain", Found: err.Error(), Fix: reinstallFix})
	}
	findings = append(findings, diagnoseTools(tools.Status(), tools.CanCompile())...)
	return append(findings, diagnoseInternals(tools)...)
}

func diagnoseSpec(layout Layout) Finding {
	var kernel spec
	text, err := os.ReadFile(layout.specFile())
	if err == nil {
		err = json.Unmarshal(text, &kernel)
	}
	if err == nil && len(kernel.Argv) == 0 {
		err = errors.New(layout.specFile() + " has an empty argv")
	}
	if err == nil {
		_, err = exec.LookPath(kernel.Argv[0])
	}
	if err != nil {
		return Finding{Subject: "kernelspec", Found: err.Error(), Fix: reinstallFix}
	}
	return Finding{Subject: "kernelspec", Found: layout.specDir()}
}

func diagnoseJupyter() Finding {
	path, err := exec.LookPath("jupyter")
	if err != nil {
		return Finding{
			Subject: "Jupyter", Found: "not on PATH", Optional: true,
			Fix: "Install it with `pip install jupyterlab`. The console and `gotestcell test` work without it.",
		}
	}
	return Finding{Subject: "Jupyter", Found: path}
}

func diagnoseExtension(layout Layout) Finding {
	built, _ := fs.Sub(embeddedFiles, builtExtension) // the name is fixed
	err := fs.WalkDir(built, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		expected, _ := fs.ReadFile(built, name)
		actual, err := os.ReadFile(filepath.Join(layout.extensionDir(), name))
		if errors.Is(err, fs.ErrNotExist) || (err == nil && !bytes.Equal(actual, expected)) {
			return errors.New(layout.extensionDir() + " is missing, damaged or of another version")
		}
		return err
	})
	if err != nil {
		return Finding{Subject: "extension", Found: err.Error(), Optional: true, Fix: reinstallFix + " Only JupyterLab's Tests panel needs it."}
	}
	return Finding{Subject: "extension", Found: layout.extensionDir()}
}

func diagnoseTools(status toolchain.Status, missingErr error) []Finding {
	goFinding := Finding{Subject: "Go", Found: status.GoVersion + " in " + status.GOROOT}
	if status.GOROOT == "" {
		goFinding.Found = "not found, or older than " + toolchain.MinimumGo
		goFinding.Fix = "Install it from https://go.dev/dl and put it on PATH."
	} else if toolchain.IsUntestedGo(status.GoVersion) {
		goFinding.Optional = true
		goFinding.Fix = "This release is untested, and is used only if the self-check passes. " + testedGoFix
	}
	cc := Finding{Subject: "C compiler", Found: cmp.Or(status.CC, "not found")}
	if status.CC == "" {
		cc.Fix = "Install gcc or clang (`apt install gcc`, `xcode-select --install`), or name one in CC."
	}
	engines := Finding{Subject: "engines", Found: "yaegi and compiled"}
	if missingErr != nil {
		engines.Found = missingErr.Error()
		engines.Fix = noCompilerFix
	}
	worker := Finding{Subject: "worker", Found: "built from " + status.Home}
	if !status.Built {
		worker.Found = "not built for this Go yet"
		worker.Optional = status.GOROOT != ""
		worker.Fix = "The first cell builds it. `gotestcell install` does it now."
	}
	return []Finding{goFinding, cc, engines, worker, {Subject: "cache", Found: status.Cache}}
}
