package toolchain

import (
	"bytes"
	"context"
	"go/build"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const helloSource = `import ("fmt"; "github.com/stretchr/testify/assert")
func run@0() { fmt.Println(assert.ObjectsAreEqual(1, 1)) }`

// symlinkGoRoot returns a new GOROOT whose entries are symbolic links into the real one.
func symlinkGoRoot(t *testing.T) string {
	root := t.TempDir()
	original := sharedToolchain.library().tools
	for _, name := range []string{"VERSION", "bin", "go.env", "lib", "pkg", "src"} {
		require.NoError(t, os.Symlink(filepath.Join(original.GOROOT, name), filepath.Join(root, name)))
	}
	return root
}

func TestInstallation(t *testing.T) {
	data := DataDir(t.TempDir())
	cacheDir := t.TempDir()
	var progress bytes.Buffer
	_, err := sharedToolchain.Install(t.Context(), data, false, &progress)
	require.NoError(t, err)
	assert.Contains(t, progress.String(), "Building the worker")
	open := func(t *testing.T) *Toolchain {
		opened, err := Open(Options{Home: data, Cache: cacheDir})
		require.NoError(t, err)
		return opened
	}

	t.Run("again builds nothing", func(t *testing.T) {
		progress.Reset()
		_, err := sharedToolchain.Install(t.Context(), data, false, &progress)
		require.NoError(t, err)
		assert.Empty(t, progress.String())
	})
	t.Run("works with nothing on PATH and no network", func(t *testing.T) {
		t.Setenv("PATH", "")
		t.Setenv("GOPROXY", "off")
		assert.Equal(t, "true\n", runUnits(t, newWorkspaceWithToolchain(t, open(t), t.TempDir()), helloSource))
		assert.NoDirExists(t, filepath.Join(cacheDir, "libraries"))
	})
	t.Run("gives types and a worker with no Go or C compiler", func(t *testing.T) {
		recorded, err := os.ReadFile(filepath.Join(data, toolsFileName))
		require.NoError(t, err)
		defer func(goroot string) {
			build.Default.GOROOT = goroot
			fileTree{toolsFileName: string(recorded)}.writeTo(t, data)
		}(build.Default.GOROOT)
		build.Default.GOROOT = ""
		fileTree{toolsFileName: "{}"}.writeTo(t, data)
		for _, name := range []string{"PATH", "GOROOT", "CC"} {
			t.Setenv(name, "")
		}
		withoutTools := open(t)
		require.ErrorIs(t, withoutTools.CanCompile(), errNoGo)
		require.ErrorIs(t, withoutTools.CanCompile(), errNoCC)
		worker, err := withoutTools.EnsureWorker(t.Context(), nil)
		require.NoError(t, err)
		assert.FileExists(t, worker)
		w := newWorkspaceWithToolchain(t, withoutTools, t.TempDir())
		strings, err := w.Import("strings")
		require.NoError(t, err)
		assert.NotNil(t, strings.Scope().Lookup("Builder"))
		_, err = w.Build(t.Context(), newUnit(helloSource))
		assert.ErrorIs(t, err, errNoGo)
	})
	t.Run("uses the previous Go until an upgrade is finished", func(t *testing.T) {
		root := symlinkGoRoot(t)
		require.NoError(t, os.Remove(filepath.Join(root, "VERSION")))
		fileTree{"VERSION": "go1.27.999\n"}.writeTo(t, root)
		t.Setenv("CC", sharedToolchain.library().tools.CC)
		t.Setenv("PATH", "")
		t.Setenv("GOROOT", root)
		upgraded, err := Open(Options{Home: data, Cache: t.TempDir()})
		require.NoError(t, err)
		require.False(t, upgraded.Status().Built)
		// Holding the lock keeps the rebuild from starting.
		release, err := acquireLock(t.Context(), filepath.Join(upgraded.library().dir, buildLock))
		require.NoError(t, err)
		defer release()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()

		upgraded.UsePreviousGo(ctx)
		assert.Equal(t, "go1.27.999", upgraded.GetPendingUpgrade())
		w := newWorkspaceWithToolchain(t, upgraded, t.TempDir())
		assert.Equal(t, "true\n", runUnits(t, w, helloSource))
		assert.ErrorIs(t, w.Resolve(ctx, []string{"example.test/user"}, nil), errGoChanged)
		cancel()
		assert.ErrorIs(t, upgraded.FinishUpgrade(ctx, nil), context.Canceled)
		assert.Equal(t, sharedToolchain.Status().GoVersion, upgraded.Status().GoVersion)
	})
	t.Run("rebuilds from its own sources and modules", func(t *testing.T) {
		t.Setenv("GOPROXY", "off")
		t.Setenv("GOMODCACHE", t.TempDir())
		t.Setenv("GOFLAGS", "-modcacherw")
		running := open(t)
		w := newWorkspaceWithToolchain(t, running, t.TempDir())
		assert.Equal(t, "true\n", runUnits(t, w, helloSource))

		fileTree{"src/internal/rt/more.go": "package rt\n\nconst More = 7\n"}.writeTo(t, data)
		require.True(t, touch(filepath.Join(data, "src")), "as installing again would")
		progress.Reset()
		_, err := running.EnsureWorker(t.Context(), &progress)
		require.NoError(t, err)
		assert.Contains(t, progress.String(), "Building the worker")
		w.Reset()
		assert.Equal(t, "true\n7\n", runUnits(t, w, helloSource, `import ("fmt"; "gotestcell/internal/rt")
func run@0() { fmt.Println(rt.More) }`))
	})
}

func TestEachGoReleaseHasItsOwnLibrary(t *testing.T) {
	root := symlinkGoRoot(t)
	t.Setenv("PATH", "")
	t.Setenv("GOROOT", root)
	t.Setenv("CC", sharedToolchain.library().tools.CC)
	other, err := Open(Options{Home: sharedToolchain.installation.dir, Cache: sharedToolchain.cache.dir})
	require.NoError(t, err)
	assert.Equal(t, root, other.Status().GOROOT)
	assert.NotEqual(t, sharedToolchain.library().dir, other.library().dir)

	require.NoError(t, os.Remove(filepath.Join(root, "VERSION")))
	fileTree{"VERSION": "go1.21.0\n"}.writeTo(t, root)
	assert.Empty(t, inspectGoRoot(root), "too old to build the worker")
}

func TestGOTOOLCHAINChoosesGo(t *testing.T) {
	selected := symlinkGoRoot(t)
	bin := t.TempDir()
	script := "#!/bin/sh\nif [ $GOTOOLCHAIN = go1.99.0 ]; then echo '" + selected + "'; else echo /usual; fi\n"
	require.NoError(t, writeFile(filepath.Join(bin, "go"), []byte(script), 0o755))
	t.Setenv("PATH", bin)
	for setting, root := range map[string]string{"go1.99.0": selected, "go1.99.0+auto": selected, "auto": "/usual", "": "/usual"} {
		t.Setenv("GOTOOLCHAIN", setting)
		assert.Equal(t, root, findGoRootOnPath(), setting)
	}
}
