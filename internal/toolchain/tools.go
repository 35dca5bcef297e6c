package toolchain

import (
	"errors"
	"fmt"
	"go/build"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// tools are the programs found on this machine. A missing one is the empty string.
type tools struct {
	GOROOT  string
	Version string
	CC      string // a command, which may have arguments
	stamp   string // changes when Go is replaced in place

	configuredCC string // the value of the CC setting, which may name no program
	settings     string // the buildSettings that have a value, as NAME=value lines
}

// findTools locates Go and the C compiler. The environment takes precedence over the tools that
// inst has recorded.
func findTools(inst installation) tools {
	var found tools
	for _, root := range []func() string{
		findGoRootOnPath,
		func() string { return os.Getenv("GOROOT") },
		func() string { return inst.recordedTools.GOROOT },
		func() string { return build.Default.GOROOT },
	} {
		found = inspectGoRoot(root())
		if found.GOROOT != "" {
			break
		}
	}
	goEnv := readGoEnv(found.GOROOT)
	found.settings = goEnv.formatBuildSettings()
	found.configuredCC = goEnv.get("CC")
	compilers := []string{"gcc", "clang", "cc", inst.recordedTools.CC}
	if found.configuredCC != "" {
		compilers = []string{found.configuredCC}
	}
	for _, cc := range compilers {
		if fields := strings.Fields(cc); len(fields) > 0 {
			if path, err := exec.LookPath(fields[0]); err == nil {
				found.CC = strings.Join(append([]string{path}, fields[1:]...), " ")
				break
			}
		}
	}
	return found
}

func findGoRootOnPath() string {
	command, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	// The go command delegates to the release that GOTOOLCHAIN names, if that has been downloaded.
	if selected, _, _ := strings.Cut(os.Getenv("GOTOOLCHAIN"), "+"); version.IsValid(selected) {
		if root := queryGoRoot(command, selected); root != "" {
			return root
		}
	}
	if target, err := filepath.EvalSymlinks(command); err == nil {
		if root := filepath.Dir(filepath.Dir(target)); exists(filepath.Join(root, "VERSION")) {
			return root
		}
	}
	return queryGoRoot(command, "local") // command may be a version manager's wrapper script
}

func queryGoRoot(command, toolchain string) string {
	query := exec.Command(command, "env", "GOROOT")
	query.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain, "GOPROXY=off")
	out, _ := query.Output()
	return strings.TrimSpace(string(out))
}

// inspectGoRoot describes the Go installation at root, if there is one and it is recent enough.
func inspectGoRoot(root string) tools {
	if root == "" {
		return tools{}
	}
	text, _ := os.ReadFile(filepath.Join(root, "VERSION"))
	fields := strings.Fields(string(text))
	if len(fields) == 0 || version.Compare(fields[0], MinimumGo) < 0 {
		return tools{}
	}
	found := tools{GOROOT: root, Version: fields[0]}
	found.stamp = getFileStamp(found.getToolPath("compile"))
	if found.stamp == "" || !exists(found.getGoPath()) {
		return tools{}
	}
	return found
}

func (t tools) getGoPath() string { return filepath.Join(t.GOROOT, "bin", addExeSuffix("go")) }

func (t tools) getToolPath(name string) string {
	return filepath.Join(t.GOROOT, "pkg", "tool", runtime.GOOS+"_"+runtime.GOARCH, addExeSuffix(name))
}

// checkCanCompile returns an error if the platform or a missing tool prevents compiling cells.
func (t tools) checkCanCompile() error {
	switch runtime.GOOS + "/" + runtime.GOARCH {
	case "linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "freebsd/amd64":
	default:
		return errNoPlatform
	}
	var errs []error
	if t.GOROOT == "" {
		errs = append(errs, errNoGo)
	}
	if t.CC == "" && t.configuredCC != "" {
		errs = append(errs, fmt.Errorf("%w (CC=%s, from the environment or go env -w)", errNoCC, t.configuredCC))
	} else if t.CC == "" {
		errs = append(errs, errNoCC)
	}
	return errors.Join(errs...)
}

func addExeSuffix(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// getFileStamp returns the size and modification time of path as a string, or "" if it does not exist.
func getFileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}
