package toolchain

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

type fileTree map[string]string

func (files fileTree) writeTo(t *testing.T, dir string) string {
	t.Helper()
	for name, text := range files {
		require.NoError(t, writeFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func formatPackage(name, value string) string {
	return fmt.Sprintf("package %s\n\nfunc F() any { return %s }\n", name, value)
}

func formatPrintUnit(path string) string {
	return fmt.Sprintf("import (\"fmt\"; p %q)\nfunc run@0() { fmt.Println(p.F()) }", path)
}

const lib = "example.test/lib"

// clobberingAssembly overwrites R15, through which a plugin addresses its globals.
const clobberingAssembly = "TEXT ·get(SB),4,$0-8\nMOVQ $0, R15\nMOVQ ·seven(SB), AX\nADDQ R15, AX\nMOVQ AX, ret+0(FP)\nRET\n"

// serveModules makes a directory the only module proxy, with an empty module cache.
func serveModules(t *testing.T) {
	proxy := t.TempDir()
	for spec, files := range map[string]fileTree{
		lib + "@v1.0.0": {"lib.go": formatPackage("lib", `"one"`)},
		lib + "@v1.1.0": {"lib.go": formatPackage("lib", `"two"`)},
		"example.test/user@v1.0.0": {
			"go.mod":  "module example.test/user\ngo 1.24\nrequire " + lib + " v1.1.0\n",
			"user.go": "package user\nimport \"" + lib + "\"\nfunc F() any { return lib.F() }\n",
		},
		"example.test/early@v1.0.0": {
			"go.mod":   "module example.test/early\ngo 1.24\nrequire " + lib + " v1.0.0\n",
			"early.go": "package early\nimport \"" + lib + "\"\nfunc F() any { return lib.F() }\n",
		},
		"example.test/fast@v1.0.0": {
			"fast.go":        "package fast\nvar seven = 7\nfunc F() any { return get() }\n",
			"get_amd64.go":   "//go:build !purego\n\npackage fast\nfunc get() int\n",
			"get_amd64.s":    "//go:build !purego\n\n" + clobberingAssembly,
			"get_other.go":   "// +build !amd64 purego\n\npackage fast\nfunc get() int { return seven }\n",
			"only/only.go":   "package only\nvar seven = 7\nfunc get() int\n",
			"only/o_amd64.s": clobberingAssembly,
		},
		"github.com/stretchr/testify@v1.0.0": {"assert/assert.go": formatPackage("assert", `"old testify"`)},
	} {
		path, version, _ := strings.Cut(spec, "@")
		if files["go.mod"] == "" {
			files["go.mod"] = "module " + path + "\ngo 1.24\n"
		}
		var archive bytes.Buffer
		require.NoError(t, zip.CreateFromDir(&archive, module.Version{Path: path, Version: version}, files.writeTo(t, t.TempDir())))
		dir := filepath.Join(proxy, path, "@v")
		list, _ := os.ReadFile(filepath.Join(dir, "list"))
		fileTree{
			version + ".zip": archive.String(), version + ".mod": files["go.mod"],
			version + ".info": `{"Version":"` + version + `"}`, "list": string(list) + version + "\n",
		}.writeTo(t, dir)
	}
	sharedToolchain.ListStdPaths() // the library is built from the real modules
	_, err := sharedToolchain.EnsureWorker(t.Context(), nil)
	require.NoError(t, err)
	for name, value := range map[string]string{
		"GOPROXY": formatFileURL(proxy), "GOSUMDB": "off", "GOPRIVATE": "", "GONOPROXY": "", "GOMODCACHE": t.TempDir(), "GOFLAGS": "-modcacherw",
	} {
		t.Setenv(name, value)
	}
}

func TestFetchesOnFirstUseAndLaterWithNoProxy(t *testing.T) {
	serveModules(t)
	w := newWorkspace(t, t.TempDir())
	var progress bytes.Buffer
	require.NoError(t, w.Resolve(t.Context(), []string{"example.test/user"}, &progress))
	assert.Contains(t, progress.String(), "downloading example.test/user v1.0.0")
	assert.Equal(t, "two\ntwo\n", runUnits(t, w, formatPrintUnit("example.test/user"), formatPrintUnit(lib)))

	t.Setenv("GOPROXY", "off")
	assert.Equal(t, "two\n", runUnits(t, newWorkspace(t, t.TempDir()), formatPrintUnit(lib)))
}

func TestPins(t *testing.T) {
	serveModules(t)
	w := newWorkspace(t, t.TempDir())
	require.NoError(t, w.PinModule(t.Context(), lib+"@v1.0.0", nil))
	assert.Equal(t, "one\none\n", runUnits(t, w, formatPrintUnit(lib), formatPrintUnit("example.test/user")), "a pin overrides a requirement")
	assert.Empty(t, w.ListChanged([]string{lib, "fmt"}))
	before := w.ComputeFingerprint(lib)

	require.NoError(t, w.PinModule(t.Context(), lib+"@v1.1.0", nil))
	assert.Equal(t, []string{lib, "example.test/user"}, w.ListChanged([]string{lib, "example.test/user", "fmt"}))
	w.Reset()
	assert.Equal(t, "two\n", runUnits(t, w, formatPrintUnit("example.test/user")))
	assert.Empty(t, w.ListChanged([]string{lib, "example.test/user"}))
	assert.NotEqual(t, before, w.ComputeFingerprint(lib))
}

func TestPinOverridesBundledTestify(t *testing.T) {
	serveModules(t)
	const path = "github.com/stretchr/testify/assert"
	w := newWorkspace(t, t.TempDir())
	require.NoError(t, w.Resolve(t.Context(), []string{path}, nil))
	types, err := w.Import(path)
	require.NoError(t, err)
	assert.NotNil(t, types.Scope().Lookup("Equal"))

	require.NoError(t, w.PinModule(t.Context(), "github.com/stretchr/testify@v1.0.0", nil))
	assert.Equal(t, "old testify\n", runUnits(t, w, formatPrintUnit(path)))
}

func TestLoadedDependencyCannotBeSwapped(t *testing.T) {
	serveModules(t)
	w := newWorkspace(t, t.TempDir())
	require.NoError(t, w.PinModule(t.Context(), lib+"@v1.0.0", nil))
	runUnits(t, w, formatPrintUnit(lib))
	require.NoError(t, w.PinModule(t.Context(), lib, nil))
	err := w.Resolve(t.Context(), []string{"example.test/user"}, nil)
	assert.ErrorContains(t, err, "another version of "+lib)
	assert.ErrorContains(t, err, "%replay")
}

func TestResetResolvesVersionConflict(t *testing.T) {
	serveModules(t)
	for name, files := range map[string]fileTree{"fetched": {}, "vendored": {
		"go.mod":                             "module app\ngo 1.24\nrequire (\nexample.test/early v1.0.0\n" + lib + " v1.0.0\n)\n",
		"vendor/modules.txt":                 "# example.test/early v1.0.0\n## explicit; go 1.24\nexample.test/early\n# " + lib + " v1.0.0\n## explicit; go 1.24\n" + lib + "\n",
		"vendor/example.test/early/early.go": "package early\nimport \"" + lib + "\"\nfunc F() any { return lib.F() }\n",
		"vendor/" + lib + "/lib.go":          formatPackage("lib", `"one"`),
	}} {
		w := newWorkspace(t, files.writeTo(t, t.TempDir()))
		assert.Equal(t, "one\n", runUnits(t, w, formatPrintUnit("example.test/early")), name)
		require.ErrorContains(t, w.Resolve(t.Context(), []string{"example.test/user"}, nil), "%get "+lib+"@v1.1.0", name)
		w.Reset()
		assert.Equal(t, "two\ntwo\n", runUnits(t, w, formatPrintUnit("example.test/early"), formatPrintUnit("example.test/user")), name)
	}
}

func TestAssemblyThatClobbersR15(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 reserves R15 in plugins")
	}
	serveModules(t)
	const fast = "example.test/fast"
	w := newWorkspace(t, t.TempDir())
	assert.Equal(t, "7\n", runUnits(t, w, formatPrintUnit(fast)))
	assert.ErrorContains(t, w.Resolve(t.Context(), []string{fast + "/only"}, nil), "its assembly clobbers R15")
	require.NoError(t, w.PinModule(t.Context(), fast+"@v1.0.0", nil))
	assert.Empty(t, w.ListChanged([]string{fast}))
	w.Reset()
	assert.Equal(t, "7\n", runUnits(t, w, formatPrintUnit(fast)))
}

func TestEnclosingModule(t *testing.T) {
	serveModules(t)
	dir := t.TempDir()
	w := newWorkspace(t, filepath.Join(dir, "app", "notebooks"))
	require.ErrorContains(t, w.Resolve(t.Context(), []string{"app/internal/geo"}, nil), "not in the standard library")

	goMod := "module app\ngo 1.24\nrequire (\n" + lib + " v1.0.0\nother.test/side v0.0.0\n)\nreplace other.test/side => ../side\n"
	fileTree{
		"app/go.mod": goMod, "app/internal/geo/geo.go": formatPackage("geo", "4"),
		"side/go.mod": "module other.test/side\n", "side/side.go": "package side\nfunc F() interface{} { return 5 }",
	}.writeTo(t, dir)
	assert.Equal(t, "4\none\n5\n", runUnits(t, w, formatPrintUnit("app/internal/geo"), formatPrintUnit(lib), formatPrintUnit("other.test/side")))
	assert.ErrorContains(t, w.Resolve(t.Context(), []string{"app/nope"}, nil), "has no package app/nope")

	after, err := os.ReadFile(filepath.Join(dir, "app", "go.mod"))
	require.NoError(t, err)
	assert.Equal(t, goMod, string(after))
	assert.NoFileExists(t, filepath.Join(dir, "app", "go.sum"))

	allPaths := []string{"app/internal/geo", lib, "other.test/side"}
	fileTree{"app/go.mod": goMod + "// a comment\n"}.writeTo(t, dir)
	assert.Empty(t, w.ListChanged(allPaths))
	fileTree{"app/go.mod": strings.Replace(goMod, "v1.0.0", "v1.1.0", 1)}.writeTo(t, dir)
	assert.Equal(t, []string{lib}, w.ListChanged(allPaths))
	w.SetDir(t.TempDir())
	assert.Empty(t, w.ListChanged(allPaths), "leaving the module changes none of its packages")
}

func TestEnclosingWorkspace(t *testing.T) {
	serveModules(t)
	dir := fileTree{
		"go.work":  "go 1.24\nuse (\n./a\n\"./b c\"\n)\nreplace " + lib + " => ./fork\n",
		"a/go.mod": "module a.test/a\ngo 1.24\nrequire " + lib + " v1.0.0\n", "b c/go.mod": "module b\ngo 1.24\n",
		"a/a.go": "package a\nimport \"b\"\nfunc F() any { return b.F() }\n", "b c/b.go": formatPackage("b", `"b"`),
		"fork/go.mod": "module " + lib + "\ngo 1.24\n", "fork/lib.go": formatPackage("lib", `"fork"`),
	}.writeTo(t, t.TempDir())
	assert.Equal(t, "b\nfork\n", runUnits(t, newWorkspace(t, dir), formatPrintUnit("a.test/a"), formatPrintUnit(lib)))
	assert.NoFileExists(t, filepath.Join(dir, "go.work.sum"))
}

func TestVendoredModule(t *testing.T) {
	serveModules(t)
	dir := fileTree{
		"go.mod":                    "module app\ngo 1.24\nrequire " + lib + " v1.0.0\n",
		"vendor/modules.txt":        "# " + lib + " v1.0.0\n## explicit; go 1.24\n" + lib + "\n",
		"vendor/" + lib + "/lib.go": formatPackage("lib", `"vendored"`),
	}.writeTo(t, t.TempDir())
	for _, flags := range []string{"-mod=mod", "-mod=vendor"} {
		t.Setenv("GOFLAGS", "-modcacherw "+flags)
		assert.Equal(t, "vendored\n", runUnits(t, newWorkspace(t, dir), formatPrintUnit(lib)))
	}
	w := newWorkspace(t, dir)
	runUnits(t, w, formatPrintUnit(lib))
	fileTree{"vendor/" + lib + "/lib.go": formatPackage("lib", `"patched"`)}.writeTo(t, dir)
	assert.Equal(t, []string{lib}, w.ListChanged([]string{lib}))
}

func TestEditedPackage(t *testing.T) {
	top := "package top\nimport \"app/geo\"\nfunc F() any { return geo.F() }\n"
	dir := fileTree{"go.mod": "module app\ngo 1.24\n", "geo/geo.go": formatPackage("geo", "1"), "top/top.go": top}.writeTo(t, t.TempDir())
	w := newWorkspace(t, dir)
	paths := []string{"app/top"}
	require.NoError(t, w.Resolve(t.Context(), paths, nil))
	fileTree{"geo/geo.go": formatPackage("geo", "2")}.writeTo(t, dir)
	assert.Equal(t, "2\n", runUnits(t, w, formatPrintUnit("app/top")), "until it is loaded, a package follows its source")
	version := w.ComputeFingerprint("app/top")

	fileTree{"geo/geo.go": formatPackage("geo", "2"), "geo/geo_test.go": "package geo", "geo/notes.ipynb": "{}"}.writeTo(t, dir)
	assert.Empty(t, w.ListChanged(paths))
	assert.Equal(t, version, w.ComputeFingerprint("app/top"))

	fileTree{"geo/geo.go": formatPackage("geo", "3")}.writeTo(t, dir)
	assert.Equal(t, paths, w.ListChanged(paths))
	assert.NotEqual(t, version, w.ComputeFingerprint("app/top"))
	w.Reset()
	assert.Equal(t, "3\n", runUnits(t, w, formatPrintUnit("app/top")))
}

func TestFileAddedToEmbeddedDirectory(t *testing.T) {
	source := "package app\nimport \"embed\"\n//go:embed data\nvar files embed.FS\nfunc F() any { all, _ := files.ReadDir(\"data\"); return len(all) }\n"
	dir := fileTree{"go.mod": "module app\ngo 1.24\n", "app.go": source, "data/a": ""}.writeTo(t, t.TempDir())
	w := newWorkspace(t, dir)
	paths := []string{"app"}
	assert.Equal(t, "1\n", runUnits(t, w, formatPrintUnit("app")))
	fileTree{"data/.ipynb_checkpoints/a": ""}.writeTo(t, dir)
	assert.Empty(t, w.ListChanged(paths))
	fileTree{"data/b": ""}.writeTo(t, dir)
	assert.Equal(t, paths, w.ListChanged(paths))
}

func TestModuleForALaterGo(t *testing.T) {
	w := newWorkspace(t, fileTree{"go.mod": "module app\ngo 1.999\n", "app.go": formatPackage("app", "1")}.writeTo(t, t.TempDir()))
	assert.ErrorContains(t, w.Resolve(t.Context(), []string{"app"}, nil), "needs go1.999, and this notebook runs go1.")
}

func TestCgoPackageHasOneState(t *testing.T) {
	dir := fileTree{"go.mod": "module app\ngo 1.24\n", "count/count.go": `package count

// #cgo LDFLAGS: -lm
// #include <math.h>
// static int calls;
// static double next(void) { return pow(2, ++calls); }
import "C"

func F() any { return C.next() }

func Generic[T any]() any { return C.next() }
`}.writeTo(t, t.TempDir())
	assert.Equal(t, "2\n4\n", runUnits(t, newWorkspace(t, dir), formatPrintUnit("app/count"),
		`import ("fmt"; "app/count")
func run@0() { fmt.Println(count.Generic[int]()) }`))
}

func TestBadImportsFailTheSameWayTwice(t *testing.T) {
	serveModules(t)
	w := newWorkspace(t, fileTree{
		"go.mod": "module app\ngo 1.24\n", "bad/bad.go": "package bad\n\nvar X int = nope\n", "cmd/main.go": "package main\n",
		"loop/loop.go": "package loop\nimport _ \"app/loop\"\n", "typo/typo.go": "package typo\nimport _ \"fmtt\"\n",
	}.writeTo(t, t.TempDir()))
	for path, cause := range map[string]string{
		"app/bad": "bad.go:3:13: undefined: nope", "app/cmd": "is a program", "app/loop": "import cycle", "app/typo": "fmtt is not in std",
		"example.test/absent": "example.test/absent", lib + "/absent": "does not contain package",
		"all": "not in the standard library", "C": "cgo", "./geo": "is a directory, not an import path", "-x": "malformed import path", "app/...": "malformed import path",
	} {
		first := w.Resolve(t.Context(), []string{path}, nil)
		require.ErrorContains(t, first, cause, path)
		assert.EqualError(t, w.Resolve(t.Context(), []string{path}, nil), first.Error())
	}
	for spec, cause := range map[string]string{
		lib + "@v9.9.9": "v9.9.9", "-u": "malformed", "fmt": "standard library", "app/bad@v1.0.0": "part of the module",
	} {
		assert.ErrorContains(t, w.PinModule(t.Context(), spec, nil), cause, spec)
	}
	assert.Equal(t, "two\n", runUnits(t, w, formatPrintUnit(lib)))
}

func TestCancelAbortsDownload(t *testing.T) {
	serveModules(t)
	ctx, cancel := context.WithCancel(t.Context())
	disconnected := make(chan struct{}, 100)
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
		disconnected <- struct{}{}
	}))
	defer stalled.Close()
	w := newWorkspace(t, t.TempDir())
	w.SetEnv([]string{"GOPROXY=" + stalled.URL})
	require.ErrorIs(t, w.Resolve(ctx, []string{lib}, nil), context.Canceled)
	select {
	case <-disconnected:
	case <-time.After(time.Minute):
		t.Fatal("the go command is still connected")
	}
}

func TestArchivesAreStoredOutsideGoBuildCache(t *testing.T) {
	w := newWorkspace(t, fileTree{"go.mod": "module app\ngo 1.24\n", "app.go": formatPackage("app", "6")}.writeTo(t, t.TempDir()))
	require.NoError(t, w.Resolve(t.Context(), []string{"app"}, nil))
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	for path, p := range w.packages {
		assert.False(t, strings.HasPrefix(p.Archive, strings.TrimSpace(string(goCache))), path)
	}
}
