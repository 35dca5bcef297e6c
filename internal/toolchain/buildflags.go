package toolchain

import (
	"runtime"
	"strings"
)

// A plugin needs code that is compiled with -dynlink, which an executable can have too. So the command, the
// worker and plugins are linked from the same entries of Go's build cache, and an installation compiles the
// standard library once. The Makefile has the same flags. -buildmode=plugin generates the same code, but under
// other cache keys, and cannot link an executable.

// compilerFlags apply to every package. No debugging information is linked: omitting it saves a fifth of the
// compile time, and a large initial heap a tenth.
const compilerFlags = "-dwarf=false -d=gcstart=512"

// runtimePackages are not shared, because -dynlink slows allocation, maps and channels by 2 to 4%. Plugins call
// the worker's copy. Both builds have the same export data, so a package that imports one can link with the other.
var runtimePackages = []string{"runtime", "internal/runtime/maps"}

// listBuildFlags returns the go command's flags for the compiler and the assembler.
func (v Variant) listBuildFlags(isDynamic bool) []string {
	common := compilerFlags
	var flags []string
	if isDynamic {
		common += " -dynlink"
		flags = append(flags, "-asmflags=all=-dynlink")
	}
	// Only the last -gcflags that matches a package applies. yaegi's symbol tables are thousands of calls of
	// reflect.ValueOf, which run once: inlining them would triple their compile time.
	flags = append(flags, "-gcflags=all="+common, "-gcflags=github.com/traefik/yaegi/stdlib="+common+" -l")
	if v.Race {
		flags = append(flags, "-gcflags="+kernelModule+"/...="+common+" "+noCheckptr)
	}
	return flags
}

// sharesArchives reports whether the worker is linked from the archives that cells import. An executable with
// -dynlink is tested only on linux/amd64.
func (l *library) sharesArchives() bool {
	return l.tools.checkCanCompile() != nil || (runtime.GOOS == "linux" && runtime.GOARCH == "amd64")
}

// listPluginFlags returns the flags that compile every package for plugins, if cells can be compiled.
func (l *library) listPluginFlags() []string {
	return l.variant.listBuildFlags(l.tools.checkCanCompile() == nil)
}

// listImportFlags returns the flags that compile the packages that cells import, other than runtimePackages.
func (l *library) listImportFlags() []string {
	flags := l.listPluginFlags()
	if l.sharesArchives() {
		for _, path := range runtimePackages {
			flags = append(flags, "-gcflags="+path+"="+compilerFlags, "-asmflags="+path+"=")
		}
	}
	return flags
}

// listWorkerFlags returns the flags that compile the worker. Its -tags overrides the one in GOFLAGS.
func (l *library) listWorkerFlags() []string {
	flags := l.variant.listBuildFlags(false)
	if l.sharesArchives() {
		flags = l.listImportFlags()
	}
	return append(flags, "-tags="+strings.TrimSuffix("linkname,"+l.variant.Tags, ","))
}
